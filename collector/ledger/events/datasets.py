"""Exports, reviews, labels and withdrawals. Values, corrections included, are named by hash alone."""

from __future__ import annotations

from msgspec import Struct

from collector.ledger.events.base import Event
from collector.values import Json


class Exported(Event, tag="exported", frozen=True, kw_only=True):
    """A dataset was exported, or records were downloaded."""

    folder: str  # its name alone: the ledger is handed to others, and a path can name the operator
    jobs: tuple[str, ...]
    rows: int  # for a download that was not counted first, the most that it can hold
    files: dict[str, str]  # the SHA-256 of each but the manifest, which holds a checkpoint over this event
    policy: dict[str, Json] | None = None  # if one was given in place of the jobs' own
    by: str | None = None  # for a download of records, the name of the token. `folder` then names the file.


class ExportHolds(Event, tag="export-holds", frozen=True, kw_only=True):
    """The captures that the export with this id drew on. A large export takes several events."""

    requests: tuple[str, ...]


class SplitsKept(Event, tag="splits-kept", frozen=True, kw_only=True):
    """Rows and groups, by hash, that stay in this split. The id stands for the way of splitting."""

    split: str
    keys: tuple[str, ...]


class Sampled(Event, tag="sampled", frozen=True, kw_only=True):
    """Records were drawn for a review."""

    method: str  # `stratified` or `least-certain`
    by: str
    seed: int
    jobs: tuple[str, ...]
    extractions: tuple[str, ...]
    population: int
    weights: dict[str, float]  # by record id, how many records each stands for
    pilot: bool = False  # its answers are compared, and never kept
    guidelines: str | None = None  # their version, if the sample is a round's
    round: tuple[str, ...] = ()  # hashes of private lines: the round's questions, then each known answer


class Accuracy(Struct, frozen=True):
    """How often reviewers found a field or a group right.

    `accuracy` is `correct` over `correct + wrong`, with its 95% Wilson interval.
    """

    name: str
    correct: int
    wrong: int
    ambiguous: int
    disputed: int
    accuracy: float | None
    interval: tuple[float, float] | None
    thin: bool


class WeightedAccuracy(Struct, frozen=True):
    """A field's accuracy over all the records, with each group weighted by its size."""

    accuracy: float
    interval: tuple[float, float]


class LabellerAgreement(Struct, frozen=True):
    """One statistic of how far labellers agreed."""

    statistic: str
    value: float | None  # None when every label is the same, so that chance explains it all
    items: int
    unanimous: int
    label: str = ""  # the new label that was asked for; none means the verdicts on extracted values


class Reviewed(Event, tag="reviewed", frozen=True, kw_only=True):
    """The latest score of the sample with this id."""

    labelled_by: str | None  # `people` or `model`
    labellers: int
    records: int
    fields: tuple[Accuracy, ...]
    estimates: dict[str, WeightedAccuracy]
    by: str
    groups: tuple[Accuracy, ...]  # left out when their names would be a page's own words
    agreement: LabellerAgreement | None
    agreements: tuple[LabellerAgreement, ...] = ()  # every statistic, that one included
    checks: tuple[Accuracy, ...] = ()  # of all labellers together, on gold questions and attention checks


class Judged(Event, tag="judged", frozen=True, kw_only=True):
    """The verdicts on the value with this id, as `Corrected` names it. A later event replaces this one."""

    request: str
    sha256: str  # of the line in the private file, which also names who gave them


class Corrected(Event, tag="corrected", frozen=True, kw_only=True):
    """A reviewer corrected the value that the id stands for. A later event replaces this one."""

    request: str
    field: str
    sha256: str | None  # of the line in the private file; None takes the correction back


class LabelName(Struct, frozen=True, array_like=True):
    """What a label is about, and the hash of its bytes."""

    request: str
    item: str  # which of the page's records, or empty where a page has one
    sha256: str | None  # None takes the label back


class Labelled(Event, tag="labelled", frozen=True, kw_only=True):
    """Labels of one field. Each replaces any that the same page or item had."""

    field: str
    labels: tuple[LabelName, ...]


class Classified(Event, tag="classified", frozen=True, kw_only=True):
    """A classifier labelled the job's records. Their labels name this id as their source."""

    field: str
    teacher: str  # `people`, `model` or `rules`
    source: str | None = None  # the model's name, or the hash of the labels or rules
    taught: int
    sites: int
    finding: str  # how well it agreed with its teacher on rows that it was not taught on


# Taking a site or a person out of the collection.


class Withdrawn(Event, tag="withdrawn", frozen=True, kw_only=True):
    """From here on, no job asks for these URLs and no export holds them."""

    entry: str  # in the form of a scope entry: `host[:port][/path]`, or `host[:port]/path$` for one page
    reason: str


class PersonWithdrawn(Event, tag="person-withdrawn", frozen=True, kw_only=True):
    """From here on a name is masked everywhere. It is known by keyed hashes, and the key is private."""

    reason: str
    key: str  # tells the key from another
    spellings: dict[str, str]  # the kind of each, by its hash
    openings: tuple[str, ...]  # hashes of their first words


class RecordsWithdrawn(Event, tag="records-withdrawn", frozen=True, kw_only=True):
    """These records are those of the person whose withdrawal has the same id."""

    records: tuple[str, ...]
    requests: tuple[str, ...] = ()  # the captures that hold the name, where a part of it means them too
    lines: tuple[str, ...] = ()  # keyed hashes of their lines in records that hold other people's words too
    profiles: tuple[str, ...] = ()  # keyed hashes of the addresses of their profiles
    passages: str = ""  # the entry under which the hashes of their posts' passages are on file


class Erased(Event, tag="erased", frozen=True, kw_only=True):
    """Content removed under the withdrawal with the same id. A large erasure takes several events."""

    archived: tuple[str, ...] = ()  # for each event whose WARC records are gone, the id of the first
    requests: tuple[str, ...] = ()  # captures whose extracted records are gone
    passages_kept: bool = False  # the hashes of its passages are on file, and cannot be found again
