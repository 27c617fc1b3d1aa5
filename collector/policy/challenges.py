"""Recognising a bot challenge, whatever its status.

Vendors' scripts and CAPTCHA widgets also sit on ordinary pages, and articles quote their markers.
So a marker counts only in a script or an attribute, and most only on a page with nothing to read.
A wall of no known make is told by its shape: next to no text, and a demand or a script that sets a test.
"""

from __future__ import annotations

import re
from copy import deepcopy

from ahocorasick_rs import BytesAhoCorasick, MatchKind
from lxml import etree

from collector.errors import UnreadablePage
from collector.html_tree import html_root
from collector.values import Head, Refusal

_WALL_TEXT = 1500  # characters; a challenge page says little

_HEADERS = {
    "cf-mitigated": ("challenge",),
    "x-amzn-waf-action": ("challenge", "captcha"),
    "x-vercel-mitigated": ("challenge",),
    "x-dd-b": ("1", "2"),
    "sg-captcha": ("challenge",),
}
_RUNS = "//script[not(contains(@type, 'json'))]"
# The bytes to look for first, and where in the page they must then stand.
_MARKERS = {
    b"_cf_chl_opt": f"{_RUNS}[contains(., '_cf_chl_opt')]",  # Cloudflare
    b"anubis_challenge": "//script[@id='anubis_challenge']",
    b"captcha-delivery.com": "(//script|//iframe)[contains(@src, 'captcha-delivery.com/')]",  # DataDome
    b"px-captcha": f"//*[@id='px-captcha']|{_RUNS}[contains(., 'captcha.px-cdn.net')]",  # HUMAN
    b"window.gokuProps": f"{_RUNS}[contains(., 'window.gokuProps')]",  # AWS WAF
    b"_Incapsula_Resource": "//iframe[contains(@src, '_Incapsula_Resource')]",  # Imperva
    b"sec-if-cpt-container": "//*[@id='sec-if-cpt-container']",  # Akamai
    b"sucuri_cloudproxy_js": f"{_RUNS}[contains(., 'sucuri_cloudproxy_js')]",
    b"/errors/validateCaptcha": "//form[contains(@action, '/errors/validateCaptcha')]",  # Amazon
}
_ANY_MARKER = BytesAhoCorasick(list(_MARKERS), MatchKind.LeftmostFirst)  # the kind that can use SIMD
_CLOUDFLARE_START = re.compile(r"\s*+(?:\(function\s*\(\)\s*\{\s*)?(?:window\.|var )?_cf_chl_opt\s*=")
_TITLE = re.compile(rb"<title[^<>]*>\s*+([^<]{0,120})", re.IGNORECASE)
_WALL_TITLE = re.compile(
    rb"just a moment|one moment|attention required|checking your browser|client challenge|ddos-guard"
    rb"|pardon our interruption|vercel security checkpoint|(human|bot) verification|security check"
    rb"|making sure you|are you a (robot|human)|verify(ing)? (that )?you are (a )?human|robot check|captcha",
    re.IGNORECASE,
)
_WALL_WORDS = re.compile(
    r"enable (javascript and )?cookies|checking (your browser|if the site)"
    r"|(you are|you.re) (not )?(a )?(human|(ro)?bot)"
    r"|verifying your browser|request is being verified|complete the security check|you were a bot"
    r"|javascript is disabled in your browser",
    re.IGNORECASE,
)

_BARE_TEXT, _NOTICE_TEXT = 700, 200  # characters
_BARE_LINKS = 8  # and paragraphs
_OPENS_AS_MARKUP = re.compile(rb"[\s\xef\xbb\xbf]*<")
_MOUNT = re.compile(r"_*(?:root|app|next|nuxt|gatsby|svelte)|[\w-]*-(?:app|root)", re.IGNORECASE)
_ORDINARY_FORM = re.compile(
    r"contact|kontakt|comment|regist|subscri|newsletter|sign|log ?in|search", re.IGNORECASE
)
_REFERENCE = r"(?:support|incident|reference|request|ray|event|block) ?(?:id|number|code|#)"
_DEMANDS_PROOF = re.compile(
    r"(?:verif\w+|confirm\w*|prove|check\w*|sure|show us) (?:that |if |whether )?you(?: are|.re) "
    r"(?:a |an )?(?:human|real|not (?:a |an )?(?:(?:ro)?bot|automated))|are you (?:a )?(?:human|(?:ro)?bot)\?"
    r"|(?:checking|verifying|validating) (?:your (?:browser|connection|device|request)|the security of)"
    r"|we (?:check|verify) your (?:browser|connection|device)"
    r"|(?:browser|request) is being (?:checked|verified)"
    r"|(?:unusual|suspicious|automated) (?:traffic|activity|requests|access) from your"
    r"|press (?:and|&) hold .{0,40}(?:confirm|continue|human)"
    r"|(?:complete|solve|pass) (?:the|this|a) (?:security check|captcha|(?:challenge|puzzle) (?:below|to))"
    rf"|(?:access (?:is |was )?denied|(?:was|been) (?:rejected|blocked)).{{0,300}}{_REFERENCE}"
    r"|sie (?:ein mensch|kein (?:ro)?bot(?:er)?) sind|vous (?:êtes (?:un )?humain|n.êtes pas un robot)"
    r"|(?:eres|es) (?:un )?humano\W*$|no (?:eres|es) un robot|non sei un robot|não é um robô|вы не робот"
    r"|проверка (?:вашего )?браузера|人机验证|请完成安全验证|ロボットではないこと|로봇이 아님",
    re.IGNORECASE,
)
# A notice of a security incident says this too, so it counts only on a page that offers some way through.
_REPORTS_SUSPICION = re.compile(
    r"(?:unusual|suspicious|automated) (?:traffic|activity|requests|access) (?:from|was|has been|detected)"
    r"|detected (?:unusual|suspicious|automated) ",
    re.IGNORECASE,
)
_FORM_OR_REFRESH = "//form|//meta[translate(@http-equiv, 'REFSH', 'refsh') = 'refresh']"
_DEMANDS_SIGN_IN = re.compile(
    r"(?:(?:log|sign)(?:ged|ed)?[ -]?in|subscribe) to "
    r"(?:(?:view|read|access|see) (?:this|the full) |(?:continue|keep) reading)",
    re.IGNORECASE,
)
_BESIDE_SCRIPTS = re.compile(rf"{_REFERENCE}|\bcookies\b", re.IGNORECASE)
_TO_GET_IN = re.compile(r"to (?:continue|proceed|view|access)", re.IGNORECASE)
_SETS_COOKIE = re.compile(r"document\.cookie\s*=(?!=)")
_ASKS_AGAIN = re.compile(r"location\.reload\(|location(?:\.href\s*=|\s*=|\.replace\()\s*(?:\w+\.)?location\b")
_AWAITS_CLICK = re.compile(r"click", re.IGNORECASE)


def is_challenge(head: Head, body: bytes) -> bool:
    """Tell whether a response is the bot challenge of a vendor that we know."""
    if any(name in _HEADERS and value.strip().lower() in _HEADERS[name] for name, value in head.headers):
        return True
    if "html" not in (head.get("content-type") or "html").lower():
        return False
    has_marker = _ANY_MARKER.find_matches_as_indexes(body)
    places = [place for marker, place in _MARKERS.items() if marker in body] if has_marker else []
    title = _TITLE.search(body)
    wall_title = bool(title and _WALL_TITLE.match(title[1]))
    if not places and not wall_title:
        return False
    try:
        root = html_root(body)
    except UnreadablePage:
        return False  # it yields no record either way
    if any(_starts_challenge(script) for script in root.iter("script")):
        return True
    marked = any(root.xpath(f"boolean({place})") for place in places)
    if marked and (wall_title or head.status >= 400):
        return True
    text = _readable_text(root)
    return len(text) < _WALL_TEXT and (marked or (wall_title and _WALL_WORDS.search(text) is not None))


def wall_by_shape(head: Head, body: bytes) -> Refusal | None:
    """Return the refusal that a nearly empty page looks like, if any. This is a guess.

    An application's empty shell asks for JavaScript too, but has a place to build in and sets no test.
    """
    root = _bare_page(head, body)
    if root is None:
        return None
    title = " ".join((root.findtext(".//title") or "").split())
    scripts = [each for each in root.iter("script") if "json" not in each.get("type", "")]
    code, is_shell = "\n".join(each.text or "" for each in scripts), any(map(_is_mount, root.iter("*")))
    has_other_form = _ORDINARY_FORM.search(title) or root.xpath("//textarea|//input[@type='email']")
    aside = ["pre", "code", "blockquote"]
    if is_shell:
        aside.append("noscript")
    if has_other_form:
        aside.append("form")
    if len(_readable_text(deepcopy(root))) > _BARE_TEXT:
        return None
    etree.strip_elements(root, *aside, with_tail=False)
    text = _readable_text(root)
    words = f"{title}. {text}"
    has_way_through = scripts or head.get("refresh") or root.xpath(_FORM_OR_REFRESH)
    if _DEMANDS_PROOF.search(words) or (has_way_through and _REPORTS_SUSPICION.search(words)):
        return Refusal("challenge", by_shape=True)
    if _DEMANDS_SIGN_IN.search(text):
        return Refusal("login", by_shape=True)
    sets_cookie = _SETS_COOKIE.search(code) and not _AWAITS_CLICK.search(code)
    is_test = bool(sets_cookie and _ASKS_AGAIN.search(code) and len(text) < _NOTICE_TEXT)
    if "javascript" in text.lower():
        is_test |= bool(
            sets_cookie or _BESIDE_SCRIPTS.search(text) or (not title and _TO_GET_IN.search(text))
        )
    return Refusal("challenge", by_shape=True) if scripts and is_test and not is_shell else None


def _bare_page(head: Head, body: bytes) -> etree._Element | None:
    """Return the tree of an HTML page that may have next to nothing to read. Most need no parsing."""
    if "html" not in (head.get("content-type") or "html").lower() or not _OPENS_AS_MARKUP.match(body):
        return None
    if _has_many(body, b"<a ") or _has_many(body, b"</p>") or b"<article" in body:
        return None
    try:
        root: etree._Element = html_root(body)
    except UnreadablePage:
        return None
    return root


def _has_many(body: bytes, tag: bytes) -> bool:
    """Tell whether a tag occurs more often than on a bare page. Unlike `count`, it stops early."""
    end = 0
    return all(end := body.find(tag, end) + 1 for _ in range(_BARE_LINKS + 1))


def _is_mount(element: etree._Element) -> bool:
    """Tell whether an application would build its page in this element."""
    name = element.get("id", "")
    is_custom = "-" in str(element.tag) or element.tag == "canvas"
    has_content = len(element) or (element.text or "").strip()
    is_empty_box = element.tag in ("div", "main", "section") and not has_content
    return is_custom or bool(_MOUNT.fullmatch(name) or (is_empty_box and name))


def _readable_text(root: etree._Element) -> str:
    """Return a page's text. The scripts, styles and title are removed from the tree."""
    etree.strip_elements(root, "script", "style", "template", "title", etree.Comment, with_tail=False)
    return " ".join(" ".join(map(str, root.itertext())).split())


def _starts_challenge(script: etree._Element) -> bool:
    """Tell whether a script is one that no ordinary page runs, however much text surrounds it."""
    return script.get("id") == "anubis_challenge" or _CLOUDFLARE_START.match(script.text or "") is not None
