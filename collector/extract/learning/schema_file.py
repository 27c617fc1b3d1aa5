"""Writes a learned schema, and never over a person's work."""

from __future__ import annotations

import hashlib
import io
import re
from pathlib import Path

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from collector.config.learned_rules import KEY, LearnedRules
from collector.config.yaml_file import MAX_BYTES
from collector.errors import StorageError, UsageError
from collector.output import written_whole
from collector.values import Schema

_HEADER = "# Written by `collector learn`. The rules under x-learned may be edited: see docs/learning.md.\n"
_BLANK = "sha256-" + "0" * 16
_CHECKSUM = re.compile(r"""(?<=checksum: )sha256-[0-9a-f]{16}|(?<="checksum": ")sha256-[0-9a-f]{16}""")


def check_overwritable(out: Path) -> None:
    """Raise unless the file is new, or is a learned schema that nobody has edited."""
    if out.is_dir() or not out.parent.is_dir():
        raise UsageError(f"{out}: name a file in a folder that exists")
    try:
        with out.open(encoding="utf-8", errors="replace") as file:
            text = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        return
    except OSError as error:
        raise StorageError(f"cannot read {out}: {error.strerror}") from None
    if text and KEY not in text:
        raise UsageError(f"{out} already exists, and holds no learned rules: name a new file")
    if text and not (_CHECKSUM.search(text) and _signed(text) == text):
        raise UsageError(f"{out} has been edited since it was learned: name a new file, or delete this one")


def write_schema(out: Path, schema: Schema, rules: LearnedRules) -> None:
    """Write the schema with the rules under `x-learned`, as JSON or YAML by the file's ending."""
    rules = msgspec.structs.replace(rules, checksum=_BLANK)
    definition = msgspec.json.decode(msgspec.json.encode({**schema.definition, KEY: rules}))
    if out.suffix.lower() == ".json":
        text = msgspec.json.format(msgspec.json.encode(definition)).decode() + "\n"
    else:
        for template in definition[KEY]["templates"]:
            for locators in template["fields"].values():
                locators[:] = map(CommentedMap, locators)
                for locator in locators:
                    locator.fa.set_flow_style()  # a rule to a line
        yaml, stream = YAML(), io.StringIO()
        yaml.width = 1000
        yaml.dump(definition, stream)
        text = _HEADER + stream.getvalue()
    if len(text.encode()) > MAX_BYTES:
        raise UsageError(
            f"{len(rules.templates):,} templates are too many for one schema: divide them with x-urls"
        )
    check_overwritable(out)  # again, since learning takes a while
    with written_whole(out) as file:
        file.write(_signed(text).encode())


def _signed(text: str) -> str:
    """Return the text with its own checksum filled in."""
    digest = hashlib.sha256(_CHECKSUM.sub(_BLANK, text).encode()).hexdigest()
    return _CHECKSUM.sub(f"sha256-{digest[:16]}", text)
