"""The types in which learning reports its results."""

from __future__ import annotations

from dataclasses import dataclass

from collector.extract.changes import Change
from collector.values import Json


@dataclass(frozen=True, slots=True)
class FieldFit:
    """How one field's rules did on a template's pages and examples."""

    field: str
    rules: int
    filled: int  # of the template's `records`
    disputed: int
    # Of its examples, each left out in turn. With one example, all three are 0.
    right: int
    wrong: int
    unanswered: int


@dataclass(frozen=True, slots=True)
class TemplateFit:
    """How one template's rules did, field by field."""

    url: str  # of one example
    pages: int
    examples: int
    records: int  # on the pages that the rules were checked on
    fields: tuple[FieldFit, ...]


@dataclass(frozen=True, slots=True)
class UnusedExample:
    """An example, or one value of it, that taught nothing, with the reason."""

    url: str
    field: str | None  # None for the whole example
    reason: str
    nearest: str = ""  # the page's text that is most like the value


@dataclass(frozen=True, slots=True)
class PageToLabel:
    """A page whose right values would improve the rules most."""

    url: str
    reason: str


@dataclass(frozen=True, slots=True)
class LearningUse:
    """What learning saved a model, and how far the two agreed."""

    templates: int
    pages_by_rules: int
    calls_saved: int  # at the calls a page that the model's own pages took
    checked: int  # values on pages chosen at random, which the rules had not been taught
    agreed: int
    relearned: int  # spot checks after which the rules were learned again
    unruled: tuple[str, ...]  # fields that keep some template's pages with the model


@dataclass(frozen=True, slots=True)
class Preview:
    """What a replay with the rules would do to the job's records, on the pages that were checked."""

    pages: int
    changed: int  # records
    lost: int  # values that the records have now, and would not have
    changes: tuple[Change, ...]  # the first few


@dataclass(frozen=True, slots=True)
class Difference:
    """A value for which repaired rules do not give what the last good record had."""

    url: str
    field: str
    before: Json
    after: Json


@dataclass(frozen=True, slots=True)
class RepairFit:
    """How far repaired rules agree with the last good records."""

    pages: int  # that were compared
    agreed: int  # in every value
    fields: dict[str, tuple[int, int]]  # values that agreed, and that were compared
    differences: tuple[Difference, ...]  # the first few


@dataclass(frozen=True, slots=True)
class LearningReport:
    """The result of `collector learn`."""

    job: str
    schema_file: str
    teacher: str
    pages: int  # that were grouped
    unknown_pages: int  # of no template
    templates: tuple[TemplateFit, ...]
    unused: tuple[UnusedExample, ...]
    ignored: tuple[str, ...]  # keys or columns of the examples that are no field to be learned
    label_next: tuple[PageToLabel, ...]
    preview: Preview
    model_calls: int = 0
    dollars: float = 0
    spot_check: tuple[int, int] | None = None  # values agreed, and checked
    stopped: str | None = None  # why the model did not finish teaching
    repair: RepairFit | None = None
    contradicted: tuple[
        str, ...
    ] = ()  # fields whose rules miss an example, so that their records are partial
