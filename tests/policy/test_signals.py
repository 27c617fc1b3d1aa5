import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collector.policy.declared import Policy
from collector.policy.licences import creative_commons
from collector.policy.signals import linked_rsl, response_signals, rsl_signals
from collector.policy.site import SiteRules
from collector.policy.use import judge_use
from collector.values import Head, Markup, RelatedLink, Role, RuleFile, Signal, Tokens

SITE = "https://example.org"
PAGE = f"{SITE}/news/story"
TOKENS = Tokens(("HarbourBot",), ("GPTBot",))
EVERY = {"research", "search", "ai-input", "ai-train"}
AI = {"ai-input", "ai-train"}


def barred(signals):
    return {purpose for purpose in EVERY if judge_use(Policy(purpose=purpose), signals).restrictions}


def heard(*headers, **markup):
    lines = tuple((name.lower(), value) for name, _, value in (line.partition(": ") for line in headers))
    return response_signals(PAGE, Head(200, lines), Markup(**markup), TOKENS)


def found(role, text, path="/file"):
    return RuleFile(role, SITE + path, "found", text.encode())


def site(robots, *more):
    return SiteRules([found(Role.ROBOTS, robots, "/robots.txt"), *more], TOKENS)


def rsl(licence, content='url="/"'):
    terms = f"<content {content}><license>{licence}</license></content>"
    return f'<rsl xmlns="https://rslstandard.org/rsl">{terms}</rsl>'


@pytest.mark.parametrize(
    ("header", "purposes"),
    [
        ("X-Robots-Tag: index, NoAI", AI),
        ("X-Robots-Tag: noimageai", set()),
        ("X-Robots-Tag: nosnippet", {"ai-input"}),
        ("X-Robots-Tag: max-snippet: 0, noindex", {"ai-input", "search"}),
        ("X-Robots-Tag: otherbot: max-snippet:0", set()),
        ("X-Robots-Tag: max-snippet:-1, max-snippet:050", set()),
        ("X-Archive-Orig-X-Robots-Tag: noai", AI),
        ("X-Archive-TDM-Reservation: 1", EVERY),
        ("X-Robots-Tag: otherbot: noindex, noai", set()),
        ("X-Robots-Tag: otherbot: noindex, harbourbot: noai", AI),
        ("X-Robots-Tag: GPTBot: noai", AI),
        ("X-Robots-Tag: none", {"search"}),
        ("X-Robots-Tag: max-image-preview:none, noai", AI),
        ("X-Robots-Tag: unavailable_after: Friday, 25-Jun-27 15:00:00 GMT, noai", AI),
        ("X-Robots-Tag: unavailable_after: 2027-06-25T15:00:00Z, noai", AI),
        ("Content-Signal: search=yes, AI-Train = no", {"ai-train"}),
        ("Content-Signal: ai-input=no,search=no", {"ai-input", "search"}),
        ("Content-Signal: use=reference", set()),
        ("Content-Signal: use=immediate", EVERY),
        ("Content-Usage: train-ai=n;until=2030, search=y", {"ai-train"}),
        ("Content-Usage: ai-use=n", {"ai-input"}),
        ("Content-Usage: train-ai=n, train-ai=y", set()),
        ('Content-Usage: train-ai="n", search', set()),
        ("Content-Usage: train-ai=n,", set()),
        ("Content-Usage: genai=n", AI),
        ("Content-Usage: bots=n", EVERY),
        ("TDM-Reservation: 1", EVERY),
        ("TDM-Reservation: 0", set()),
    ],
)
def test_headers(header, purposes):
    assert barred(heard(header)) == purposes


def test_an_opt_out_for_pictures_is_recorded():
    assert [signal.name for signal in heard("X-Robots-Tag: noimageai")] == ["noimageai"]


def test_a_licence_link_counts_under_an_archives_prefix():
    link = ("x-archive-orig-link", '</terms.xml>; rel="license"; type="application/rsl+xml"')
    assert linked_rsl(PAGE, Head(200, (link,)), Markup()) == (f"{SITE}/terms.xml",)


def test_the_licence_that_rsl_names_for_attribution_is_the_pages_licence():
    standard = "<standard>https://creativecommons.org/licenses/by-nc/4.0/</standard>"
    signals = heard(inline_rsl=(rsl(f'<payment type="attribution">{standard}</payment>'),))
    assert judge_use(Policy(purpose="ai-train"), signals).licences == ("CC-BY-NC-4.0",)


def test_a_crawlers_name_ends_with_its_header_line():
    signals = heard("X-Robots-Tag: otherbot: noindex", "X-Robots-Tag: noai")
    assert signals == (Signal("noai", "noai", "header X-Robots-Tag"),)


@pytest.mark.parametrize(
    ("meta", "purposes"),
    [
        (("robots", "noai noimageai"), AI),
        (("harbourbot", "noindex"), {"search"}),
        (("otherbot", "noai"), set()),
        (("description", "What noai means"), set()),
        (("tdm-reservation", " 1 "), EVERY),
    ],
)
def test_meta_tags(meta, purposes):
    assert barred(heard(metas=(meta,))) == purposes


def test_any_no_wins_over_any_yes():
    assert barred(heard("TDM-Reservation: 1", metas=(("tdm-reservation", "0"),))) == EVERY
    before = site("User-agent: *\nContent-Signal: ai-train=no").signals(PAGE)
    assert barred([*before, *heard("Content-Signal: ai-train=yes")]) == {"ai-train"}


def test_other_uses_than_the_purpose():
    permission = judge_use(Policy(), heard("X-Robots-Tag: noai, noarchive, nofollow"))
    assert not permission.restrictions
    assert [signal.name for signal in permission.against_model] == ["noai"]
    assert (permission.keep_body, permission.pass_on, permission.follow_links) == (True, False, False)
    assert not judge_use(Policy(), heard("Content-Signal: use=immediate")).keep_body
    assert not judge_use(Policy(), heard("Content-Signal: ai-train=no")).against_model


def test_a_waiver_lifts_one_signal_and_is_reported_only_where_it_mattered():
    policy = Policy(waive={"paywall": "the publisher agreed", "noindex": "not a search engine"})
    permission = judge_use(policy, heard("X-Robots-Tag: noindex", "TDM-Reservation: 1", paywalled=True))
    assert [signal.name for signal in permission.waived] == ["paywall"]
    assert [signal.name for signal in permission.restrictions] == ["tdm-reservation"]


def test_preferences_in_robots_txt_go_by_group_and_longest_path():
    rules = site(
        "# ai-input=no is explained here\nUser-agent: *\nContent-Usage: train-ai=n, search=n\n"
        "Content-Usage: /news/ train-ai=y\nAllow: /\nUser-agent: Other\nContent-Signal: ai-input=no"
    )
    assert barred(rules.signals(f"{SITE}/")) == {"ai-train", "search"}
    assert barred(rules.signals(PAGE)) == {"search"}
    assert Signal("train-ai", "y", "robots.txt line 4") in rules.signals(PAGE)
    assert barred(site("Content-Signal: ai-train=no\nUser-agent: *\nAllow: /").signals(PAGE)) == {"ai-train"}


def test_the_first_tdmrep_entry_decides():
    entries = [
        "junk",
        {"location": "/news/*.html$", "tdm-reservation": 0},
        {"location": "/news/", "tdm-reservation": "1", "tdm-policy": f"{SITE}/terms"},
        {"location": "/news/story", "tdm-reservation": 0},
    ]
    rules = site("", found(Role.TDMREP, "\ufeff" + json.dumps(entries)))
    assert barred(rules.signals(PAGE)) == EVERY
    assert Signal("tdm-policy", f"{SITE}/terms", "tdmrep.json entry 3") in rules.signals(PAGE)
    assert not barred(rules.signals(f"{PAGE}.html"))
    assert not rules.signals(f"{SITE}/")


@pytest.mark.parametrize("text", ["<html>Welcome</html>", "", "7", pytest.param("[" * 100_000, id="deep")])
def test_a_page_in_place_of_a_well_known_file_says_nothing(text):
    assert not site("", found(Role.TDMREP, text), found(Role.AI_TXT, text)).signals(PAGE)


@pytest.mark.parametrize(
    ("lines", "purposes"),
    [
        ("Disallow: /", {"ai-train"}),
        ("Disallow: *.html\nAllow: /", {"ai-train"}),
        ("Allow: *.html\nDisallow: /", set()),
        ("Disallow: *.jpg", set()),
    ],
)
def test_ai_txt(lines, purposes):
    assert barred(site("", found(Role.AI_TXT, f"User-Agent: *\n{lines}")).signals(PAGE)) == purposes


def test_only_files_that_bear_on_the_policy_are_wanted():
    rules = site("License: /rsl.xml\nLicense: https://creativecommons.org/licenses/by/4.0/")
    both = [(Role.TDMREP, f"{SITE}/.well-known/tdmrep.json"), (Role.RSL, f"{SITE}/rsl.xml")]
    assert rules.wanted_files(Policy(), SITE) == both
    assert (Role.AI_TXT, f"{SITE}/ai.txt") in rules.wanted_files(Policy(purpose="ai-train"), SITE)
    assert not rules.wanted_files(Policy(waive={"rsl": "licensed", "tdm-reservation": "licensed"}), SITE)


@pytest.mark.parametrize(
    ("robots", "path"),
    [
        ("License: /all.xml\nUser-agent: HarbourBot\nAllow: /\nLicense: /ours.xml", "/ours.xml"),
        ("License: /all.xml\nUser-agent: Other\nLicense: /theirs.xml\nAllow: /", "/all.xml"),
        ("User-agent: *\nAllow: /\nUser-agent: Other\nDisallow: /\nLicense: /last.xml", "/last.xml"),
    ],
)
def test_which_licence_lines_are_ours(robots, path):
    rules = SiteRules([found(Role.ROBOTS, robots, "/robots.txt")], Tokens(("HarbourBot",)))
    assert [url for role, url in rules.wanted_files(Policy(), SITE) if role is Role.RSL] == [SITE + path]


@pytest.mark.parametrize(
    ("document", "purposes"),
    [
        (rsl(""), set()),
        (rsl('<prohibits type="usage">ai-train</prohibits>'), {"ai-train"}),
        (rsl('<permits type="usage">all</permits><prohibits type="usage">ai-all</prohibits>'), AI),
        (rsl('<permits type="usage">search, ai-input</permits>'), {"research", "ai-train"}),
        (rsl('<payment type="attribution"/>'), set()),
        (rsl('<payment type="crawl"><amount currency="USD">0.01</amount></payment>'), EVERY),
        (rsl('<payment type="training"/>'), {"ai-train"}),
        (rsl('</license><license><permits>ai-train</permits><payment type="purchase"/>'), {"ai-train"}),
        (rsl('<permits type="user">education</permits>'), EVERY),
        (rsl("", 'url="/" server="https://example.org/tokens"'), EVERY),
        (rsl("<prohibits>all</prohibits>", 'url="/shop/"'), set()),
        (rsl("<prohibits>all</prohibits>", f'url="{SITE}/news/"'), EVERY),
        (rsl("<prohibits>all</prohibits>", 'url=""'), EVERY),
        (rsl('<prohibits>all</prohibits></license></content><content url="/news/"><license>'), set()),
        ("<html>Not found</html>", EVERY),
        ("<rsl", EVERY),
        ('<!DOCTYPE rsl [<!ENTITY e "all">]>' + rsl("<prohibits>&e;</prohibits>"), EVERY),
    ],
)
def test_rsl_terms(document, purposes):
    assert barred(site("License: /file", found(Role.RSL, document)).signals(PAGE)) == purposes
    assert barred(heard(inline_rsl=(document,))) == purposes


@pytest.mark.parametrize("state", ["absent", "unreachable"])
def test_a_missing_rsl_document_means_unlicensed(state):
    file = RuleFile(Role.RSL, f"{SITE}/file", state)
    assert barred(rsl_signals(file, PAGE)) == EVERY
    assert site("License: /file", file).unreachable is None


def test_rsl_links_are_bounded_and_the_unread_ones_still_count():
    header = '</a.css>; rel=preload, </t,1.xml>; title="a <b>"; rel="license"; type="application/rsl+xml"'
    assert linked_rsl(PAGE, Head(200, (("link", header),)), Markup()) == (f"{SITE}/t,1.xml",)
    many = tuple(RelatedLink(f"{SITE}/{n}", "application/rsl+xml") for n in range(50))
    assert len(linked_rsl(PAGE, Head(200), Markup(licences=many))) == 4
    assert barred(heard(licences=many)) == EVERY
    assert barred(site("".join(f"License: /{n}\n" for n in range(50))).signals(PAGE)) == EVERY


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://creativecommons.org/licenses/by-nc-sa/4.0/?ref=chooser-v1", "CC-BY-NC-SA-4.0"),
        ("http://creativecommons.org/licenses/by/3.0/de/legalcode", "CC-BY-3.0-DE"),
        ("//www.creativecommons.org/licenses/by/4.0/deed.es", "CC-BY-4.0"),
        ("https://creativecommons.org/publicdomain/zero/1.0/", "CC0-1.0"),
        ("https://notcreativecommons.org/licenses/by/4.0/", None),
    ],
)
def test_creative_commons(url, name):
    assert creative_commons(url) == name


def test_a_licence_cancels_no_refusal():
    link = "Link: <https://creativecommons.org/licenses/by/4.0/>; rel=license"
    permission = judge_use(Policy(), heard(link, "TDM-Reservation: 1"))
    assert permission.licences == ("CC-BY-4.0",)
    assert permission.restrictions


names = st.sampled_from(["X-Robots-Tag", "Content-Usage", "Content-Signal", "Link", "TDM-Reservation"])
values = st.text(max_size=20) | st.text('ain-tr=,;:"<>()%@? 1', max_size=20)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.builds("{}: {}".format, names, values), max_size=4))
def test_no_other_header_hides_an_opt_out(others):
    assert barred(heard(*others, "X-Robots-Tag: noai")) >= AI
