"""The policy that a user declares. Every key has a safe default, and an unknown key is an error."""

from __future__ import annotations

import hashlib
import json
import re
from functools import cached_property
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, IPvAnyNetwork, field_validator, model_validator

from collector.policy.crawlers import BROWSER_WORDS, well_known_in
from collector.policy.entries import (
    ArchiveAddress,
    ArchiveName,
    Contact,
    HeaderValue,
    IdentityName,
    KeyAddress,
    Licence,
    ProductToken,
    Proxy,
    Reason,
    ScopeEntry,
    Selector,
    SignalName,
    Token,
)
from collector.values import Json, Purpose, Tokens

DEFAULT_TOKEN = "CollectorBot"
SCREENS = 100
SIGNATURE_HEADERS = ("signature-agent", "signature-input", "signature")
SensitiveCategory = Literal["health", "religion", "sexuality", "ethnicity", "politics", "criminal-record"]


def _key(default: object, meaning: str, **limits: Any) -> Any:
    """Declare a key of the policy. `make reference` prints its meaning."""
    return Field(default, description=meaning, **limits)


def _later_key(default: object, meaning: str, **limits: Any) -> Any:
    """Declare a key that is stored only if it is set, so that a policy from before it keeps its hash."""
    return _key(default, meaning, exclude_if=lambda value: value == default, **limits)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        validate_default=True,
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _no_switches(cls, value: object) -> object:
        if isinstance(value, bool):  # pydantic would read true as the number 1
            raise ValueError("this key is not a true or false switch")
        return value


class Identity(Section):
    """Who a request says it is."""

    token: ProductToken = _key(DEFAULT_TOKEN, "The name by which robots.txt addresses you: letters, _ and -.")
    client: Literal["http", "browser"] = _key("http", "`browser` runs each page in Chromium.")
    user_agent: HeaderValue | None = _key(
        None, "The whole header, in place of `TOKEN/1.0 (+CONTACT)`, which a browser adds to Chromium's own."
    )
    accept: HeaderValue | None = _key(None, "The Accept header. Without it, HTML is asked for first.")
    accept_language: HeaderValue | None = _key(None, "The Accept-Language header. A browser's is `en-US`.")
    borrowed: Reason | None = _key(None, "Your written reason for presenting as someone else.")
    signature_agent: KeyAddress | None = _later_key(
        None, "The HTTPS origin that publishes your keys. The identity then signs its requests."
    )
    signature_form: Literal["string", "dictionary"] = _later_key(
        "string", "Cloudflare's verifier reads `string`, and the current IETF draft has `dictionary`."
    )

    @property
    def names_key_set(self) -> bool:
        """Whether `signature_agent` is the address of the key set itself, and not only its origin."""
        return (self.signature_agent or "").count("/") > 2

    @model_validator(mode="after")
    def _has_origin_for_string_form(self) -> Self:
        if self.names_key_set and self.signature_form == "string":
            raise ValueError("give the HTTPS origin alone, or set `signature_form: dictionary` for a path")
        return self

    @model_validator(mode="after")
    def _presents_honestly(self) -> Self:
        user_agent = self.user_agent or self.token
        named = well_known_in(user_agent)
        if self.borrowed:
            if self.signature_agent:
                raise ValueError("a borrowed identity cannot sign, since a signature says who is asking")
            # Otherwise the site's rules for the crawler that it thinks it sees would go unheard.
            if named and self.token.lower() not in map(str.lower, named):
                raise ValueError(f"the user agent names {named[0]}, so set `token: {named[0]}`")
            return self
        if well_known_in(self.token) or self.token.lower() in BROWSER_WORDS:
            problem = f"the token {self.token} belongs to someone else"
        elif named:
            problem = f"the user agent names {named[0]}, which is someone else"
        elif not re.search(rf"(?<![\w.-]){re.escape(self.token)}(?![\w.-])", user_agent, re.IGNORECASE):
            problem = f"the user agent does not carry the token {self.token}"
        else:
            return self
        raise ValueError(f"{problem}; present as yourself, or add `borrowed:` with your reason")


class Scope(Section):
    """Where a job may go.

    An entry is `host`, `host:port` or either with a path prefix, as in `example.org/news/`. It covers
    subdomains, both schemes and every spelling of a page. A path that ends in `$` is that one page, with or
    without `www.`. In a path, `*` stands for any characters. In place of the host it stands for any site, as
    in `"*/*.pdf$"`.
    """

    allow: tuple[ScopeEntry, ...] = _key(
        (),
        "Only these entries are collected, seeds included. "
        "Without any, links stay on the seeds' hosts and on those that the seeds themselves redirect to.",
    )
    deny: tuple[ScopeEntry, ...] = _key((), "Never requested. List the sites whose terms forbid collection.")
    private_addresses: tuple[IPvAnyNetwork, ...] = _key(
        (), "Addresses or networks that may be reached although they are not public, such as `10.0.0.0/8`."
    )
    ignore_parameters: tuple[str, ...] = _key(
        (), "Query parameters that do not make another page, such as a session's. They are still sent."
    )


class Pace(Section):
    """How fast a host is asked. It holds per host name, across a workspace's identities and jobs."""

    delay_seconds: float = _key(1, "Time between requests. A longer Crawl-delay or Request-rate wins.", ge=0)
    connections: int = _key(1, "Requests at once.", ge=1, le=16)


class Limits(Section):
    """What a job may take. When it reaches a limit, raise that and run `collector resume --policy FILE`."""

    pages: int = _key(10_000, "Requests for pages, with redirect hops and retries but not controls.", ge=1)
    requests: int | None = _key(None, "All requests.", ge=1)
    bytes: int | None = _key(None, "Bytes received on the wire.", ge=1)
    host_pages: int | None = _key(None, "As `pages`, for each host.", ge=1)
    host_requests: int | None = _key(None, "As `requests`, for each host.", ge=1)
    host_bytes: int | None = _key(None, "As `bytes`, for each host.", ge=1)
    response_seconds: float = _key(60, "The deadline for one whole response.", gt=0)
    response_bytes: int = _key(50_000_000, "The size of one response, on the wire and decoded.", ge=1)
    retries: int = _key(2, "Further tries after a failure. A refusal is never retried.", ge=0, le=10)
    wait_seconds: float = _key(300, "The longest wait for a host before its URLs are left to `resume`.", ge=0)
    model_dollars: float = _key(5, "A hard stop on what a job spends on models, replays included.", ge=0)


class Browser(Section):
    """What one page's visit may take, beyond the page itself. It counts towards `limits` too."""

    seconds: float = _key(30, "How long the page may run. It is then kept as it stands.", gt=0)
    quiet_seconds: float = _key(0.5, "How long it must make no request and no change to be finished.", gt=0)
    requests: int = _key(200, "Sub-requests, redirect hops included.", ge=0)
    bytes: int = _key(100_000_000, "Bytes that they receive on the wire.", ge=1)
    connections: int = _key(4, "Sub-requests at once.", ge=1, le=16)
    methods: tuple[Literal["GET", "POST", "OPTIONS"], ...] = _key(
        ("GET",), "Add `POST` for pages that query by it, and `OPTIONS` if they ask another origin first."
    )
    skip: tuple[Literal["media", "image", "font"], ...] = _key(("media",), "Kinds that are not loaded.")
    scroll: int = _later_key(SCREENS, "The most screens to scroll. 0 turns scrolling off.", ge=0)
    click: tuple[Selector, ...] = _later_key((), "CSS selectors of controls to press until nothing comes.")
    wait_for: Selector | None = _later_key(None, "A CSS selector that a finished page must have.")


class DeclaredArchive(Section):
    """An archive that `run --from` may name."""

    index: ArchiveAddress = _key(..., "The address of its index. In Common Crawl's dialect, of one crawl's.")
    data: ArchiveAddress = _key(
        ..., "The address under which its WARC files lie, or its captures are replayed."
    )
    dialect: Literal["commoncrawl", "wayback"] = _key("commoncrawl", "Whose protocol it speaks.")


class Policy(Section):
    """Why you collect, who you say you are, where you may go and how much you may take."""

    name: str = _key("research", "A label for the policy.", min_length=1, max_length=200)
    purpose: Purpose = _key("research", "What the data is for. It decides which signals restrict you.")
    contact: Contact | None = _key(None, "A URL or `mailto:` address, sent in the default User-Agent.")
    identities: dict[IdentityName, Identity] = _key(
        {"main": Identity()}, "Who asks, by name. A job uses the first, or those of `--as`.", min_length=1
    )
    also_obey: tuple[Token, ...] = _key(
        (), "Other crawlers' tokens. Where a site names one, its rules, delay and signals bind you too."
    )
    scope: Scope = Scope()
    pace: Pace = Pace()
    limits: Limits = Limits()
    browser: Browser = Browser()
    archives: dict[ArchiveName, DeclaredArchive] = _later_key(
        {}, "Archives for `run --from`, by name. Each has `index`, `data`, and perhaps `dialect: wayback`."
    )
    proxy: Proxy | None = _key(None, "An HTTP proxy, as `http://host:port`.")
    about: dict[str, str] = _key(
        {}, "Free text for the datasheet, such as population, task, legal basis, ethics approval and licence."
    )
    waive: dict[SignalName, Reason] = _key({}, "A signal's name, and your reason for setting it aside.")
    licences: tuple[Licence, ...] = _key(
        (),
        "If any are listed, an export holds only pages that claim one of them and no other. "
        "Use the SPDX names of Creative Commons licences, such as `CC-BY-4.0` or `CC0-1.0`.",
    )
    mask_from: Literal["export", "extraction"] = _key(
        "export", "Where masking of personal details starts. `extraction` covers records and model input."
    )
    mask_names_from: Literal["never", "export", "model-input"] = _later_key(
        "never", "Where masking of people's names starts. `model-input` covers exports too."
    )
    drop_sensitive: tuple[SensitiveCategory, ...] = _later_key(
        (), "The categories whose rows an export drops, or `all`."
    )

    @field_validator("drop_sensitive", mode="before")
    @classmethod
    def _categories(cls, value: object) -> object:
        if not isinstance(value, list | tuple):
            return value
        named = [re.sub("[ _]", "-", part.strip().lower()) for each in value for part in str(each).split(",")]
        return get_args(SensitiveCategory) if "all" in named else named

    @property
    def masks_early(self) -> bool:
        """Whether personal details are masked at extraction, and not only at export."""
        return self.mask_from == "extraction"

    @property
    def needs_export(self) -> bool:
        """Whether it masks names or drops sensitive rows, which only an export can do."""
        return self.mask_names_from != "never" or bool(self.drop_sensitive)

    @cached_property
    def ignored_parameters(self) -> frozenset[str]:
        return frozenset(name.lower() for name in self.scope.ignore_parameters)

    @cached_property
    def stored(self) -> dict[str, Json]:
        """Return the form that the ledger keeps. It has the defaults, so later ones cannot change it."""
        return self.model_dump(mode="json")

    @cached_property
    def sha256(self) -> str:
        return policy_hash(self.stored)

    def tokens(self, identity: str) -> Tokens:
        """Return the robots.txt tokens that an identity obeys. A borrowed one obeys our own too."""
        declared = self.identities[identity]
        own = [other.token for other in self.identities.values() if not other.borrowed] or [DEFAULT_TOKEN]
        obeyed = [declared.token, *own] if declared.borrowed else [declared.token]
        return Tokens(tuple(dict.fromkeys(obeyed)), self.also_obey)

    def headers(self, identity: str) -> tuple[tuple[str, str], ...]:
        """Return every header that an identity sends, apart from Host and the conditional ones."""
        declared = self.identities[identity]
        contact = f" (+{self.contact})" if self.contact else ""
        headers = {
            "User-Agent": declared.user_agent or f"{declared.token}/1.0{contact}",
            "Accept": declared.accept or "text/html,application/xhtml+xml,*/*;q=0.8",
            "Accept-Language": declared.accept_language,
            "Accept-Encoding": "gzip",  # replay tools cannot all read Brotli or zstd
        }
        return tuple((name, value) for name, value in headers.items() if value)

    def describe_identity(self, name: str) -> str:
        """Say in a sentence or two who an identity is, for a report."""
        if (identity := self.identities.get(name)) is None:
            return "the job's policy no longer declares it"
        client = "A browser" if identity.client == "browser" else "A plain HTTP client"
        words = f"{client} that calls itself “{dict(self.headers(name))['User-Agent']}”."
        if identity.borrowed:
            words += f" The name {identity.token} is borrowed, for this reason: {identity.borrowed}"
        if identity.signature_agent:
            words += " It signs its requests."
        return words


def policy_hash(stored: dict[str, Json]) -> str:
    """Return the hash by which requests name a stored policy."""
    return hashlib.sha256(json.dumps(stored, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
