"""Find email addresses, as written or spelled out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain

from collector.privacy.people.vocabulary import COMMON_FIRST_NAMES

# Scripts that are written without spaces are left out, or an address would swallow the words round it.
_LETTER = "A-Za-z0-9À-ÖØ-öø-ɏͰ-ԯ"
_SPELLED_DOT = "(?i:dot|punkt|point|punto)"
_DOT = rf"(?:\.| ?[\[({{<] ?(?:{_SPELLED_DOT}|\.) ?[\])}}>] ?|[ _](?:dot|DOT|[Pp]unkt)[ _])"
_AT = "|".join(
    [
        r"@|&#0?64;|&#x40;|\\u0040",
        *(rf"\{bracket} ?(?i:at|ät|@|arroba|arobase) ?[\])}}>] ?" for bracket in "[({<"),
        r"_(?:at|AT)_(?=[\w-]+(?:_dot_|_DOT_|\.(?:com|org|net|edu)\b))",
    ]
)
_AT_DOMAIN = re.compile(rf"(?:{_AT})(?:[{_LETTER}-]{{1,63}}+{_DOT}){{1,8}}(?!\d)([{_LETTER}]{{2,24}})")
_MAILBOX_BACKWARDS = re.compile(
    rf"(?:[{_LETTER}_%+-]|[.'](?=[{_LETTER}_])| ?[\])}}](?:tod|TOD)[\[({{] ?| (?:tod|TOD) )+"
)
# Spelled out or spaced, it reads like prose, so a rare ending counts only after a likely mailbox.
_COMMON_ENDINGS = "com|org|net|edu|gov|info|io|eu|uk|de|fr|nl|ch|ca|au|jp|cn|ru|nz|es|pl|se|br|ie"
_SPACED = re.compile(
    rf" (?:at|AT|ät|@) (?!(?:the|an?) |www\b)(?:[\w-]{{1,63}}+(?:{_DOT}| \. )){{1,4}}"
    r"([A-Za-z]{2,12})\b(?![./]\w|\()"
)
_COMMON_ENDING = re.compile(_COMMON_ENDINGS, re.IGNORECASE)
_ENDING_IN_CODE = re.compile(
    r"\.(?:[a-z]{2}|com|org|net|edu|gov|info|mil|int|biz|name|dev|app|xyz|email|example|test)(?:\.|\Z)", re.I
)
# `jane at example.org` is written as `shop at example.org` is, so it needs one of these.
_MAIL_PROVIDER = re.compile(r" at (?:g(?:oogle)?mail|hotmail|protonmail|gmx|fastmail|posteo)\.")
_MAIL_CUE = re.compile(
    r"(?i:\b(?:e-?mail(?: address)?(?: is|:)|(?:mail|contact|reach|write to) (?:me|us)(?: at| on|:)"
    r"|write to|e-?mail(?: to)?|mail to|contact)) \Z"
)
_NO_MAILBOX = frozenset(
    {"me", "us", "him", "her", "them", "is", "or", "directly", "online", "available", "look"}
)
_MAILBOXES = COMMON_FIRST_NAMES | {"info", "admin", "webmaster", "postmaster"}  # if in small letters
_LONGEST_MAILBOX = 100
_PICTURES = frozenset({"png", "jpg", "jpeg", "gif", "svg", "webp", "avif"})  # as in logo@2x.png
# A login on a machine: `git@host:owner/name.git`, `me@host:/path`, `ssh -T git@host`, `ftp://me@host`.
_REMOTE_PATH = re.compile(r":(?:~|/(?!/)|[\w./-]{1,200}\.git\b)")
_LOGIN_BEFORE = re.compile(
    r"(?:(?<![\w-])(?:ssh|sftp|ssh-copy-id|mosh)(?: -[A-Za-z]+(?: [^\s@]+)?)* "
    r"|(?<!http)(?<!https)(?<!mailto)://|\w\+https?://|://[^\s:/@]*:)\Z"
)
_REACH = 70
MAY_HOLD_EMAIL = re.compile("@|%(?:25)?40")  # of a URL


def find_emails(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each email address."""
    # One character is sought far more quickly than several.
    signs = (at for sign in (" at ", " AT ", " ät ", " @ ") if sign[1] in text for at in _places(text, sign))
    spaced = filter(None, (_SPACED.match(text, place) for place in signs))
    written = _AT_DOMAIN.finditer(text) if any(map(text.__contains__, "@&\\[({<_")) else ()
    for found in chain(written, spaced):
        at = found.start()
        if text[at] in "[({<" and text[at - 1 : at] == " ":
            at -= 1
        mailbox = _MAILBOX_BACKWARDS.match(text[max(0, at - _LONGEST_MAILBOX) : at][::-1])
        if mailbox and found[1].lower() not in _PICTURES:
            start, end = at - mailbox.end(), found.end()
            if not (_is_login(text, start, end) or _is_prose(text, start, at, found)):
                yield start, end


def _places(text: str, sign: str) -> Iterator[int]:
    place = -1
    while (place := text.find(sign, place + 1)) >= 0:
        yield place


def _is_prose(text: str, start: int, at: int, found: re.Match[str]) -> bool:
    """Return whether words such as `shop at example.org` are only prose."""
    if found.re is not _SPACED:
        return False
    domain, mailbox = found[0], text[start:at]
    is_spelled = re.search(_SPELLED_DOT + r"[\W_]", domain.replace(".", "x"))
    if not _COMMON_ENDING.fullmatch(found[1]):
        if not is_spelled:
            return True
    elif is_spelled or not domain.startswith(" at "):
        return False
    return mailbox.lower() in _NO_MAILBOX or not (
        _MAIL_PROVIDER.match(domain)
        or mailbox in _MAILBOXES
        or re.fullmatch(r"[a-z]+[._][a-z]{3,}\d*", mailbox)
        or _MAIL_CUE.search(text, max(0, start - _REACH), start)
    )


def is_email_in_code(text: str, start: int, end: int) -> bool:
    """Return whether a find in code is an email address, and no operator, version or service's name."""
    _, sign, domain = text[start:end].partition("@")
    is_quoted = text.endswith(('"', "'", "<", "mailto:"), 0, start)
    return is_quoted or not sign or bool(_ENDING_IN_CODE.search(domain))


def _is_login(text: str, start: int, end: int) -> bool:
    """Return whether this is a login on a machine, such as `git@host:owner/name.git`."""
    return bool(
        _REMOTE_PATH.match(text, end)
        or (text.endswith("://", 0, start) and re.match(r"/\w|:\d", text[end : end + 2]))
        or (text.startswith("git@", start) and re.match(r":\w", text[end : end + 2]))
        or _LOGIN_BEFORE.search(text, max(0, start - _REACH), start)
    )
