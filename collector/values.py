"""Frozen values that the parts hand to one another."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal, NamedTuple

Json = Any
Headers = tuple[tuple[str, str], ...]
Purpose = Literal["research", "search", "ai-input", "ai-train"]

EMBEDDED = "embedded"  # as a model's name, it goes back to extracting with no model
# The content types of a rendered page's two derived records.
DOM_TYPE, SCREENSHOT_TYPE = "text/html; charset=utf-8", "image/png"
ROLE_HEADER = "Collector-Role"  # marks a control in a WARC file, so that a replay makes no record of it
_LINK = re.compile(r'<([^<>]*)>((?:[^<"]|"[^"]*")*+)')
_LINK_PARAMETER = re.compile(r';\s*(\w+)\s*=\s*(?:"([^"]*)"|([^\s;,]*))')


class Outcome(StrEnum):
    """How an attempt on a URL ended."""

    FETCHED = "fetched"
    REDIRECTED = "redirected"
    UNCHANGED = "unchanged"
    SPARED = "spared"  # a refresh had no need to ask
    DENIED = "denied"
    REFUSED = "refused"
    THROTTLED = "throttled"
    FAILED = "failed"
    UNKNOWN = "unknown"


SERVED = (Outcome.FETCHED, Outcome.UNCHANGED)


class Role(StrEnum):
    """Why a URL was asked for."""

    PAGE = "page"
    RESOURCE = "resource"  # a rendered page asked for it
    CONTROL = "control"  # a page again, so that `compare` can tell what is noise. It gives no record.
    SITEMAP = "sitemap"
    SURVEY = "survey"  # to learn of the site, such as its terms or what has changed. It gives no record.
    ARCHIVE = "archive"  # of an archive's index or files. Its body is not kept, but the captures in it are.
    ROBOTS = "robots.txt"
    TDMREP = "tdmrep"
    AI_TXT = "ai.txt"
    RSL = "rsl"

    def __init__(self, value: str) -> None:
        self.is_rule_file = value in ("robots.txt", "tdmrep", "ai.txt", "rsl")
        self.loads_page = value in ("page", "control")  # so a browser renders it


@dataclass(frozen=True)
class Archive:
    """The web archive that a job reads. With the dialect `files`, the seeds are WARC files or lists."""

    name: str
    dialect: Literal["commoncrawl", "wayback", "files"]
    index: str = ""
    data: str = ""
    until: str | None = None  # no later capture is taken; 14 digits, in UTC


@dataclass(frozen=True, slots=True)
class Seed:
    """A URL that the user gave a job to start from."""

    url: str
    sha256: str | None = None  # what the body hashed to when the list was made


@dataclass(frozen=True, slots=True)
class PictureSeed(Seed):
    """A seed that is known to be a picture."""

    cells: str | None = None  # its caption and the list's other columns, as a JSON object


@dataclass(frozen=True)  # as with `Markup`, slots would make it slow to pass to a worker
class Head:
    """A response's status and header lines, in order. Names are lower case."""

    status: int
    headers: Headers = ()

    def all(self, name: str) -> list[str]:
        return [value for key, value in self.headers if key == name]

    def items(self, name: str) -> list[str]:
        """Return the items of a header that is a list, from all its lines, in lower case."""
        lines = self.all(name)
        return [item for line in lines for each in line.lower().split(",") if (item := each.strip(" \t"))]

    def get(self, name: str) -> str | None:
        for key, value in self.headers:
            if key == name:
                return value
        return None

    def links(self, relation: str) -> list[RelatedLink]:
        """Return the targets of `Link: <...>; rel="RELATION"` headers, as they are written."""
        return [link for relations, link in self.every_link() if relation in relations]

    def every_link(self) -> Iterator[tuple[list[str], RelatedLink]]:
        """Yield each target of the `Link` headers, after its relations."""
        for target, rest in (link for header in self.all("link") for link in _LINK.findall(header)):
            given = {name: quoted or bare for name, quoted, bare in _LINK_PARAMETER.findall(rest.lower())}
            media_type = given.get("type", "").partition(";")[0].strip()
            yield given.get("rel", "").split(), RelatedLink(target.strip(), media_type)


@dataclass(frozen=True, slots=True)
class Document:
    """A response's body with chunk framing and content codings removed."""

    url: str
    content_type: str  # the whole header, charset included; empty when none was sent
    data: bytes
    rendered: bool = False  # our browser wrote it, so its marks can be believed
    mask: Callable[[str], str] | None = None  # takes withdrawn people's names out of its decoded text

    @property
    def media_type(self) -> str:
        return self.content_type.partition(";")[0].strip().lower()


@dataclass(frozen=True, slots=True)
class RelatedLink:
    """The target of a link, such as one that names a licence."""

    url: str
    media_type: str = ""


class Listing(NamedTuple):
    """What one page of a list tells of the whole, apart from the URLs of its next pages."""

    items: int = 0
    digest: str = ""  # of the items, to know a page that repeats the one before
    total: int | None = None  # of all pages, where only that says that there are more
    is_guess: bool = False  # nothing says that the next page exists
    obstacle: Literal["no-address", "script", "nofollow"] | None = None  # it goes on, but we cannot

    @classmethod
    def of(cls, items: Sequence[str]) -> Listing:
        digest = hashlib.blake2b("\n".join(items).encode(errors="replace"), digest_size=8).hexdigest()
        return cls(len(items), digest if items else "")


@dataclass(frozen=True)
class Markup:
    """What one quick pass over a page finds for the crawl: its links, and what it says of its use."""

    links: tuple[str, ...] = ()  # canonical, distinct, without those marked rel=nofollow
    next_pages: tuple[str, ...] = ()  # where it says that it goes on, if that was looked for
    listing: Listing = Listing()
    metas: tuple[tuple[str, str], ...] = ()  # (lower-case name, content)
    licences: tuple[RelatedLink, ...] = ()
    inline_rsl: tuple[str, ...] = ()
    paywalled: bool = False
    pdf_rights: tuple[tuple[str, str], ...] = ()  # (a signal's name, its value)
    picture_rights: tuple[tuple[str, str], ...] | None = None  # the same. None unless it is a picture.
    pictures: tuple[str, ...] | None = None  # every address of each that it shows, if they were looked for
    content_pictures: tuple[tuple[str, str], ...] = ()  # each at its best, with and without following a link
    nofollow: tuple[str, ...] = ()  # the links that the page gives only with that mark
    moves_to: str | None = None  # the page is only a stub, whose meta refresh leads there


@dataclass(frozen=True, slots=True)
class People:
    """The people whom a page's markup names."""

    posters: tuple[str, ...] = ()  # of comments, reviews and a forum's posts
    credited: tuple[str, ...] = ()  # in a byline
    places: tuple[int, ...] = ()  # hashes of the words beside each poster's name of one word
    members: tuple[str, ...] = ()  # whose profiles it links to, as a list of threads does
    profiles: tuple[tuple[str, str], ...] = ()  # each poster's profile, with their name
    thread: str | None = (
        None  # a hash of the title, or "" if it is no thread. None: no posts were looked for.
    )
    is_digest: bool = False  # its posts are copies from threads, as on a member's list of posts
    unnamed: tuple[int, int] | None = None  # the first and last block of posts whose posters were not found


@dataclass(frozen=True, slots=True)
class Tokens:
    """The robots.txt names that bind one identity."""

    obeyed: tuple[str, ...]  # each falls back to the `*` group; the first is the one presented
    also: tuple[str, ...] = ()  # these count only where a site names them


@dataclass(frozen=True, slots=True)
class Verdict:
    """What robots.txt says of one URL. With no matching rule, `rule` and `line` are None."""

    allowed: bool
    token: str
    group: str | None = None
    rule: str | None = None
    line: int | None = None
    robots_sha256: str | None = None


@dataclass(frozen=True, slots=True)
class Signal:
    """One statement by a site about the use of a page."""

    name: str  # also the key under which a policy waives it, such as `noai`
    value: str
    source: str  # where it was found, such as `robots.txt line 4` or `header X-Robots-Tag`


@dataclass(frozen=True, slots=True)
class Refusal:
    """A site's refusal of a request, such as a login wall or a challenge."""

    kind: Literal["login", "fee", "ban", "legal", "challenge"]
    price: str | None = None
    by_shape: bool = False  # a wall of no make that we know, told by what it shows and asks


@dataclass(frozen=True, slots=True)
class RuleFile:
    """A site's robots.txt, TDMRep file, ai.txt or RSL document, after any redirects."""

    role: Role
    url: str  # as first asked for
    state: Literal["found", "absent", "unreachable"]
    data: bytes = b""
    sha256: str | None = None


@dataclass(frozen=True, slots=True)
class Schema:
    """A checked JSON Schema for one record."""

    name: str
    definition: dict[str, Json]
    sha256: str

    @property
    def many_a_page(self) -> bool:
        return self.definition.get("x-records") in ("many", "posts") or "x-each" in self.definition

    @property
    def of_pictures(self) -> bool:
        """Whether a record is a picture."""
        return self.definition.get("x-records") == "pictures"

    @property
    def of_posts(self) -> bool:
        """Whether a record is one of the posts that `page/posts/` finds."""
        return self.definition.get("x-records") == "posts"


class Rendered(NamedTuple):
    """A page's DOM and screenshot, as a browser left them."""

    dom: bytes
    screenshot: bytes | None
    at: float


class Span(NamedTuple):
    """A run of whole records in a WARC file."""

    file: str
    start: int
    length: int


@dataclass(frozen=True, slots=True)
class Progress:
    """How far a long task has got."""

    stage: str
    done: int
    total: int | None = None


OnProgress = Callable[[Progress], None]


def leaves(value: Json, path: str = "") -> Iterator[tuple[str, Json]]:
    """Yield each single value in a JSON value, with a path such as `offers[0].price`."""
    if isinstance(value, dict):
        for name, part in value.items():
            yield from leaves(part, f"{path}.{name}" if path else name)
    elif isinstance(value, list):
        for number, part in enumerate(value):
            yield from leaves(part, f"{path}[{number}]")
    else:
        yield path, value
