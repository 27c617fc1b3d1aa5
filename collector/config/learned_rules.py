"""The rules under a schema's `x-learned`, which `collector learn` writes and a person may edit."""

from __future__ import annotations

import re
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from collector.config.schema_fields import compile_css
from collector.values import Json

KEY = "x-learned"

_Text = Annotated[str, Meta(min_length=1)]


class _Part(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Locator(_Part, frozen=True, kw_only=True):
    """One way to a field's value. Each key narrows what those before it found."""

    metadata: _Text | None = None  # a key of the page's markup or JSON
    outline: bool = False  # a JSON-LD list, with its sections and headings
    label: _Text | None = None  # the text node after these words...
    label_css: _Text | None = None  # ...or, where such an element holds them, all up to the next label
    css: _Text | None = None
    column: _Text | None = None  # in the table column with this heading
    above: bool = False  # the nearest match before the record, such as its group's heading
    struck: bool = False  # a figure that is struck out counts like any other
    nth: int = 0  # this match alone: 1 is the first, and -1 the last
    join: bool = False  # the matches are one text
    node: int = 0  # this text node of a match, counted like `nth`
    line: int = 0
    pattern: _Text | None = None
    split: _Text | None = None  # what stands between a list's items
    among: tuple[int, ...] = ()  # a rule that counts is sure only where there are so many to count

    def __post_init__(self) -> None:
        if self.label_css and not self.label:
            raise ValueError("`label_css` needs `label`")
        if self.metadata and (self.css or self.label):
            raise ValueError("`metadata` cannot go with `css` or `label`")
        if self.outline and not self.metadata:
            raise ValueError("`outline` needs `metadata`")
        if (self.column or self.above) and not self.css:
            raise ValueError("`column` and `above` need `css`")


class Rows(_Part, frozen=True, kw_only=True):
    """How a listing falls into records."""

    css: _Text
    # Each match; a match with its siblings up to the next; or each paragraph or line in a match.
    by: Annotated[str, Meta(pattern="^(element|run|paragraph|line)$")] = "element"


class Template(_Part, frozen=True, kw_only=True):
    """The rules for one design of page, and the features by which its pages are recognised."""

    rows: Rows | None = None
    fields: dict[str, tuple[Locator, ...]]  # with no rule, the field is one that these pages do not have
    contradicted: tuple[str, ...] = ()  # fields whose rules miss an example. No record is then complete.
    # A page is of this template if it has half of the frame, and more than half of the landmarks.
    frame: tuple[str, ...]
    landmarks: tuple[str, ...] = ()
    names: str = ""  # of all the elements on a listing's pages, by which one with no rows is known


class LearnedRules(_Part, frozen=True, kw_only=True):
    """Everything under `x-learned`: the templates, and who taught them."""

    teacher: str
    checksum: str = ""  # of the file as it was written, so that an edited one is not written over
    fallback: bool = False  # what no rule covers is read as it would be with no rules
    templates: tuple[Template, ...]


def fault_in(value: Json) -> str | None:
    """Return why a value cannot stand under `x-learned`, or None if it can."""
    try:
        for template in msgspec.convert(value, LearnedRules).templates:
            locators = [locator for some in template.fields.values() for locator in some]
            selectors = [css for each in locators for css in (each.css, each.label_css)]
            for written in filter(None, [*selectors, template.rows.css if template.rows else None]):
                compile_css(written)
            for written in filter(None, (each.pattern for each in locators)):
                re.compile(written)
    except msgspec.ValidationError as error:
        return f"is not a set of rules ({error})"
    except (ValueError, re.error, OverflowError) as error:
        return f"has an unusable selector or pattern, `{written}` ({error})"
    return None
