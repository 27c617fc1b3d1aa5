"""The words by which sites name the parts of a page, and by which they point away from its text.

They are only hints. The reader's trees have learned what each is worth.
"""

from __future__ import annotations

import re
from functools import lru_cache

# What a class, id or role may say of an element.
_NAMES = {
    "menu": r"(?:sub)?nav(?:bar|igation|header|links?)?|menu|menubar|megamenu|(?:bread)?crumbs?|pagination"
    r"|pager|skip|jump link|toolbar|masthead|(?:site|global|main) header|top ?bar|facets?|filters?"
    r"|prev(?:ious)?|next",
    "footer": r"\w*footer|contentinfo|copyright",
    "sidebar": r"side ?bar|complementary|widget",
    "contents": r"toc|table of contents",
    "appeal": r"cookies?|consent|gdpr|modal|popup|dialog|drawer|newsletter|subscribe|subscription|sign ?up"
    r"|login|ads?|advert\w*|promo|announcement|mini ?cart|respond|signature|noprint|nocontent|feedback",
    "sharing": r"share|sharing|sharedaddy|social",
    "related": r"related\w*|recommended|recommendations?|recirc\w*|outbrain|taboola|trending|popular"
    r"|most read|ticker|breaking news|read (?:more|next)|more stories",
    "comments": r"comments?|commentlist|kommentare?|disqus|replies|reviews",
    "caption": r"caption|credits?",
    "byline": r"byline|author|bio|meta|metadata|dateline|date|timestamp|tags|categories",
    "trimming": r"teaser|gallery|slideshow|carousel|cta|disclaimer|disclosure|banner|player|rating"
    r"|pull ?quote|btn|button|tooltip",
    "header": r"header",
    "body": r"(?:article|entry|post|story|message) ?(?:body|content|text)|markdown|prose|rich ?text",
    "content": r"content|main|document",
    "lead": r"lead|intro|standfirst|summary|excerpt|subtitle|dek|description",
    "note": r"footnotes?|endnotes?|admonition|callout|note|warning|tip",
}
HINTS = tuple(_NAMES)
CHROME_HINTS = ("menu", "footer", "sidebar", "appeal", "sharing", "related")
_PATTERNS = {hint: re.compile(rf" (?:{words})\b") for hint, words in _NAMES.items()}
_ANY_HINT = re.compile(rf" (?:{'|'.join(_NAMES.values())})\b")  # most names have none
# `has-sidebar`, `tag-social` and `story-and-sidebar` do not say what the element itself is.
_NOT_A_ROLE = re.compile(
    r"(?:tag|category|format|topic)-(?!list|link)|.*?(?:\b|_)(?:has|no|with|without|w|is|and)[-_]|.*-(?:enabled"
    r"|open|closed)$|.*[:\[]"
)
# A build tool's `ad36873b` is no advertisement.
_HASH = re.compile(r"(?<![a-z\d])(?=[a-f]*\d+[a-f])[a-f\d]{6,}\b")
_WORD = re.compile(r"[^\W\d_](?:[^\W\d_A-Z]|(?<![a-z])[A-Z])*+")  # `sideBar` is two
# A heading that says that something else follows.
ANNOUNCES = re.compile(
    r"(?:(?:related|similar|recommended|popular|trending|latest|recent|more) (?:articles?|posts?|stories|news"
    r"|products|items|topics|threads|content|coverage|reading|searches)(?: (?:from|in|for) .*)?|related"
    r"|more from .*|you (?:may|might) (?:also )?(?:like|enjoy|be interested in)|recommended for you"
    r"|recently viewed.*|customers (?:also|who) .*|most (?:read|popular)|about the authors?"
    r"|share this.{0,10}|leave a (?:reply|comment)|(?:ähnliche|weitere|verwandte) (?:artikel|beiträge"
    r"|produkte)|das könnte .* interessieren|mehr zum thema|sur le même sujet|articles similaires"
    r"|te puede interesar|(?:artículos|noticias) relacionad[oa]s|leia também|articoli correlati"
    r"|читайте также|関連記事|相关(?:文章|阅读)|(?P<comments>(?:\d+ )?(?:comments?|responses|kommentare?"
    r"|commentaires?|comentarios?)))\W{0,3}",
    re.I,
)
# A line that sends the reader elsewhere.
POINTER = re.compile(
    r"\W*(?:read (?:more|also|next)|also read|see also|related(?: \w+)?|more|watch|lesen sie auch"
    r"|auch interessant|mehr zum thema|[àa] lire aussi|lire aussi|lee también|leia também|leggi anche"
    r"|baca juga|читайте также)\s*[:|>»]|\W*(?:click here|sign up|subscribe|follow (?:us|me|@"
    r"|.{3,40} on twitter))|©|copyright (?:©|\d{4})",
    re.I,
)


@lru_cache(maxsize=8192)
def hints_in(names: str) -> frozenset[str]:
    """Return what an element's class, id and role suggest that it is."""
    return frozenset().union(*map(_hints_in_one, names.split()))


@lru_cache(maxsize=32768)
def _hints_in_one(name: str) -> frozenset[str]:
    words = " " + " ".join(_WORD.findall(_HASH.sub("", name))).lower()
    if not _ANY_HINT.search(words) or _NOT_A_ROLE.match(name):
        return frozenset()
    return frozenset(hint for hint, pattern in _PATTERNS.items() if pattern.search(words))
