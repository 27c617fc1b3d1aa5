"""Fields of a JSON response, which are found by the names of its keys."""

from __future__ import annotations

import re
from collections.abc import Sequence

from collector.extract.embedded.source import Source, found_in_text
from collector.extract.findings import Found

_INDEX = re.compile(r"\[\d+\]")
_NO_VALUE = ("", "null", "[]", "{}")


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def find_by_key(source: Source, names: Sequence[str]) -> list[Found]:
    """Return the values under the shallowest key that bears one of the names, the earlier names first.

    What one of several items in a list says of itself is not said of the whole answer.
    """
    paths = (block.text.partition(": ")[0] for block in source.blocks.values())
    lists = {path[: second.start()] for path in paths for second in re.finditer(r"\[1\]", path)}
    found: dict[tuple[int, int, str], list[Found]] = {}
    for number, block in source.blocks.items():
        path, _, value = block.text.partition(": ")
        keys = [plain_name(key) for key in _INDEX.sub("", path).split(".")]
        if len(keys) > 1 and keys[-1] in ("name", "rendered") and keys[-2] in names:
            keys.pop()  # author: {name: ...}
        if keys[-1] in names and value not in _NO_VALUE:
            above = ".".join(path.split(".")[: len(keys) - 1])
            if any(above[: index.start()] in lists for index in _INDEX.finditer(above)):
                continue
            rank = (len(keys), names.index(keys[-1]), ".".join(keys))
            found.setdefault(rank, []).append(found_in_text(number, value))
    return found[min(found)] if found else []
