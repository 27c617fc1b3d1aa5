"""The policy that a user declares. Every key has a safe default, and an unknown key is an error."""

from __future__ import annotations

import hashlib
import json
import re
from functools import cached_property
from typing import Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, IPvAnyNetwork, field_validator, model_validator

from collector.policy.crawlers import BROWSER_WORDS, well_known_in
from collector.policy.entries import (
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
    token: ProductToken = DEFAULT_TOKEN
    client: Literal["http", "browser"] = "http"
    user_agent: HeaderValue | None = None
    accept: HeaderValue | None = None
    accept_language: HeaderValue | None = None
    borrowed: Reason | None = None  # the written reason for presenting as someone else
    # Not stored unless they are set, so that a policy from before they existed keeps its hash.
    signature_agent: KeyAddress | None = Field(default=None, exclude_if=lambda value: value is None)
    signature_form: Literal["string", "dictionary"] = Field(
        default="string", exclude_if=lambda value: value == "string"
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
    allow: tuple[ScopeEntry, ...] = ()
    deny: tuple[ScopeEntry, ...] = ()
    private_addresses: tuple[IPvAnyNetwork, ...] = ()
    ignore_parameters: tuple[str, ...] = ()  # left out when telling duplicates, but still sent


class Pace(Section):
    delay_seconds: float = Field(default=1, ge=0)
    connections: int = Field(default=1, ge=1, le=16)


class Limits(Section):
    pages: int = Field(default=10_000, ge=1)
    requests: int | None = Field(default=None, ge=1)
    bytes: int | None = Field(default=None, ge=1)
    host_pages: int | None = Field(default=None, ge=1)
    host_requests: int | None = Field(default=None, ge=1)
    host_bytes: int | None = Field(default=None, ge=1)
    response_seconds: float = Field(default=60, gt=0)
    response_bytes: int = Field(default=50_000_000, ge=1)
    retries: int = Field(default=2, ge=0, le=10)
    wait_seconds: float = Field(default=300, ge=0)
    model_dollars: float = Field(default=5, ge=0)


class Browser(Section):
    """What one page's visit may take, beyond the page itself."""

    seconds: float = Field(default=30, gt=0)
    quiet_seconds: float = Field(default=0.5, gt=0)
    requests: int = Field(default=200, ge=0)
    bytes: int = Field(default=100_000_000, ge=1)
    connections: int = Field(default=4, ge=1, le=16)
    methods: tuple[Literal["GET", "POST", "OPTIONS"], ...] = ("GET",)
    skip: tuple[Literal["media", "image", "font"], ...] = ("media",)
    # Not stored unless they are set, so that a policy from before they existed keeps its hash.
    scroll: int = Field(default=SCREENS, ge=0, exclude_if=lambda value: value == SCREENS)
    click: tuple[Selector, ...] = Field(default=(), exclude_if=lambda value: not value)
    wait_for: Selector | None = Field(default=None, exclude_if=lambda value: value is None)


class Policy(Section):
    name: str = Field(default="research", min_length=1, max_length=200)
    purpose: Purpose = "research"
    contact: Contact | None = None
    identities: dict[IdentityName, Identity] = Field(
        default_factory=lambda: {"main": Identity()}, min_length=1
    )
    also_obey: tuple[Token, ...] = ()
    scope: Scope = Scope()
    pace: Pace = Pace()
    limits: Limits = Limits()
    browser: Browser = Browser()
    proxy: Proxy | None = None
    about: dict[str, str] = Field(default_factory=dict)
    waive: dict[SignalName, Reason] = Field(default_factory=dict)
    licences: tuple[Licence, ...] = ()  # if any are listed, an export holds only pages under one of them
    mask_from: Literal["export", "extraction"] = "export"  # personal details; keys are masked from extraction
    # Not stored unless they are set, so that a policy from before they existed keeps its hash.
    mask_names_from: Literal["never", "export", "model-input"] = Field(
        default="never", exclude_if=lambda value: value == "never"
    )
    drop_sensitive: tuple[SensitiveCategory, ...] = Field(default=(), exclude_if=lambda value: not value)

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
