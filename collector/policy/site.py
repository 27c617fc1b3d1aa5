"""All that a site's rule files say to one identity."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from collector.policy import rsl, rule_files
from collector.policy.declared import Policy
from collector.policy.licences import creative_commons
from collector.policy.preferences import read_tdmrep
from collector.policy.robots import RobotsFile, RobotsLine, TokenRules, parse_robots, rule_text
from collector.policy.signals import rsl_signals
from collector.urls import resolve, split
from collector.values import Role, RuleFile, Signal, Tokens, Verdict


class SiteRules:
    """The rules in one origin's files. Any may be left out, but without robots.txt nothing is allowed."""

    def __init__(self, files: Sequence[RuleFile], tokens: Tokens) -> None:
        by_role = {file.role: file for file in files}
        closing = (by_role[role] for role in rule_files.PATHS if role in by_role)
        self.unreachable = next((file for file in closing if file.state == "unreachable"), None)
        found = {role: file.data for role, file in by_role.items() if file.state == "found"}

        robots = by_role.get(Role.ROBOTS)
        self._robots_known = robots is not None and robots.state != "unreachable"
        self._robots_sha256 = robots.sha256 if robots else None
        parsed = parse_robots(found.get(Role.ROBOTS, b""))
        self._robots = _rules_by_token(parsed, tokens)
        self.delay = max(rules.delay for rules in self._robots)

        base = robots.url if robots else ""
        self.sitemaps = tuple(_urls(base, (line for line in parsed.ungrouped if line.field == "sitemap")))
        self._rsl_urls, self._site_wide = _licences(_urls(base, _licence_lines(parsed, self._robots)))
        self._rsl = [file for file in files if file.role is Role.RSL and file.url in self._rsl_urls]
        self._tdmrep = read_tdmrep(found.get(Role.TDMREP, b"[]"))
        self._ai_txt = (
            _rules_by_token(parse_robots(found[Role.AI_TXT]), tokens) if Role.AI_TXT in found else []
        )

    def verdict(self, url: str) -> Verdict:
        """Return what robots.txt says of a URL: to the first token that it denies, else the one presented."""
        if not self._robots_known or (url.endswith("/robots.txt") and split(url).target == "/robots.txt"):
            return Verdict(self._robots_known, self._robots[0].token, robots_sha256=self._robots_sha256)
        verdicts = [self._verdict(rules, url) for rules in self._robots]
        return next((verdict for verdict in verdicts if not verdict.allowed), verdicts[0])

    def _verdict(self, rules: TokenRules, url: str) -> Verdict:
        rule = rules.deciding_rule(url)
        text, line = (rule_text(rule), rule.number) if rule else (None, None)
        allowed = rule is None or rule.field == "allow"
        return Verdict(allowed, rules.token, rules.group, text, line, self._robots_sha256)

    def wanted_files(self, policy: Policy, origin: str) -> list[tuple[Role, str]]:
        """Return the files besides robots.txt that could restrict this policy, whether read yet or not."""
        wanted = []
        if "tdm-reservation" not in policy.waive:
            wanted.append((Role.TDMREP, rule_files.url_of(Role.TDMREP, origin)))
        if policy.purpose == "ai-train" and "ai.txt" not in policy.waive:
            wanted.append((Role.AI_TXT, rule_files.url_of(Role.AI_TXT, origin)))
        if "rsl" not in policy.waive:
            wanted += [(Role.RSL, url) for url in self._rsl_urls]
        return wanted

    def signals(self, url: str) -> tuple[Signal, ...]:
        """Return the signals that the rule files give for a page, before it is asked for."""
        signals = [signal for rules in self._robots for signal in rules.signals(url)]
        signals += [signal for entry in self._tdmrep.best(url) for signal in entry]
        for rules in self._ai_txt:
            if (rule := _ai_txt_rule(rules, url)) and rule.field == "disallow":
                signals.append(Signal("ai.txt", rule_text(rule), f"ai.txt line {rule.number}"))
        signals += [signal for file in self._rsl for signal in rsl_signals(file, url)]
        return tuple(dict.fromkeys([*signals, *self._site_wide]))


def states_rules(file: RuleFile) -> bool:
    """Tell whether a TDMRep file or an ai.txt is one, and not a page that the site gives for every path."""
    return bool(read_tdmrep(file.data) if file.role is Role.TDMREP else parse_robots(file.data).groups)


def _rules_by_token(file: RobotsFile, tokens: Tokens) -> list[TokenRules]:
    obeyed = [TokenRules(file, token, fall_back=True) for token in tokens.obeyed]
    # Sites list many crawlers over one set of rules, which is then read once for all of them.
    named: dict[tuple[int, ...], str] = {}
    for token in tokens.also:
        if groups := file.groups_for(token, fall_back=False)[1]:
            named.setdefault(tuple(map(id, groups)), token)
    return obeyed + [TokenRules(file, token, fall_back=False) for token in named.values()]


def _ai_txt_rule(rules: TokenRules, url: str) -> RobotsLine | None:
    """Return the line of ai.txt that decides a URL.

    ai.txt speaks of file types, so a path without an extension is also tried as an HTML file.
    """
    address = url.partition("#")[0].partition("?")[0]
    typed = address if "." in address.rpartition("/")[2] else f"{address}.html"
    matches = filter(None, (rules.deciding_rule(url), rules.deciding_rule(typed)))
    return max(matches, key=lambda rule: len(rule.value), default=None)


def _licence_lines(file: RobotsFile, tokens: list[TokenRules]) -> list[RobotsLine]:
    """Return the License lines that apply to these tokens.

    A token's own lines replace the general ones, which sites put first, last or under `*`.
    """
    general = list(file.ungrouped)
    for group in file.groups:
        last_rule = group.rules[-1].number if group.rules else 0
        trails = group is file.groups[-1]
        general += [
            line for line, agents in group.others if "*" in agents or (trails and line.number > last_rule)
        ]
    lines = {line for rules in tokens for line in (rules.group != "*" and rules.licence_lines) or general}
    return sorted(line for line in lines if line.field == "license")


def _licences(named: dict[str, int]) -> tuple[list[str], list[Signal]]:
    """Return the RSL documents to read, and the signals that License lines give by their URL alone."""
    documents: list[str] = []
    signals = []
    for url, number in named.items():
        if licence := creative_commons(url):
            signals.append(Signal("licence", licence, f"robots.txt line {number}"))
        else:
            documents.append(url)
    if len(documents) > rsl.MAX_DOCUMENTS:
        signals.append(rsl.unlicensed(f"robots.txt names more than {rsl.MAX_DOCUMENTS} RSL documents"))
    return documents[: rsl.MAX_DOCUMENTS], signals


def _urls(base: str, lines: Iterable[RobotsLine]) -> dict[str, int]:
    """Return each distinct URL in these lines, with the number of a line that names it."""
    return {
        url: line.number
        for line in lines
        if line.value.lower().startswith(("/", "http://", "https://")) and (url := resolve(base, line.value))
    }
