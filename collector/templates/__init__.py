"""What the service's pages and the reports in files share: one look, and every value escaped."""

from __future__ import annotations

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup

from collector.text import changed_words, counted, printable
from collector.values import Json

STYLE = Markup(
    "".join(files(__name__).joinpath(name).read_text("utf-8") for name in ("site.css", "report.css"))
)


@cache
def environment(package: str = "collector") -> jinja2.Environment:
    """It finds the templates in that package's `templates` folder, and then these."""
    made = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("collector")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.globals.update(style=STYLE, changed_words=changed_words)
    made.filters.update(
        as_text=_as_text,
        counted=counted,
        moment=moment,
        number="{:,}".format,
        sentence=lambda text: text[:1].upper() + text[1:].removesuffix(".") + ".",
    )
    return made


def page_bytes(template: str, /, **values: object) -> Iterator[bytes]:
    """A template that extends `file.html`, piece by piece."""
    return (piece.encode() for piece in environment().get_template(template).generate(values))


def moment(at: datetime | str | float) -> str:
    """In UTC. A damaged ledger can hold any number."""
    try:
        if not isinstance(at, datetime):
            at = datetime.fromisoformat(at) if isinstance(at, str) else datetime.fromtimestamp(at, UTC)
    except (ValueError, OverflowError, OSError):
        return "an impossible time"
    return f"{at:%Y-%m-%d %H:%M:%S}"


def _shown(value: object) -> object:
    """Bidirectional overrides could reorder the text around them, so they are spelled out."""
    if value is None:
        return ""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _as_text(value: Json) -> str:
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        return ", ".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
