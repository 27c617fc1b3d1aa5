"""What callers may send, through a page or the API.

A command's options come from `collector.options`. Only what the service takes in place of a local option,
such as the name of a policy on offer, is declared here.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from fastapi import Depends, Request
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model, field_validator
from starlette.datastructures import FormData

from collector.errors import InvalidURL, UsageError
from collector.options.audit import AuditOptions, LogOptions
from collector.options.base import Option, Options, complaint
from collector.options.collect import RefreshOptions, RunOptions
from collector.options.extract import ReplayOptions
from collector.options.release import ExportOptions
from collector.queries import read_seed
from collector.results import Counted, RecordQuery, Right
from collector.text import HALF_CHARACTER, has_surrogate
from collector.values import Seed
from collector.web.access import MOST_FORM_BYTES

MOST_SEEDS = 10_000
MOST_SURVEYED = 20
MOST_ROWS = 1000
MOST_LISTED = 100  # values of an option that repeats
MOST_NUMBER = 10**9

Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00]*$")]
Text = Annotated[str, Field(min_length=1, max_length=8000, pattern=r"^[^\x00]*$")]
Seq = Annotated[int, Field(ge=0, lt=2**53)]
Extractor = Literal["trafilatura"]  # any other would run the caller's code
Limit = Annotated[int, Field(ge=1, le=MOST_ROWS)]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid")

    offered: ClassVar[dict[str, Option]] = {}  # the fields that came from a command's options

    @field_validator("*")
    @classmethod
    def _is_whole_text(cls, value: object) -> object:
        if has_surrogate(value):
            raise ValueError(f"it {HALF_CHARACTER}")
        return value

    @property
    def options(self) -> dict[str, Any]:
        """Return those of the command's options that were sent, as keyword arguments for `Collection`."""
        return self.model_dump(include=set(self.offered), exclude_defaults=True)


T = TypeVar("T", bound=Input)


def with_options(model: type[Options], without: Container[str] = ()) -> Callable[[type[T]], type[T]]:
    """Give an input a field for each of a command's options, apart from the local ones and `without`."""
    offered = {
        name: each for name, each in model.declared().items() if not each.is_local and name not in without
    }

    def decorate(own: type[T]) -> type[T]:
        fields: dict[str, Any] = {name: _field(each) for name, each in offered.items()}
        made = create_model(own.__name__, __base__=own, __doc__=own.__doc__, __module__=__name__, **fields)
        made.offered = offered
        return made

    return decorate


def _field(option: Option) -> tuple[Any, Any]:
    """Return an option's type and default in JSON. All that a caller sends has bounds."""
    kind, default = option.kind, option.field.default
    if kind in (int, float):
        least, most = option.limit("ge"), option.limit("le")
        bounds = Field(ge=-MOST_NUMBER if least is None else least, le=MOST_NUMBER if most is None else most)
        kind = Annotated[kind, bounds]
    elif kind is str:
        kind = Text
    if option.repeats:
        kind, default = Annotated[list[kind], Field(max_length=MOST_LISTED)], list(default)  # type: ignore[valid-type]
    return kind | None if default is None else kind, Field(default, description=option.field.description)


class Resume(Input):
    policy: Name | None = Field(None, description="Logged, and holds from then on. Default: the job's own.")


@with_options(ReplayOptions)
class Replay(Resume):
    learned: bool = Field(False, description="Use the rules that were just learned for this job.")
    schema_name: Name | None = Field(None, alias="schema")
    model: Name | None = None
    extractor: Extractor | None = None


@with_options(RefreshOptions, without=("only_new", "full"))  # `pages` stands for both
class NewRefresh(Resume):
    pages: Literal["changed", "new", "all"] = Field("changed", description="Which of them to ask for.")


class RefreshForm(NewRefresh):
    """The page's form. Only the operator's may name a webhook, since no policy guards what is posted."""

    notify: Text | None = None


class NewSurvey(Input):
    seeds: list[Text] = Field(
        min_length=1, max_length=MOST_SURVEYED, description="URLs.", examples=[["https://example.org/"]]
    )
    policy: Name | None = None

    def read_seeds(self) -> list[Seed]:
        """Return the seeds. An error leaves the text out, since a URL can hold a password."""
        seeds: list[Seed] = []
        try:
            seeds.extend(map(read_seed, self.seeds))
        except InvalidURL as error:
            raise InvalidURL(f"seed {len(seeds) + 1}: {error}") from None
        return seeds


@with_options(RunOptions)
class NewJob(NewSurvey):
    """A job to start.

    Every name is one that `/api/offer` lists, and the first of its kind there is the default.
    """

    seeds: list[Text] = Field(
        min_length=1, max_length=MOST_SEEDS, description="URLs.", examples=[["https://example.org/"]]
    )
    schema_name: Name | None = Field(None, alias="schema")
    model: Name | None = None
    extractor: Extractor | None = None
    warc_files: bool = Field(False, description="The seeds are WARC files, or lists of them, to be replayed.")


@with_options(AuditOptions)
class NewAudit(Input):
    checkpoint: str | None = Field(
        None, max_length=10_000, description="A checkpoint that you kept, as text."
    )
    key: str | None = Field(None, max_length=1000, description="Its signer's public key.")
    bundle: bool = Field(False, description="Also pack the evidence, without the pages, for others to audit.")


@with_options(ExportOptions)
class NewExport(Input):
    """The options of `collector export` that cannot unmask anything or name a file."""


class NewLearning(Input):
    repair: bool = Field(False, description="Learn from the last good records, and not from the verdicts.")


class NewVerdict(Input):
    """One person's verdict on one value.

    To give a correction by its place on the page, count characters in the blocks' texts from 0.
    """

    field: Name
    verdict: Literal["correct", "wrong", "ambiguous"] | None = Field(description="Null takes yours back.")
    correction: str = Field("", description="As text. `(none)`: the page has none.")
    block: Seq | None = None
    start: Seq = 0
    end: Seq = 0
    end_block: Seq | None = None


class NewToken(Input):
    name: Name
    may: Right = "read"


class JobsQuery(Input):
    after: Name | None = None
    limit: Limit = 50


@with_options(RecordQuery, without=("search",))
class RecordsFilter(Input):
    q: Text | None = Field(None, description=RecordQuery.model_fields["search"].description)

    @property
    def query(self) -> RecordQuery:
        return RecordQuery(search=self.q, **self.options)


class DownloadQuery(RecordsFilter):
    counted: bool = Field(False, description="Count the rows first, for the headers, however many there are.")


class RecordsQuery(RecordsFilter):
    after: Name | None = None
    before: Name | None = None
    at: Name | None = Field(None, description="A record, to get the page of the list that holds it.")
    limit: Limit = 50


class OffsetQuery(Input):
    start: Seq = 0
    limit: Limit = 100


class UrlsQuery(OffsetQuery):
    q: Text | None = Field(None, description="All or part of a URL.")
    of: Counted = "urls"
    outcome: Name | None = None
    reason: Name | None = Field(None, description="`none` asks for those without one.")


class LinksQuery(Input):
    q: Text | None = Field(None, description="All or part of a URL.")
    reason: Name | None = None
    after: Seq = 0


class CompareQuery(Input):
    after: Seq = 0
    limit: int = Field(20, ge=1, le=100)


@with_options(LogOptions, without=("text", "since", "until"))
class LogQuery(Input):
    q: Text | None = Field(None, description="In the URL or the reason.")
    since: datetime | None = Field(None, description="UTC, unless it has an offset.")
    until: datetime | None = None
    order: Literal["newest", "oldest"] = "newest"
    after: Seq = 0
    before: Seq = 0
    limit: Limit = 100


def explained(errors: Sequence[Mapping[str, Any]]) -> str:
    """Return pydantic's first few complaints, without what was sent, which may be large or secret."""
    places = ([str(part)[:80] for part in error["loc"] if part not in ("body", "query")] for error in errors)
    told = zip(places, errors[:5], strict=False)
    return "; ".join(f"{'.'.join(place) or 'the request'}: {error['msg']}" for place, error in told)


async def _form(request: Request) -> FormData:
    return await request.form(max_files=0, max_part_size=MOST_FORM_BYTES)


Form = Annotated[FormData, Depends(_form)]


def validated(kind: type[T], fields: Mapping[str, object]) -> T:
    """Check what a form or a query sent. A blank field counts as left out."""
    try:
        return kind.model_validate({name: value for name, value in fields.items() if value != ""})
    except ValidationError as error:
        faults = ({**fault, "input": str(fault["input"])[:80]} for fault in error.errors()[:5])
        raise UsageError("; ".join(map(complaint, faults))) from None


def options_in(form: FormData, kind: type[Input]) -> dict[str, object]:
    """Return the values of the fields that the `option` macro of `parts.html` made."""
    values: dict[str, object] = {}
    for name, option in kind.offered.items():
        if option.repeats:
            lines = (line.strip() for each in form.getlist(name) for line in str(each).splitlines())
            values[name] = [line for line in lines if line]
        elif isinstance(option.field.default, bool):
            values[name] = name in form  # a box that is not ticked is not sent
        elif name in form:
            values[name] = form[name]
    return values
