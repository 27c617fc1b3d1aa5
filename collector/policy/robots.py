"""robots.txt: its lines, sorted into groups and keeping their numbers, and what it asks of one token."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote

from w3lib.encoding import read_bom

from collector.policy.crawlers import is_product_token
from collector.policy.patterns import PatternTable, specificity
from collector.policy.preferences import PREFERENCE_READERS
from collector.values import Signal

MAX_BYTES = 1024 * 1024  # twice what RFC 9309 asks for

_SPELLINGS = {
    "user-agent": r"user[-_ ]?agent",
    "allow": r"allow",
    "disallow": r"diss?all?ow|diasllow|disallaw",
    "sitemap": r"site-?maps?",
    "crawl-delay": r"crawl[-_ ]?delay",
    "request-rate": r"request[-_ ]?rate",
    "content-signal": r"content[-_ ]?signals?",
    "content-usage": r"content[-_ ]?usage",
    "license": r"licen[sc]e",
}
_FIELDS = tuple(_SPELLINGS)
_FIELD = re.compile(f"(?:{'|'.join(f'({s})' for s in _SPELLINGS.values())})(?:\\s*:|[ \t])", re.IGNORECASE)
_NEWLINE = re.compile("\r\n|\r|\n")
_NOT_UTF8 = re.compile("[\udc80-\udcff]+")  # as the handler "surrogateescape" keeps such bytes
_STRICT_TOKEN = re.compile(r"[a-z_-]+|\*(?!\S)")
_LOOSE_TOKEN = re.compile(r"[a-z0-9_.-]+")

LONGEST_DELAY = 365 * 86_400.0  # keeps date arithmetic finite

_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_NUMBER = r"(\d+(?:[.,]\d*)?|\.\d+)"
_DELAY = re.compile(rf"\+?(?>{_NUMBER}\s*)(?!ms|milli)([smhd]?)", re.ASCII)
_RATE = re.compile(rf"{_NUMBER}\s*/\s*{_NUMBER}?\s*([smhd]?)", re.ASCII)
_PATH_THEN_STATEMENT = re.compile(r"(/\S*)?\s*(.*)", re.DOTALL)


class RobotsLine(NamedTuple):
    """One line of a robots.txt that has a field which we know."""

    number: int
    field: str
    value: str  # with its bytes that are not UTF-8 escaped, as they would be in a URL
    shown: str  # the value as a verdict quotes it


@dataclass(slots=True)
class Group:
    """The lines that follow one run of User-agent lines."""

    agents: set[str] = field(default_factory=set)  # lower case
    rules: list[RobotsLine] = field(default_factory=list)  # Allow and Disallow
    # Every other line, with the agents named directly above it: the ones that its author meant.
    others: list[tuple[RobotsLine, set[str]]] = field(default_factory=list)


@dataclass(slots=True)
class RobotsFile:
    """A parsed robots.txt."""

    groups: list[Group] = field(default_factory=list)
    ungrouped: list[RobotsLine] = field(default_factory=list)  # above the first group, and every Sitemap

    def groups_for(self, token: str, *, fall_back: bool) -> tuple[str | None, list[Group]]:
        """Return the name under which the file addresses a token, and all groups of that name.

        With `fall_back`, a token that the file does not name gets the groups of `*`.
        """
        names = [token] if is_product_token(token) or not fall_back else []
        for name in [*names, "*"] if fall_back else names:
            if named := [group for group in self.groups if name.lower() in group.agents]:
                return name, named
        return None, []


def parse_robots(data: bytes) -> RobotsFile:
    """Sort the lines of a robots.txt into groups. Lines that cannot be read are left out."""
    file = RobotsFile()
    latest_agents: set[str] = set()
    previous = ""
    for line in _lines(data):
        if line.field == "user-agent":
            # Only a rule ends a run of User-agent lines (RFC 9309, section 2.2.4).
            if not file.groups or file.groups[-1].rules:
                file.groups.append(Group())
            if previous != "user-agent":
                latest_agents = set()
            names = _agent_names(line.value)
            latest_agents |= names
            file.groups[-1].agents |= names
        elif line.field == "sitemap" or not file.groups:
            file.ungrouped.append(line)
            continue
        elif line.field in ("allow", "disallow"):
            file.groups[-1].rules.append(line)
        else:
            file.groups[-1].others.append((line, latest_agents))
        previous = line.field
    return file


def _agent_names(value: str) -> set[str]:
    """Return the tokens that a User-agent line names.

    `Name/1.0` names `Name`. A token has no digits by the RFC, yet those of crawlers such as AI2Bot do.
    """
    parts = (part.strip() for part in value.lower().split(","))
    return {
        found[0] for part in parts for token in (_STRICT_TOKEN, _LOOSE_TOKEN) if (found := token.match(part))
    }


def _lines(data: bytes) -> Iterator[RobotsLine]:
    encoding, _ = read_bom(data)
    kept = data[:MAX_BYTES]
    if encoding is None:
        kept = kept.removeprefix(codecs.BOM_UTF8[:2]).removeprefix(codecs.BOM_UTF8[:1])  # a damaged BOM
    is_utf8 = encoding in (None, "utf-8")
    text_of_file = kept.decode(encoding or "utf-8", "surrogateescape" if is_utf8 else "replace")
    lines = _NEWLINE.split(text_of_file)
    if len(data) > MAX_BYTES:
        lines.pop()  # a shortened Allow would grant more than the site did
    for number, raw in enumerate(lines, 1):
        text = raw.partition("#")[0].strip()
        if text.startswith("\ufeff") and (number == 1 or text[1:5].lower() == "user"):
            text = text[1:].lstrip()  # a CDN may put its own groups in front of the site's file
        if (found := _FIELD.match(text)) and found.lastindex:
            written = text[found.end() :].strip()
            value = _NOT_UTF8.sub(lambda run: quote(run[0], errors="surrogateescape"), written)
            shown = written.encode(errors="surrogateescape").decode(errors="replace")
            yield RobotsLine(number, _FIELDS[found.lastindex - 1], value, shown)


class TokenRules:
    """What a robots.txt asks of one token: rules, a delay, licences and use signals."""

    def __init__(self, file: RobotsFile, token: str, *, fall_back: bool) -> None:
        self.token = token
        self.group, groups = file.groups_for(token, fall_back=fall_back)
        self._rules = PatternTable(_ranked_rules(rule for group in groups for rule in group.rules))

        # Rules above the first group mean nothing, but other lines there are meant for everyone.
        others = [pair for group in groups for pair in group.others]
        name = (self.group or "").lower()
        meant = [line for line, agents in others if name in agents]
        self.delay = max(map(_seconds_between_requests, [*file.ungrouped, *meant]), default=0.0)
        self.licence_lines = [line for line in meant if line.field == "license"]
        self._preferences = _preference_tables([*file.ungrouped, *(line for line, _ in others)])

    def deciding_rule(self, url: str) -> RobotsLine | None:
        """Return the Allow or Disallow line that decides a URL, or None if none matches."""
        matches = self._rules.best(url)
        return min(matches) if matches else None

    def signals(self, url: str) -> list[Signal]:
        return [signal for table in self._preferences for signal in table.best(url)]


def rule_text(rule: RobotsLine) -> str:
    return f"{rule.field.capitalize()}: {rule.shown}"


def _ranked_rules(rules: Iterable[RobotsLine]) -> Iterator[tuple[str, int, RobotsLine]]:
    """Yield each rule's patterns with their rank. The longest wins, and Allow wins a tie."""
    for rule in rules:
        allows = rule.field == "allow"
        patterns = [rule.value] if rule.value else []
        folder, _, name = rule.value.rpartition("/")
        if allows and name in ("index.html", "index.htm"):
            patterns.append(f"{folder}/$")  # the same page, as search engines read it
        for pattern in patterns:
            yield pattern, 2 * specificity(pattern) + allows, rule


def _preference_tables(lines: Iterable[RobotsLine]) -> list[PatternTable[Signal]]:
    """Return a table for each signal, so that a narrower line that is silent on one does not lift it."""
    entries: dict[str, list[tuple[str, int, Signal]]] = {}
    for line in lines:
        if (read := PREFERENCE_READERS.get(line.field)) and (found := _PATH_THEN_STATEMENT.match(line.value)):
            path = found[1] or "/"
            for signal in read(found[2], f"robots.txt line {line.number}"):
                entries.setdefault(signal.name, []).append((path, specificity(path), signal))
    return [PatternTable(same_label) for same_label in entries.values()]


def _seconds_between_requests(line: RobotsLine) -> float:
    seconds = 0.0
    if line.field == "crawl-delay" and (found := _DELAY.match(line.value.lower())):
        seconds = _number(found[1]) * _UNIT_SECONDS[found[2]]
    elif line.field == "request-rate" and (found := _RATE.match(line.value.lower())) and _number(found[1]):
        seconds = _number(found[2] or "1") * _UNIT_SECONDS[found[3]] / _number(found[1])
    return min(seconds, LONGEST_DELAY)


def _number(text: str) -> float:
    return min(float(text.replace(",", ".")), LONGEST_DELAY)
