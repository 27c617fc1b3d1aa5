"""Find email addresses, as written or spelled out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain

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
# Spelled out or spaced, it reads like prose, so only the commonest endings count.
_SPACED = re.compile(
    rf" (?:at|AT|ät|@) (?!(?:the|an?) |www\b)(?:[\w-]{{1,63}}+(?:{_DOT}| \. )){{1,4}}"
    r"((?i:com|org|net|edu|gov|info|io|eu|uk|de|fr|nl|ch|ca|au|jp|cn|ru|nz|es|pl|se|br|ie))\b(?![./]\w)"
)
# `jane at example.org` is written as `shop at example.org` is, so it needs one of these.
_MAIL_PROVIDER = re.compile(r" at (?:g(?:oogle)?mail|hotmail|protonmail|gmx|fastmail|posteo)\.")
_MAIL_CUE = re.compile(
    r"(?i:\b(?:e-?mail(?: address)?(?: is|:)|(?:mail|contact|reach|write to) (?:me|us)(?: at| on|:))) \Z"
)
_NO_MAILBOX = frozenset(
    {"me", "us", "him", "her", "them", "is", "or", "directly", "online", "available", "look"}
)
_LONGEST_MAILBOX = 100
_PICTURES = frozenset({"png", "jpg", "jpeg", "gif", "svg", "webp", "avif"})  # as in logo@2x.png
# A login on a machine: `git@host:owner/name.git`, `me@host:/path`, `ssh -T git@host`, `ftp://me@host`.
_REMOTE_PATH = re.compile(r":(?:~|/(?!/)|[\w./-]{1,200}\.git\b)")
_LOGIN_BEFORE = re.compile(
    r"(?:(?<![\w-])(?:ssh|sftp|ssh-copy-id)(?: -[A-Za-z]+(?: [^\s@]+)?)* "
    r"|(?<!http)(?<!https)(?<!mailto)://|://[^\s:/@]*:)\Z"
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
            if not (_is_login(text, start, end) or _is_prose(text, start, at, found[0])):
                yield start, end


def _places(text: str, sign: str) -> Iterator[int]:
    place = -1
    while (place := text.find(sign, place + 1)) >= 0:
        yield place


def _is_prose(text: str, start: int, at: int, domain: str) -> bool:
    """Return whether words such as `shop at example.org` are only prose."""
    if not domain.startswith(" at ") or re.search(_SPELLED_DOT + r"[\W_]", domain.replace(".", "x")):
        return False
    mailbox = text[start:at]
    return mailbox.lower() in _NO_MAILBOX or not (
        _MAIL_PROVIDER.match(domain)
        or re.fullmatch(r"[a-z]+[._][a-z]{3,}\d*", mailbox)
        or _MAIL_CUE.search(text, max(0, start - _REACH), start)
    )


def _is_login(text: str, start: int, end: int) -> bool:
    """Return whether this is a login on a machine, such as `git@host:owner/name.git`."""
    return bool(
        _REMOTE_PATH.match(text, end)
        or (text.startswith("git@", start) and re.match(r":\w", text[end : end + 2]))
        or _LOGIN_BEFORE.search(text, max(0, start - _REACH), start)
    )
