import codecs
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collector.policy.robots import LONGEST_DELAY, MAX_BYTES
from collector.policy.rule_files import is_rsl, rule_file_state
from collector.policy.site import SiteRules
from collector.urls import canonical
from collector.urls.patterns import UrlPatterns
from collector.values import Refusal, Role, RuleFile, Tokens, Verdict

SITE = "https://example.org"
CLOSED = "User-agent: *\nDisallow: /closed\n"
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def rules(text, obeyed=("HarbourBot",), also=(), state="found"):
    data = text.encode() if isinstance(text, str) else text
    return SiteRules([RuleFile(Role.ROBOTS, f"{SITE}/robots.txt", state, data, "hash")], Tokens(obeyed, also))


def allowed(text, path, **more):
    return rules(text, **more).verdict(canonical(SITE + path)).allowed


def test_a_verdict_names_what_decided_it():
    site = rules("# hello\r\nUser-agent: *\r\nAllow: /\r\n\r\nuser-agent: harbourbot\rdisallow: /a # why\n")
    assert site.verdict(f"{SITE}/a") == Verdict(False, "HarbourBot", "HarbourBot", "Disallow: /a", 6, "hash")
    assert site.verdict(f"{SITE}/b") == Verdict(True, "HarbourBot", "HarbourBot", None, None, "hash")


@pytest.mark.parametrize(
    ("agent", "ours"),
    [
        *[(name, True) for name in ("HarbourBot", "HARBOURBOT", "HarbourBot/2.1", "GPTBot, HarbourBot")],
        *[(name, False) for name in ("Harbour", "Bot", "HarbourBot-News", "*Bot", "")],
    ],
)
def test_groups_are_chosen_by_whole_token(agent, ours):
    assert allowed(f"User-agent: {agent}\nAllow: /\n\n{CLOSED}", "/closed") is ours


@pytest.mark.parametrize(
    "text",
    [
        "User-agent: HarbourBot\nDisallow: /x\nUser-agent: b\nAllow: /\n"
        "User-agent: HarbourBot\nDisallow: /closed",
        "User-agent: HarbourBot\nCrawl-delay: 5\nUser-agent: other\nDisallow: /closed",
        "useragent *\ndissallow /closed",
        "User-agent: *\n# a comment\u2028Allow: /closed/\nDisallow: /closed",
        "\ufeff" + CLOSED,
        "User-agent: GPTBot\nAllow: /\n\ufeff" + CLOSED,
        codecs.BOM_UTF8[:2] + CLOSED.encode(),
        CLOSED.encode("utf-16"),
        b"# caf\xe9\n" + CLOSED.encode(),
        pytest.param(
            "User-agent: *\n" + "# filler filler filler\n" * 25_000 + "Disallow: /closed", id="long"
        ),
    ],
)
def test_a_ban_is_heard_however_the_file_is_written(text):
    assert not allowed(text, "/closed/")
    assert allowed(text, "/open")


@pytest.mark.parametrize(
    ("lines", "path", "expected"),
    [
        ("Disallow: /o\nAllow: /open", "/open", True),
        ("Allow: /c\nDisallow: /closed", "/closed", False),
        ("Disallow: /a\nAllow: /a", "/a", True),
        ("Disallow:", "/a", True),
        ("Disallow: /A", "/a", True),
        ("Disallow: /*.pdf$", "/a/b.pdf", False),
        ("Disallow: /*.pdf$", "/a/b.pdf?x", True),
        ("Disallow: /\nAllow: /$", "/$other", False),
        ("Disallow: /*?", "/a?", False),
        ("Allow: /a?&\nDisallow: /a*bcd", "/a?&bcd", False),
        ("Disallow: /closed", "/%63losed", False),
        ("Disallow: /closed", "/open/%2e%2e/closed", False),
        ("Disallow: /café", "/caf%c3%a9", False),
        ("Disallow: /a/b", "/a%2Fb", True),
        ("Disallow: /\nAllow: /d/index.html", "/d/", True),
        ("Disallow: /", "/robots.txt", True),
        ("Disallow: /", "/a/robots.txt", False),
    ],
)
def test_paths(lines, path, expected):
    assert allowed(f"User-agent: *\n{lines}", path) is expected


def test_a_line_cut_by_the_size_limit_grants_nothing():
    start, cut = "User-agent: *\nDisallow: /\n", "\nAllow: /p"
    assert not allowed(start + "#" * (MAX_BYTES - len(start + cut)) + cut + "ublic\n", "/private")


def test_every_token_must_allow():
    text = "User-agent: ClaudeBot\nAllow: /\n\n" + CLOSED
    verdict = rules(text, obeyed=("ClaudeBot", "HarbourBot")).verdict(f"{SITE}/closed")
    assert (verdict.allowed, verdict.token, verdict.group) == (False, "HarbourBot", "*")


def test_further_tokens_count_only_where_they_are_named():
    text = "User-agent: HarbourBot\nAllow: /\nUser-agent: *\nDisallow: /\nUser-agent: AI2Bot\nDisallow: /news"
    site = rules(text, also=("GPTBot", "AI2Bot"))
    assert site.verdict(f"{SITE}/about").allowed
    assert site.verdict(f"{SITE}/news").token == "AI2Bot"
    assert not allowed("User-agent: MJ12bot\nDisallow: /", "/", obeyed=("MJ12bot",))


def test_nothing_is_allowed_until_robots_txt_is_known():
    assert allowed("", "/", state="absent")
    assert not allowed("", "/robots.txt", state="unreachable")
    assert rules("", state="unreachable").unreachable.role is Role.ROBOTS
    assert not SiteRules([], Tokens(("HarbourBot",))).verdict(f"{SITE}/").allowed


@pytest.mark.parametrize(
    ("lines", "seconds"),
    [
        ("Crawl-delay: 2.5", 2.5),
        ("Crawl-delay: 1,5", 1.5),
        ("Crawl-delay: 5 seconds", 5),
        ("Crawl-delay: 9\nCrawl-delay: 2", 9),
        ("Crawl-delay: nan\nCrawl-delay: -4\nCrawl-delay: 500ms", 0),
        ("Crawl-delay: " + "9" * 400, LONGEST_DELAY),
        ("Crawl-delay: 1\nRequest-rate: 6/1m 0800-1700", 10),
        ("Request-rate: 1/m", 60),
        ("Request-rate: 0/5", 0),
        ("Crawl-delay: 1\n\nUser-agent: SlowBot\nCrawl-delay: 600", 1),
    ],
)
def test_delay(lines, seconds):
    assert rules(f"User-agent: *\n{lines}").delay == seconds


def test_sitemaps_are_canonical_and_distinct():
    text = "Sitemap: /a.xml\nUser-agent: x\nSitemap: HTTPS://Example.org/a.xml\nSitemap: file:///b\nSitemap:"
    assert rules(text).sitemaps == (f"{SITE}/a.xml",)


@pytest.mark.parametrize(
    ("status", "kind", "robots", "others"),
    [
        (200, None, "found", "found"),
        (404, None, "absent", "absent"),
        (401, "login", "absent", "absent"),
        (403, "ban", "absent", "absent"),
        (402, "fee", "unreachable", "absent"),
        (451, "legal", "unreachable", "absent"),
        (200, "challenge", "unreachable", "absent"),
        (403, "challenge", "unreachable", "absent"),
        (302, "login", "absent", "absent"),
        (408, None, "unreachable", "unreachable"),
        (429, None, "unreachable", "unreachable"),
        (500, None, "unreachable", "unreachable"),
        (300, None, "unreachable", "unreachable"),
    ],
)
def test_rule_file_states(status, kind, robots, others):
    refusal = Refusal(kind) if kind else None
    assert rule_file_state(Role.ROBOTS, status, refusal) == robots
    assert rule_file_state(Role.TDMREP, status, refusal) == others


paths = st.text("ab/", max_size=6).map("/a".__add__)
patterns = st.builds("/{}{}".format, st.text("ab/*", max_size=5), st.sampled_from(["", "", "$"]))
rule_lines = st.lists(
    st.builds("{}: {}".format, st.sampled_from(["Allow", "Disallow"]), patterns), max_size=40
)


@seeded
@given(rule_lines, paths)
def test_the_matcher_agrees_with_trying_every_rule_as_a_regular_expression(lines, path):
    matching = [
        (len(pattern), name == "Allow")
        for name, pattern in (line.split(": ") for line in lines)
        if re.match(pattern.replace("*", ".*"), path)
    ]
    assert allowed("\n".join(["User-agent: *", *lines]), path) == max(matching, default=(0, True))[1]


def test_among_thousands_of_wildcard_rules_the_one_that_matches_decides():
    site = rules("User-agent: *\n" + "".join(f"Disallow: /*/s{n}/*.php$\n" for n in range(3000)))
    paths = ("/a/s2999/b/s7/c.php", "/a/s2999/c.php?x", "/s12/c.php", "/a/s3000/c.php")
    assert [site.verdict(SITE + path).line for path in paths] == [3001, None, None, None]


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        (b"Content-Type: application/rsl+xml\r\n\r\n", True),
        (b"\r\n<?xml version='1.0'?><!-- terms --><rsl xmlns='x'>", True),
        (b"Transfer-Encoding: chunked\r\n\r\n1f\r\n<rsl>", True),
        (b"\r\n<html><script type='application/rsl+xml'><?xml version='1.0'?><rsl>", False),
    ],
)
def test_an_rsl_document_is_told_from_a_page_that_embeds_one(rest, expected):
    assert is_rsl(b"HTTP/1.1 200 OK\r\n" + rest) == expected


@seeded
@given(rule_lines, rule_lines, paths)
def test_order_spelling_and_other_groups_change_nothing(ours, theirs, path):
    plain = "\n".join(["User-agent: HarbourBot", "Disallow:", *ours])
    mixed = "\r\n".join(["User-agent: *", "Disallow:", *theirs, "User-agent: harbourbot", *reversed(ours)])
    assert allowed(plain, path) == allowed(mixed, path.replace("a", "%61"))


fields = st.sampled_from(
    ["User-agent", "Allow", "Disallow", "Crawl-delay", "Request-rate", "Sitemap", "License", "Content-Usage"]
)


@seeded
@given(st.lists(st.tuples(fields, st.text(max_size=12) | st.text("/*$%1.=n ", max_size=8))), st.binary())
def test_any_file_gives_a_verdict_that_cites_one_of_its_lines(lines, noise):
    data = "\n".join(["User-agent: *", *(f"{name}: {value}" for name, value in lines)]).encode() + noise
    site = rules(data)
    verdict = site.verdict(f"{SITE}/1")
    assert 0 <= site.delay <= LONGEST_DELAY
    assert verdict.allowed or b"disallow" in data.splitlines()[verdict.line - 1].lower()


@pytest.mark.parametrize(
    ("lines", "open_path", "closed_path"),
    [
        (b"Allow: /caf%E9/\nDisallow: /caf%E8/", "/caf%e9/x", "/caf%E8/x"),
        (b"Allow: /caf\xe9/\nDisallow: /caf\xe8/", "/caf%E9/x", "/caf%E8/x"),
        (b"Disallow: /\nAllow: /%B9%AB%B8%E6/", "/%B9%AB%B8%E6/", "/%C3%DC%C2%EB/"),
        (b"Disallow: /\nAllow: /\xb9\xab\xb8\xe6/", "/%B9%AB%B8%E6/", "/%C3%DC%C2%EB/"),
    ],
    ids=["Latin-1", "raw Latin-1", "GBK", "raw GBK"],
)
def test_paths_that_are_not_utf8_are_told_apart(lines, open_path, closed_path):
    text = b"User-agent: *\n" + lines
    assert allowed(text, open_path) and not allowed(text, closed_path)
    assert rules(text).verdict(SITE + open_path).rule.isprintable()
    assert UrlPatterns(open_path).matching(SITE + open_path)
    assert not UrlPatterns(open_path).matching(SITE + closed_path)
