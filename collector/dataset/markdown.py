"""Write Markdown in which a value stays text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from collector.text import printable
from collector.values import Json

MOST_ROWS = 50
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|#(?=#*$)")
_STARTS_BLOCK = re.compile(r"^(?:(?=[-+#=:])|\d{1,9}(?=[.)](?:\s|$)))")
_BARE_KEY = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z][a-z0-9_.]*")
_NOT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def plain(value: object) -> str:
    """Return a value as one line, with all that would be markup escaped."""
    text = f"{value:,}" if isinstance(value, int) else str(value)
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))


def paragraphs(text: str) -> str:
    """Turn plain text into Markdown, with a paragraph for each line."""
    return "\n\n".join(_STARTS_BLOCK.sub(r"\g<0>\\", line) for line in map(plain, text.splitlines()) if line)


def front_matter(values: Mapping[str, Json]) -> str:
    """Write YAML front matter.

    Each value is JSON, which every YAML reader reads alike. Bare, Norwegian's `no` would be false.
    """
    lines = (
        f"{key if _BARE_KEY.fullmatch(key) else _yaml(key)}: {_yaml(each)}\n" for key, each in values.items()
    )
    return f"---\n{''.join(lines)}---"


def _yaml(value: Json) -> str:
    return _NOT_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def table(header: Sequence[str], rows: Iterable[Sequence[object]], rest: str = "") -> str:
    """Write a table. With `rest`, which says where all rows are, only the first are shown."""
    rows = iter(rows)
    shown = islice(rows, MOST_ROWS if rest else None)
    lines = [header, ["---"] * len(header), *([plain(cell) for cell in row] for row in shown)]
    others = sum(1 for _ in rows)
    more = f"\n\n{others:,} more are in {rest}." if others else ""
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + more


def tallied(counts: Mapping[str, int]) -> str:
    """Write counts as `a 12, b 3`, the largest first."""
    return ", ".join(
        f"{name} {count:,}" for name, count in sorted(counts.items(), key=lambda n: (-n[1], n[0]))
    )
