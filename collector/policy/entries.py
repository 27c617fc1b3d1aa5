"""Validators for single values of a policy. Each returns the form to store, which it also accepts."""

from __future__ import annotations

import re
from difflib import get_close_matches
from typing import Annotated

from pydantic import AfterValidator

from collector.errors import InvalidURL
from collector.policy.crawlers import is_product_token
from collector.policy.licences import LICENCE_NAME, creative_commons
from collector.policy.use import WAIVABLE
from collector.urls import canonical, comparable, split

_SWITCHES = ("yes", "no", "true", "false", "on", "off", "y", "n")
_MAILTO = re.compile(r"mailto:[^@]+@[^@]+\.[^@]+", re.IGNORECASE)
_FITS_USER_AGENT = re.compile(r"[!-'*-\[\]-~]{1,500}")  # inside a comment: no space, bracket or backslash
_HOST = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\]")
_SCOPE_ENTRY = re.compile(
    r"(?:https?://)?(?:\*?\.)?(\[[^\]]+\]|[^/:@]+)(?::(\d{1,5}))?(/.*?)?\**", re.IGNORECASE
)
_ANYWHERE = re.compile(r"^\*(?=[^./*])")  # as in `*?action=edit`
_PROXY = re.compile(r"http://(\[[^\]]+\]|[^/:@?#]+):(\d{1,5})/?", re.IGNORECASE)


def _matching(pattern: str, advice: str) -> AfterValidator:
    """Return a validator that gives this advice for a value which the pattern does not match."""

    def checked(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return AfterValidator(checked)


def _product_token(text: str) -> str:
    if not is_product_token(text):
        raise ValueError("a robots.txt token holds only letters, _ and -")
    return text


def _contact(text: str) -> str:
    is_page = text.lower().startswith(("http://", "https://")) and "@" not in text.split("/")[2]
    if is_page:
        _url(text)
    if not (is_page or _MAILTO.fullmatch(text)) or not _FITS_USER_AGENT.fullmatch(text):
        raise ValueError(
            "write https://example.org/bot or mailto:name@example.org, in ASCII with no spaces or brackets"
        )
    return text


def _reason(text: str) -> str:
    if not any(map(str.isalpha, text)) or text.lower() in _SWITCHES:
        raise ValueError("write the reason in words")
    return text


def _signal_name(text: str) -> str:
    name = text.lower()
    if name in WAIVABLE:
        return name
    if re.search("robots|disallow|refus|challenge|captcha|^(fee|login|ban|legal|4\\d\\d)$", name):
        raise ValueError("robots.txt and refusals cannot be waived")
    guess = "".join(f" (did you mean {close}?)" for close in get_close_matches(name, WAIVABLE, 1))
    raise ValueError(f"not a signal{guess}; the signals are {', '.join(WAIVABLE)}")


def _licence(text: str) -> str:
    name = creative_commons(text) or "-".join(text.upper().split())
    if not LICENCE_NAME.fullmatch(name):
        raise ValueError("name a Creative Commons licence with its version, such as CC-BY-4.0 or CC0-1.0")
    return name


def _scope_entry(text: str) -> str:
    """Return a scope entry as `host[:port][/path]`, from any of the ways in which people write one."""
    found = _SCOPE_ENTRY.fullmatch(_ANYWHERE.sub("*/*", text))
    if found is None or re.search(r"\s", text):
        raise ValueError("write one example.org or example.org/path for each entry; it covers subdomains")
    host, port, path = found.groups()
    target = comparable(split(_url(f"http://host{path or '/'}")).target)
    if host == "*" and not port and target != "/":
        return host + target
    return _host(host) + (f":{_port(port)}" if port else "") + ("" if target == "/" else target)


def _proxy(text: str) -> str:
    if "@" in text:
        raise ValueError("the policy is stored with each job, so it must hold no user name or password")
    found = _PROXY.fullmatch(text)
    if found is None:
        raise ValueError("write the proxy as http://host:port")
    return f"http://{_host(found[1])}:{_port(found[2])}"


def _key_address(text: str) -> str:
    """Return the origin that publishes a signer's keys, or the address of the key set itself."""
    parts = split(_url(text))
    is_quotable = not {'"', "\\"} & set(parts.target)
    if not (parts.origin.startswith("https://") and _HOST.fullmatch(parts.host) and is_quotable):
        raise ValueError("write the HTTPS origin that publishes your keys, such as https://bot.example.org")
    return parts.origin + ("" if parts.target == "/" else parts.target)


def _selector(text: str) -> str:
    import cssselect2  # slow to import, and few policies have a selector

    try:
        if any(each.pseudo_element for each in cssselect2.compile_selector_list(text)):
            raise cssselect2.SelectorError
    except (cssselect2.SelectorError, RecursionError):
        raise ValueError("write a CSS selector of elements, such as button.load-more") from None
    return text


def _host(text: str) -> str:
    parts = split(_url(f"http://{text}/"))
    if not _HOST.fullmatch(parts.host) or parts.target != "/":
        raise ValueError("not a host name; write one such as example.org, which covers its subdomains")
    return parts.host


def _port(digits: str) -> int:
    if not 0 < int(digits) < 65_536:
        raise ValueError("a port lies between 1 and 65535")
    return int(digits)


def _url(text: str) -> str:
    try:
        return canonical(text)
    except InvalidURL as error:
        raise ValueError(str(error)) from None


def _archive_name(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+", text) or text.lower() in ("commoncrawl", "wayback"):
        raise ValueError("an archive's name is one word, other than the built-in commoncrawl and wayback")
    return text


def _archive_address(text: str) -> str:
    if "?" in text or "#" in text:
        raise ValueError("give the address without a query")
    return _url(text)


ArchiveName = Annotated[str, AfterValidator(_archive_name)]
ArchiveAddress = Annotated[str, AfterValidator(_archive_address)]
Token = Annotated[
    str,
    _matching(
        r"[A-Za-z][A-Za-z0-9_.-]{0,63}",
        "a token is one word such as HarbourBot, with no spaces and no /version",
    ),
]
ProductToken = Annotated[Token, AfterValidator(_product_token)]
IdentityName = Annotated[
    str, _matching(r"\w[\w.-]{0,63}", "an identity's name is one word, with no spaces or commas")
]
HeaderValue = Annotated[
    str, _matching("[ -~]{1,1000}", "a header takes one line of plain ASCII, of 1 to 1,000 characters")
]
Contact = Annotated[str, AfterValidator(_contact)]
KeyAddress = Annotated[str, AfterValidator(_key_address)]
Reason = Annotated[str, AfterValidator(_reason)]
Selector = Annotated[str, AfterValidator(_selector)]
SignalName = Annotated[str, AfterValidator(_signal_name)]
Licence = Annotated[str, AfterValidator(_licence)]
ScopeEntry = Annotated[str, AfterValidator(_scope_entry)]
Proxy = Annotated[str, AfterValidator(_proxy)]
