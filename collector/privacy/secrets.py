"""Find API keys and tokens, by their issuer's format or by the name that they are given.

A key is only ever located. Nothing here keeps, prints or tries one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from collector.page.characters import Cues
from collector.privacy.plain import Edited

_FORMATS = {
    "anthropic": r"sk-ant-[\w-]{20,}",
    "openai": r"sk-(?:(?:proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{20,})",
    "aws": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "github": r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}",
    "gitlab": r"gl(?:pat|dt|rt|ptt)-[\w-]{20,}(?:\.\w{2}\.\w{9})?",
    "google": r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}[\w-]|GOCSPX-[\w-]{20,}",
    "slack": r"(?:xox[abeoprs]|xapp)-\d[A-Za-z0-9-]{10,}|hooks\.slack\.com/(?:services|workflows)/[\w/]{20,}",
    "discord": r"discord(?:app)?\.com/api/webhooks/\d+/[\w-]{30,}",
    "stripe": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,}",
    "huggingface": r"hf_[A-Za-z0-9]{30,}",
    "npm": r"npm_[A-Za-z0-9]{30,}",
    "pypi": r"pypi-Ag[\w-]{40,}",
    "sendgrid": r"SG\.[\w-]{16,32}\.[\w-]{30,}",
    "twilio": r"SK[0-9a-f]{32}\b",
    "mailchimp": r"[0-9a-f]{32}-us\d\d?\b",
    "shopify": r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}",
    "digitalocean": r"do[opr]_v1_[0-9a-f]{64}",
    "groq": r"gsk_[A-Za-z0-9]{40,}",
    "xai": r"xai-[A-Za-z0-9]{40,}",
    "telegram": r"(?:bot)?\d{8,10}:AA[\w-]{30,}",
    "jwt": r"eyJ[\w-]{8,2000}+\.eyJ[\w-]{8,}+\.[\w-]*",
}
# The group that names the issuer comes last, so that `re` can rule a format out by its first letter.
_ISSUED = re.compile(
    r"(?<![A-Za-z0-9])(?:" + "|".join(f"(?:{form})(?P<{name}>)" for name, form in _FORMATS.items()) + ")",
    re.ASCII,
)
_VISIBLE = bytes(ord("x") if 0x20 < code < 0x7F and code != ord("?") else 0 for code in range(256))
_LONG_RUN = re.compile(b"xxxxxxxxxxxxx*")  # spelled out, so that `re` searches for it as a string
_PLAIN_WORD = re.compile(r"\W?[A-Z]?[a-z]++\W*+")
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:(?!-----).){0,20000}+-----END [A-Z0-9 ]{1,50}-----|(?:(?:\s|\\n)*+[A-Za-z0-9+/=]{16,}+)+)",
    re.DOTALL,
)
_IN_ADDRESS = re.compile(r"://[^\s:/@]{0,100}+:([^\s/@\[]{3,200}+)@")
# What a manual has for a password: a word for it, a variable, or plain letters for one's own machine.
_STAND_IN = re.compile(
    r"(?:(?:(?:my|your|the|some|db|user|example|top|super)[_-]?){0,3}"
    r"(?:(?:secret|pass(?:word|wd)?|pwd?|token|(?:api[_-]?)?key|changeme|here)[_-]?){1,3}"
    r"|[x*.•…]+|<[\w .-]+>|\$?\{+[\w .:-]+\}+|\$(?-i:[A-Z_]+)|\$\(\w+\)|%(?:\(\w+\))?s|%[a-z_]+%)@"
    r"|(?-i:[a-z]{3,12})@(?:localhost|127\.0\.0\.1|\[::1\]|host(?:name)?)(?![\w-]|\.\w)",
    re.IGNORECASE,
)
TOKEN = re.compile(r"[\w./+~-]{12,}+=*", re.ASCII)
_NAMED_BEFORE = re.compile(
    r"(?:(?:(?:api|access|secret|private|auth|account|licen[cs]e|app)[ _-]?key"
    r"|secret|token|passw(?:or)?d|pwd)"
    r"(?:[\"'\]]{0,2}\s{0,3}(?:=>|:=|[:=])|\sis:?)\s{0,3}[\"'`]?"
    r"|\bbearer\s|authorization:\s?basic\s"
    r"|[?&;](?:key|auth|sig|[\w-]{0,10}signature)=)\Z",
    re.IGNORECASE,
)
_has_name = Cues("key|secret|token|passw|pwd|bearer|auth|sig")  # each of those names holds one
_NAME_REACH = 32
_MOST_BREAKS = 3
# A password that is told in a sentence needs only letters and a digit. The first letter may be a capital.
_TOLD = re.compile(
    r"ass(?:word|wort|phrase|code)(?: (?:is|was|ist|lautet):?|:) [\"'`“]?"
    r"((?=[\w!@#$%&*-]*\d)(?=[\w!@#$%&*-]*[A-Za-z])\w[\w!@#$%&*-]{5,63}+)(?![(\[/=]|\.\w)"
)
_NO_PASSWORD = re.compile(r"(?i:\A(?:sha|md5|base\d|utf|scram|pbkdf|argon|aes|\d+-))|-[a-z]+ed\Z|_")
# What a key goes on with after a line break: letters with a digit, or with a capital among them.
_GOES_ON = re.compile(r"\s(?=[\w-]*?(?:[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]))[\w-]++(?![=(]|\.\w)", re.ASCII)
_SHORT_START = re.compile(r"(?<!\w)[\w-]{3,11}+\s\Z", re.ASCII)
_WORDS = re.compile(r"(?:(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}+|[a-zA-Z](?=[_./-]))\d{0,2}+[_./-]?){2,}+")


def find_keys(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield the issuer, start and end of each key. Finds may overlap."""
    for found in _PRIVATE_KEY.finditer(text):
        yield "private-key", *found.span()
    for found in _IN_ADDRESS.finditer(text):
        if not _STAND_IN.match(text, found.start(1)):
            yield "password", *found.span(1)
    for found in _TOLD.finditer(text):
        if not (_STAND_IN.match(f"{found[1]}@") or _NO_PASSWORD.search(found[1])):
            yield "password", *found.span(1)
    for run in _long_runs(text):
        if _PLAIN_WORD.fullmatch(text, *run):
            continue
        for found in _ISSUED.finditer(text, *run):
            yield str(found.lastgroup), *found.span()
        yield from _broken_keys(text, *run)
        for found in TOKEN.finditer(text, *run):
            start, value = found.start(), found[0].rstrip(".")
            reach = max(0, start - _NAME_REACH)
            is_named = _has_name(text[reach:start]) and _NAMED_BEFORE.search(text, reach, start)
            if is_named and _looks_random(value):
                yield "unknown", start, start + len(value)


def _broken_keys(text: str, start: int, end: int) -> Iterator[tuple[str, int, int]]:
    """Yield the keys that begin in this run, or just before it, and go on after a line break or a space."""
    yield from _joined_keys(text, start, end)
    if first := _SHORT_START.search(text, max(0, start - 12), start):
        yield from _joined_keys(text, first.start(), start - 1)


def _joined_keys(text: str, start: int, end: int) -> Iterator[tuple[str, int, int]]:
    breaks: list[int] = []
    while len(breaks) < _MOST_BREAKS and (more := _GOES_ON.match(text, end)):
        if _ISSUED.match(text, end + 1):
            break
        breaks.append(end - start)
        end = more.end()
    if breaks:
        joined = Edited(text[start:end], ((at, at + 1, "") for at in breaks))
        for found in _ISSUED.finditer(joined.text):
            first_at, last_at = joined.as_written(*found.span())
            yield str(found.lastgroup), start + first_at, start + last_at


def _long_runs(text: str) -> Iterator[tuple[int, int]]:
    """Yield the runs of twelve or more visible ASCII characters. Every key lies in one; prose has few."""
    shape = text.encode("latin-1", "replace").translate(_VISIBLE)  # a byte for each character
    return (found.span() for found in _LONG_RUN.finditer(shape))


def _looks_random(value: str) -> bool:
    """Return whether a value looks like a real key, unlike `YOUR_API_KEY` or `os.environ.get`."""
    mixed = any(map(str.isdigit, value)) or (len(value) >= 24 and value not in (value.lower(), value.upper()))
    is_path = value.startswith(("/", "./", "~/")) and value.islower()
    return mixed and not is_path and len(set(value)) > 5 and not _WORDS.fullmatch(value)
