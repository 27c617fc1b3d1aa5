"""Write a file whole or not at all, without harming what is already there."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from collector.errors import StorageError, UsageError


def check_target(file: Path, *suffixes: str) -> None:
    """Raise UsageError unless the file has one of these suffixes and lies in a folder that exists.

    Call it before long work. The suffix keeps evidence from being overwritten.
    """
    if file.suffix.lower() not in suffixes:
        raise UsageError(f"{file}: the name must end in {suffixes[0]}")
    if file.is_dir() or not file.parent.is_dir():
        raise UsageError(f"{file}: name a file in a folder that exists")


def refuse_existing(file: Path) -> None:
    """Raise UsageError if something has this name already."""
    if os.path.lexists(file):
        raise UsageError(f"{file} already exists, and may hold someone's labels: name a new file")


@contextmanager
def written_whole(file: Path, *, overwrite: bool = True) -> Iterator[BinaryIO]:
    """Open a draft that takes the file's name only if the block ends without an error."""
    draft = file.with_name(f".{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as output:
            yield output
            output.flush()
            os.fsync(output.fileno())  # some disks say only now that they are full
        if not overwrite:
            refuse_existing(file)
        draft.replace(file)
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(f"{file}: name a file in a folder that exists") from None
    except OSError as error:
        raise StorageError(f"cannot write {file}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def write_page(file: Path, template: str, /, **values: object) -> None:
    """Write an HTML page from one of the package's templates."""
    from collector.templates import page_bytes

    with written_whole(file) as output:
        output.writelines(page_bytes(template, **values))
