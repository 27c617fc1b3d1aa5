"""What callers may send. Pages and the API are held to the same shapes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from collector.errors import InvalidURL
from collector.queries import read_seed
from collector.results import Counted, RecordQuery, Right, Status
from collector.values import Outcome, Role, Seed

MOST_SEEDS = 10_000
MOST_SURVEYED = 20
MOST_ROWS = 1000

Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00]*$")]
Text = Annotated[str, Field(min_length=1, max_length=8000, pattern=r"^[^\x00]*$")]
Seq = Annotated[int, Field(ge=0, lt=2**53)]
Limit = Annotated[int, Field(ge=1, le=MOST_ROWS)]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Resume(Input):
    policy: Name | None = Field(None, description="Logged, and holds from then on. Default: the job's own.")


class Replay(Resume):
    learned: bool = Field(False, description="Use the rules that were just learned for this job.")
    schema_name: Name | None = Field(None, alias="schema")
    model: Name | None = None


class NewRefresh(Resume):
    pages: Literal["changed", "new", "all"] = Field("changed", description="Which of them to ask for.")


class NewSurvey(Input):
    seeds: list[Text] = Field(
        min_length=1, max_length=MOST_SURVEYED, description="URLs.", examples=[["https://example.org/"]]
    )
    policy: Name | None = None

    def read_seeds(self) -> list[Seed]:
        """A message leaves the text out, since a URL can hold a password."""
        seeds: list[Seed] = []
        try:
            seeds.extend(map(read_seed, self.seeds))
        except InvalidURL as error:
            raise InvalidURL(f"seed {len(seeds) + 1}: {error}") from None
        return seeds


class NewJob(NewSurvey):
    """Every name is one that `/api/offer` lists, and the first of its kind there is the default."""

    seeds: list[Text] = Field(
        min_length=1, max_length=MOST_SEEDS, description="URLs.", examples=[["https://example.org/"]]
    )
    identities: list[Name] = Field([], max_length=100)
    depth: int = Field(0, ge=0, le=1000)
    sitemaps: bool = False
    follow: list[Text] = Field([], max_length=100, description="Patterns, as for `collector run`.")
    skip: list[Text] = Field([], max_length=100)
    paginate: bool = False
    extract: bool = True
    schema_name: Name | None = Field(None, alias="schema")
    model: Name | None = None
    sample: int | None = Field(None, ge=1, le=10**9, description="Extract only this many pages.")
    runs: int | None = Field(None, ge=1, le=9, description="Ask the model this often, and vote.")
    completeness: bool | None = Field(None, description="Ask the model what it left out.")
    learn: bool | None = Field(None, description="Let the model teach rules, which read the other pages.")

    @property
    def extraction(self) -> dict[str, Any]:
        return {
            "sample": self.sample,
            "runs": self.runs,
            "completeness": self.completeness,
            "learn": self.learn,
        }


class NewAudit(Input):
    checkpoint: str | None = Field(
        None, max_length=10_000, description="A checkpoint that you kept, as text."
    )
    key: str | None = Field(None, max_length=1000, description="Its signer's public key.")
    site: Name | None = Field(None, description="Audit only what concerns this host.")
    bundle: bool = Field(False, description="Also pack the evidence, without the pages, for others to audit.")


class NewExport(Input):
    """The options of `collector export` that cannot unmask anything or name a file."""

    formats: list[Literal["jsonl", "parquet", "csv", "markdown"]] = Field([], max_length=4)
    where: list[Name] = Field([], max_length=20)
    split_by: Name = "site"
    keep_listings: bool = False
    keep_near_duplicates: bool = False
    mask_names: bool = False


class NewVerdict(Input):
    """To give a correction by its place on the page, count characters in the blocks' texts from 0."""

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


class RecordsFilter(Input):
    q: Text | None = Field(None, description="In any value or in the URL, in any letter case.")
    status: Status | None = None
    flag: Name | None = None
    label: Name | None = Field(None, description="Such as `kind=forum` or `quality>=3`.")
    has: Name | None = Field(None, description="A field that has a value.")
    lacks: Name | None = None
    sort: Name | None = Field(
        None, description="A field, `url`, `status`, `identity` or `fetched`; `-` reverses."
    )

    @property
    def query(self) -> RecordQuery:
        return RecordQuery(text=self.q, **self.model_dump(include=RecordsFilter.model_fields.keys() - {"q"}))


class RecordsQuery(RecordsFilter):
    after: Name | None = None
    before: Name | None = None
    limit: Limit = 50


class OffsetQuery(Input):
    start: Seq = 0
    limit: Limit = 100


class UrlsQuery(OffsetQuery):
    of: Counted = "urls"
    outcome: Name | None = None
    reason: Name | None = Field(None, description="`none` asks for those without one.")


class CompareQuery(Input):
    after: Seq = 0
    limit: int = Field(20, ge=1, le=100)


class LogQuery(Input):
    job: Name | None = None
    host: Text | None = Field(None, description="A host, or one page's URL.")
    url: Text | None = None
    q: Text | None = Field(None, description="In the URL or the reason.")
    reason: Name | None = None
    identity: Name | None = None
    outcome: Outcome | None = None
    role: Role | None = None
    since: datetime | None = Field(None, description="UTC, unless it has an offset.")
    until: datetime | None = None
    changed: bool = False
    order: Literal["newest", "oldest"] = "newest"
    after: Seq = 0
    before: Seq = 0
    limit: Limit = 100


def explained(errors: Sequence[Mapping[str, Any]]) -> str:
    """The first few of pydantic's complaints. They leave out what was sent, which may be large or secret."""
    places = ([str(part)[:80] for part in error["loc"] if part not in ("body", "query")] for error in errors)
    told = zip(places, errors[:5], strict=False)
    return "; ".join(f"{'.'.join(place) or 'the request'}: {error['msg']}" for place, error in told)
