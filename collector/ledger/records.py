"""A record: the data taken from one page, with the evidence for it and an account of what is missing.

Its bytes are stored beside the ledger, which holds only its id and hash. A `field` is a path into
`data`, such as `title`, `companies[2]` or `address.city`.
"""

from __future__ import annotations

from typing import Literal

from msgspec import UNSET, Struct, UnsetType, structs

from collector.values import Json, People

Status = Literal["complete", "partial", "empty", "rejected", "failed"]
FieldState = Literal[
    "found", "absent", "rejected", "disputed", "sponsored", "failed", "needs-model", "no-rule"
]
LabelValue = str | int | float  # a choice, or a score
LabelledBy = Literal["people", "model", "rules", "classifier"]

CORRECTED = "corrected"  # the method of a value that a reviewer gave
REDACTED = "withdrawn-passage"  # the flag of a record from which a withdrawn page's words were cut
LISTING = "listing"
PICTURE = "picture"  # the flag of a record that stands for a picture
UNCERTAIN = "uncertain-text"  # the flag of a record whose confidence is under `SURE`
SURE = 0.5
ALARM = "alarm"  # the flag of a record that is held back, because its site has changed

# What each flag means, for docs/reference/flags.md.
FLAGS = {
    "listing": "The page mostly leads to other pages. Exports leave it out unless told otherwise.",
    "picture": "The record stands for a picture.",
    "not-found": "It was served as a page, but only says that there is none. It is never complete.",
    "needs-scripts": "The page is a shell that its scripts would fill. Collect it as a browser identity.",
    "no-visible-text": "The page shows nothing. It is never complete.",
    "mostly-hidden": "The page shows next to nothing of its text. It is never complete.",
    "consent-only": "The page shows only a cookie notice. It is never complete.",
    "more-to-load": "A rendered page has more than it showed. The record is partial, and says what to set.",
    "uncertain-text": "The record's `confidence` is under a half, so it is partial.",
    "main-text-hidden": "A third or more of the content is hidden. A record of that text is partial.",
    "main-text-partial": "The main text leaves out more than it keeps. A record of that text is partial.",
    "undecodable-text": (
        "Some bytes do not fit the encoding, a PDF's font does not name some signs, or OCR doubts many "
        "words. The record is partial."
    ),
    "metadata-cut": "The page's metadata passed 20,000 characters in the head or in the body.",
    "hidden-text": (
        "Some text is hidden from readers, and is in no value. An ordinary comment is not counted."
    ),
    "addresses-agents": "Some text speaks to AI agents, and is in no value.",
    "sponsored-text": "Sponsored text was left out of a value that came from JSON.",
    "unreadable-json": "Embedded or fetched JSON is broken. The record is partial if a field is absent.",
    "ocr": "Some text was recognised in a picture, so expect misread letters. It can still be complete.",
    "pdf-pages-without-text": "Part of a PDF needs OCR, which is missing or failed. It is never complete.",
    "pdf-pages-damaged": "A page of a PDF is broken, or the file was cut short. It is never complete.",
    "relative-date": "A post's time, such as “3 hours ago”, was counted back from the capture.",
    "unusual-row": "A listing's row is unlike the others, and may be an advert. The record is partial.",
    "contradicts-example": "The learned rules miss one of their own examples. The record is partial.",
    "same-text-as-another-url": "Another URL of the job gave the same text.",
    "alarm": "The site has changed under the job. The record is partial, and exports leave it out.",
    "withdrawn-passage": "Words of a withdrawn page or person were cut. Its row in an export is partial.",
    "capture-erased": "The page was erased for another person's sake, and this record was kept.",
    "masked-key:ISSUER": "The page showed a key or a token of that issuer, which was masked.",
}


def top_field(path: str) -> str:
    """Return the field that a path lies in, such as `offers` for `offers[0].price`."""
    return path.partition(".")[0].partition("[")[0]


class Evidence(Struct, frozen=True, omit_defaults=True):
    """Where on the page a value was found, and the words that support it."""

    quote: str  # the page's own characters; empty for a value copied from whole blocks
    method: str  # `judged` means that the quote is real and the value is the model's judgement of it
    blocks: tuple[int, ...] = ()
    metadata_key: str | None = None
    table: int | None = None  # these count from 1
    row: int | None = None
    column: int | None = None
    heading: str | None = None  # the first row's cell in that column
    pdf_page: int | None = None
    sponsored: str | None = None
    conversion: str | None = None  # how the value was worked out, if the quote does not simply spell it
    ocr: bool = False  # the quote was recognised in a picture of the page
    json_path: str | None = None  # a normalized path of RFC 9535
    json_in: str | None = None  # the element that embeds the JSON, or the URL that a browser got it from
    start: int = 0  # of the quote, in characters from the beginning of its first block
    rules: int = 0  # how many learned rules found the value


class Mention(Struct, frozen=True):
    """A value for a field, with the quote that supports it."""

    field: str
    value: Json
    quote: str


class Rejection(Mention, frozen=True):
    """A value that was kept out of the data, and why."""

    reason: str


class Sponsored(Struct, frozen=True):
    """A sponsored part of a page, with the values that were found in it."""

    disclosure: str
    text: str
    blocks: tuple[int, ...]
    mentions: tuple[Mention, ...]


class Minority(Struct, frozen=True):
    """A value that some runs gave, and that was outvoted."""

    value: Json
    quote: str
    runs: int


class Agreement(Struct, frozen=True):
    """How far repeated runs agreed on a field: the mean share behind each value, and those outvoted."""

    share: float
    others: tuple[Minority, ...]


class Provenance(Struct, frozen=True):
    """The schema, converter, and model or extractor that made a record."""

    schema: str
    schema_sha256: str
    converter: str
    model: str | None = None
    prompt: str | None = None
    # Only the records of an outside extractor have these keys.
    extractor: str | UnsetType = UNSET  # MODULE:FUNCTION, or trafilatura
    extractor_sha256: str | UnsetType = UNSET  # of its code


class Label(Struct, frozen=True):
    """A record's label for one field, and who gave it."""

    value: LabelValue
    confidence: float  # from 0 to 1
    by: LabelledBy


class Content(Struct, frozen=True, kw_only=True):
    """What an extractor makes of a page, before it is tied to a capture."""

    status: Status
    data: dict[str, Json] = {}
    evidence: dict[str, Evidence] = {}
    rejected: tuple[Rejection, ...] = ()
    fields: dict[str, FieldState] = {}
    omissions: tuple[Mention, ...] = ()  # in `data`, but only thanks to the completeness pass
    conflicts: tuple[Mention, ...] = ()  # grounded, but an earlier value for the field was kept
    agreement: dict[str, Agreement] = {}
    sponsored: tuple[Sponsored, ...] = ()
    flags: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()  # how `data` falls short of the schema, such as a required field
    errors: tuple[str, ...] = ()  # which of the page's text was not extracted, and why
    confidence: float | None = None  # the chance that its text is right, if the embedded reader picked any
    people: People | None = None  # on a page's first record, for exports. None if they were not looked for.


class Record(Content, frozen=True, kw_only=True):
    """The data from one page, tied to the capture that it came from."""

    id: str
    job: str
    extraction: str
    request: str  # the capture's id in the ledger
    url: str
    identity: str
    sha256: str
    fetched: str
    position: int  # among the page's records, from 0
    made_by: Provenance
    calls: tuple[str, ...] = ()
    # These two are kept apart from the stored record, and the view adds them.
    labels: dict[str, Label] = {}  # by field
    corrected: tuple[str, ...] = ()  # the fields whose values are a reviewer's, and not the extractor's


def redacted(record: Record, data: dict[str, Json]) -> Record:
    """Return a record with data from which words were cut: flagged, and without those fields' quotes."""
    if not (cut := {name for name in data if data[name] != record.data[name]}):
        return record
    evidence = {
        path: structs.replace(each, quote="") if top_field(path) in cut else each
        for path, each in record.evidence.items()
    }
    flags = tuple(dict.fromkeys((*record.flags, REDACTED)))
    return structs.replace(record, data=data, evidence=evidence, flags=flags)


def bare_record(url: str, request: str, job: str = "", identity: str = "") -> Record:
    """Return a record with no data, to stand for a capture before code that judges records."""
    return Record(
        status="complete",
        id="",
        job=job,
        extraction="",
        request=request,
        url=url,
        identity=identity,
        sha256="",
        fetched="",
        position=0,
        made_by=Provenance("", "", ""),
    )
