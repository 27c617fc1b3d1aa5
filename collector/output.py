"""Writing a bundle, or a page that loads and runs nothing, without harming what is there."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from collector.errors import StorageError, UsageError


def check_target(file: Path, *suffixes: str) -> None:
    """Refuse before the audit, which may be long. The suffix keeps evidence from being overwritten."""
    if file.suffix.lower() not in suffixes:
        raise UsageError(f"{file}: the name must end in {suffixes[0]}")
    if file.is_dir() or not file.parent.is_dir():
        raise UsageError(f"{file}: name a file in a folder that exists")


@contextmanager
def written_whole(file: Path) -> Iterator[BinaryIO]:
    draft = file.with_name(f".{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as output:
            yield output
            output.flush()
            os.fsync(output.fileno())  # some disks say only now that they are full
        draft.replace(file)
    except OSError as error:
        raise StorageError(f"cannot write {file}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def write_page(file: Path, template: str, /, **values: object) -> None:
    from collector.templates import page_bytes

    with written_whole(file) as output:
        output.writelines(page_bytes(template, **values))
