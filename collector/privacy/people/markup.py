"""Whom a page's markup names as a commenter, a reviewer or a forum's poster, and whom it credits.

Markup is known by kind, not by make: a name is what is marked as an author or a user, and it is a poster's
if it lies in what is marked as a comment, a review or a thread.
"""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple, cast

import msgspec
from lxml import etree
from lxml.html import HtmlElement

from collector.html_tree import Attributes
from collector.page.characters import any_of
from collector.page.parse import Parsed
from collector.privacy.people.spelling import MOST_WORDS, places_of, words_in
from collector.privacy.people.vocabulary import NOBODY, word_set
from collector.values import Document, Json, People

_LONGEST_NAME = 60
_DEEPEST_NAME = 12
_MOST_PIECES = 12  # of text, in which an element's name must begin
_CLASS_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_AUTHOR = word_set("author authors autor auteur byline creator writer")
_USER = word_set("user username userinfo nick nickname member profile account fn")
_POSTER = word_set("commenter commentator commentauthor reviewer poster hnuser postauthor")
_POST = word_set(
    """comment comments commentlist kommentar kommentare commentaire commentaires comentario comentarios
    recentcomments review reviews bewertung testimonial testimonials reply replies answer answers
    guestbook cite"""
)
_THREAD = word_set("postbit postprofile bbp topic thread message forum forums discussion")
# What is marked so belongs to a person, and is not their name.
_NO_NAME = word_set(
    """avatar image img photo picture icon badge badges title rank role level status date time location
    count stats statistics buttons button actions form input login register email url text content
    body message bio description signature rating ratings score vote votes label menu nav reputation
    group tooltip verified response respond slogan extras banner placeholder policy"""
)
_CONTROL = word_set("icon fa login register form create")
_OF_THE_WHOLE_POST = re.compile(
    r"(?:comment-author|category|tag|author|format|has|is|no|with)-(?!.*[-_]?name)"
)
_NO_POST = re.compile(r"(?:\A|\s)(?:pingback|trackback|menu)(?:\s|\Z)")
_POST_TYPE = re.compile(r"(?:Comment|(?<!Claim)(?<!Critic)Review|Answer|Question|ForumPosting|UserComments)$")
_POST_KEY = re.compile(r"(?i)comments?|reviews?|replies|answers?|post_stream|(?:accepted|suggested)answer")
_OF_POSTS = re.compile(r"(?i)[/=](?:comments?|reviews?|replies|answers)(?:[/.?&]|\Z)")
_NAME_KEY = re.compile(
    r"(?i)(?:author|creator|user|reviewer|commenter|poster|owner|by)_?(?:(?:nick|display)?_?name)?"
    r"|nick(?:name)?|display_?(?:user)?name"
)
_NAMES_OF_A_USER = ("name", "username", "nickname", "display_name", "displayName", "alternateName", "login")
_FORUM = re.compile(
    r"(?i)discourse|phpbb|vbulletin|xenforo|mybb|bbpress|flarum|nodebb|invision|simple machines"
)
_PROFILE = re.compile(
    r"(?i)/(?:u|users?|members?|profile)/[^/?#]+/?$|(?:member|profile)\w*\.php\?|/user-\d+\.html"
)
_LEAD = re.compile(
    r"(?i)\A\W*(?:(?:posted|submitted|written|geschrieben|reviewed|review|comment|started)\s+)?"
    r"(?:by|von|par|por|from)\b:?\s*"
)
_TAIL = re.compile(
    r"(?:\A|\s+)(?:(?i:says|said|wrote|writes|replied|commented|sagt|schrieb|dit|dice|disse)\b"
    r"|(?:on|am|aus|zu|bei)(?:\s|\Z)"
    r"|[|·•–—(]|- |\d{1,2}[./]\d|[A-Z][a-z]{2,8}\.? \d{1,2},).*",
    re.DOTALL,
)
_IN_FEED = re.compile(r"(?:\ABy:|\AComments? on .* by|\AKommentar zu .* von) (.+)")
_MARKING = {"itemprop", "property", "data-author", "rel"}
# A page has thousands of classes, so only those that this finds are taken apart.
_may_mark = any_of(
    "aute|auth|auto|byline|creator|writer|user|nick|member|profile|account|fn|oment|omment|review|post|name"
)
_OF_A_FORUM = re.compile(
    r"(?:\A|\s)(?:postbit|postprofile|bbp-(?:reply|topic)-author|cAuthorPane|topic-post)"
)
_LETTERS = re.compile(r"[^\W\d_]+")
_TEXTS = etree.XPath("//text()[normalize-space()][not(parent::script or parent::style)]", smart_strings=False)
_NOT_SHOWN = ("script", "style", "noscript", "svg", "time", "label")
_MOST_IN_A_FORM = 80  # elements. Some makes of site put the whole page in a form.


class _Marks(NamedTuple):
    """What an element's classes say."""

    person: str = ""  # author, user, poster, or name for what may be anything's name
    post: bool = False
    thread: bool = False
    no_name: bool = False


def people_in(parsed: Parsed, fetched: Iterable[Document] = (), *, with_data: bool = False) -> People:
    """`with_data` also reads the JSON that a page embeds for its scripts. `fetched` is what they got."""
    found = _Found(with_data)
    for each in chain([parsed], map(Parsed, fetched)):
        if each.format == "json":
            found.read_json(each.text, is_post=bool(_OF_POSTS.search(each.document.url)))
        elif (root := each.markup) is not None:
            found.read_tree(each.attributes if each.format == "html" else Attributes(root))
    credited = {tuple(words_in(name)) for name in found.credited}
    posters = {name: None for name, may_be_credited in found.posters if not may_be_credited}
    credited -= {tuple(words_in(name)) for name in posters}
    posters |= {name: None for name, _ in found.posters if tuple(words_in(name)) not in credited}
    bylines = tuple(name for name in found.credited if tuple(words_in(name)) in credited)
    return People(tuple(posters), bylines, tuple(sorted(_places(parsed, posters))))


def _places(parsed: Parsed, posters: Iterable[str]) -> set[int]:
    """Where a name of one word is set apart by tags. In a value those are gone, and `Will` may be a verb."""
    short, places = {name for name in posters if name.isalpha()}, set[int]()
    pieces = cast(list[str], _TEXTS(parsed.root)) if short and parsed.format == "html" else []
    for at, piece in enumerate(pieces):
        may_name = len(piece.strip()) <= _LONGEST_NAME and not short.isdisjoint(_LETTERS.findall(piece))
        if may_name and (name := _name(piece)) in short:
            before, _, after = piece.partition(name)
            earlier, later = pieces[max(0, at - 3) : at], pieces[at + 1 : at + 4]
            places |= places_of(" ".join([*earlier, before]), name, " ".join([after, *later]))
    return places


class _Found:
    def __init__(self, with_data: bool) -> None:
        self._json_type = "json" if with_data else "ld+json"
        # Each with whether a byline makes it a credit. A forum marks a thread's starter as its author.
        self.posters: dict[tuple[str, bool], None] = {}
        self.credited: dict[str, None] = {}
        self._is_forum = False
        self._within: dict[HtmlElement | None, _Marks] = {None: _Marks()}

    def read_tree(self, attributes: Attributes) -> None:
        root = attributes.root
        for each in root.iter("script", "meta", "item", "entry"):
            if each.tag == "script" and self._json_type in each.get("type", ""):
                self.read_json(each.text or "")
            elif each.tag == "meta" and each.get("name", "").lower() in ("author", "generator"):
                if each.get("name", "").lower() == "author":
                    self._credit(each.get("content", ""))
                self._is_forum |= bool(_FORUM.search(each.get("content", "")))
            elif each.tag in ("item", "entry"):
                self._read_feed_item(each)
        self._is_forum |= root.get("id") == "XF" or root.find("body[@id='phpbb']") is not None
        marking = set(filter(_may_mark, attributes.by_class))
        self._is_forum |= any(map(_OF_A_FORUM.search, marking))
        marking = {each for each in marking if _marks(each).person or _marks(each).post}
        for element in attributes.having_any(_MARKING):
            stated = attributes.of[element]
            is_author = stated.get("itemprop") in ("author", "creator") or "data-author" in stated
            is_author |= stated.get("property") in ("author", "schema:author")
            if is_author or (stated.get("rel") == "author" and element.tag == "a"):
                self._read_element(element)
        for element, stated in attributes.of.items() if marking else ():
            if stated.get("class") in marking:
                self._read_element(element)
        for link in root.iter("a") if self._is_forum or any(_marks(each).post for each in marking) else ():
            if _PROFILE.search(link.get("href", "")[-200:]) and not (around := self._around(link)).no_name:
                self._post(_name_in(link) if self._is_forum or around.post else "")

    def read_json(self, text: str, *, is_post: bool = False) -> None:
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            self._read_value(msgspec.json.decode(re.sub(r"[\n\r\t]", " ", text)), is_post)

    def _read_value(self, value: Json, is_post: bool) -> None:
        if isinstance(value, list):
            for each in value:
                self._read_value(each, is_post)
        if not isinstance(value, dict):
            return
        kind = str(value.get("@type") or value.get("type") or "").strip("[]'")
        self._is_forum |= kind in ("DiscussionForumPosting", "QAPage")
        is_post = (is_post and not kind.endswith(("Article", "Posting", "Book"))) or kind == "comment"
        is_post |= bool(_POST_TYPE.search(kind)) or "post_number" in value
        for key, part in value.items():
            if _NAME_KEY.fullmatch(key) or (key == "name" and "username" in value):
                for name in _json_names(part):
                    self._post(name) if is_post else self._credit(name) if key == "author" else None
            elif isinstance(part, dict | list):
                self._read_value(part, (is_post and key != "itemReviewed") or bool(_POST_KEY.fullmatch(key)))

    def _read_feed_item(self, item: HtmlElement) -> None:
        if "#comment" in etree.tostring(item, encoding="unicode"):
            titled = _IN_FEED.match((item.findtext(".//title") or "").strip())
            self._post(titled[1] if titled else "")

    def _read_element(self, element: HtmlElement) -> None:
        own, prop = (
            _marks(element.get("class") or ""),
            element.get("itemprop") or element.get("property", "").removeprefix("schema:"),
        )
        is_author = prop in ("author", "creator") or element.get("rel") == "author"
        if element.get("data-author") and (self._is_forum or own.post or own.thread):
            self._post(element.get("data-author", ""))
        elif not (own.person or is_author) or element.tag in ("html", "body", "form", "label", "input"):
            if own.post and element.tag in ("li", "div", "p", "header", "footer"):
                self._read_unmarked(element)
            return
        around = self._around(element)
        if around.no_name or (own.no_name and not is_author) or not (own.person or is_author):
            return
        if is_author or own.person == "author":
            is_post = around.post or self._is_forum
        elif own.person == "name":
            is_post = own.post or (around.post and _is_bare_name(element))
        else:
            is_post = own.person == "poster" or around.post or self._is_forum
            is_post |= around.thread and "username" in element.get("class", "").lower()
        if is_post:
            self._post(_name_in(element))
        elif is_author or own.person == "author":
            self._credit(_name_in(element))

    def _read_unmarked(self, post: HtmlElement) -> None:
        """Old themes have a bare `<cite>`, and lists of recent comments the words `NAME on POST`."""
        for cite in post.iterchildren("cite"):
            self._post(_name_in(cite))
        if post.tag == "li" and "recent" in post.get("class", "").lower():
            self._post(post.text or "")

    def _around(self, element: HtmlElement) -> _Marks:
        """Whether it lies in a post, a thread, or a form."""
        unknown, node = [], element
        while node not in self._within:
            unknown.append(node)
            node = node.getparent()
        marks = self._within[node]
        for node in reversed(unknown):
            if node.tag not in ("html", "body"):
                own = _marks(f"{node.get('class', '')} {node.get('id', '')} {node.get('data-hook', '')}")
                kind = node.get("itemtype") or node.get("typeof", "")
                self._is_forum |= kind.endswith(("DiscussionForumPosting", "QAPage"))
                is_post = (own.post and node.find(".//h1") is None) or bool(_POST_TYPE.search(kind))
                is_post |= node.get("itemprop") in ("comment", "review", "reviews")
                is_other = node.get("itemprop") == "itemReviewed"
                is_control = node.tag in ("label", "button", "select", "nav") or _is_form(node)
                is_control |= _NO_POST.search(node.get("class", "")) is not None
                marks = _Marks(
                    "",
                    (marks.post or is_post) and not is_other,
                    marks.thread or own.thread,
                    marks.no_name or is_control,
                )
            self._within[node] = marks
        return marks

    def _post(self, text: str) -> None:
        if name := _name(text):
            self.posters[name, not self._is_forum] = None

    def _credit(self, text: str) -> None:
        if name := _name(text):
            self.credited[name] = None


@lru_cache(maxsize=1 << 14)
def _marks(classes: str) -> _Marks:
    person, post, thread, no_name = "", False, False, False
    for each in classes.split():
        words = [word.lower() for word in _CLASS_WORDS.findall(each)]
        if _OF_THE_WHOLE_POST.match(each) and not each.endswith(("-link", "-info", "-url")):
            continue  # such as `category-reviews`, or WordPress's `comment-author-jane`
        post |= not _POST.isdisjoint(words) or each.startswith("hreview")
        thread |= not _THREAD.isdisjoint(words)
        kinds = {"poster": _POSTER, "author": _AUTHOR, "user": _USER}
        at = max((n for n, word in enumerate(words) if word in _POSTER | _AUTHOR | _USER), default=None)
        if at is not None and not (words[at] in _USER and not _POST.isdisjoint(words[at + 1 :])):
            no_name |= not _NO_NAME.isdisjoint(words[at + 1 :]) or not _CONTROL.isdisjoint(words)
            person = person or next(kind for kind, some in kinds.items() if words[at] in some)
        elif words == ["name"] or (words[-1:] == ["name"] and words[-2] in _POST):
            person = person or "name"
    return _Marks(person, post, thread, no_name)


def _is_form(element: HtmlElement) -> bool:
    return element.tag == "form" and not any(True for _ in islice(element.iter(), _MOST_IN_A_FORM, None))


def _is_bare_name(element: HtmlElement) -> bool:
    """In a review, `name` alone may as well be its headline or the product's."""
    return element.get("itemprop") != "name" and element.tag not in ("h1", "h2")


def _name_in(element: HtmlElement) -> str:
    """The first text in it that is marked as a name, or else the first that can be one."""
    for inner in element.iterfind(".//*[@itemprop='name']"):
        return str(inner.get("content") or inner.text_content())
    if element.get("content") or element.tag in ("ul", "dl", "table"):  # a list holds their details
        return str(element.get("content", ""))
    for text in islice(_pieces(element), _MOST_PIECES):
        if len(bare := _LEAD.sub("", text).strip()) > 1:
            return bare
    return ""


def _pieces(element: HtmlElement, depth: int = 0) -> Iterator[str]:
    if element.text and not element.text.isspace():
        yield element.text
    for child in element:
        is_shown = isinstance(child.tag, str) and child.tag not in _NOT_SHOWN
        if is_shown and depth < _DEEPEST_NAME and not _is_beside_name(child.get("class", "")):
            yield from _pieces(child, depth + 1)
        if child.tail and not child.tail.isspace():
            yield child.tail


def _is_beside_name(classes: str) -> bool:
    words = {word.lower() for word in _CLASS_WORDS.findall(classes)}
    return bool(words & (_NO_NAME - {"url", "text", "content"})) and not words & {"name", "username", "fn"}


def _json_names(value: Json) -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _json_names(each)
    elif isinstance(value, dict) and "Organization" not in str(value.get("@type")):
        yield from (name for key in _NAMES_OF_A_USER for name in _json_names(value.get(key)))
    elif isinstance(value, str) and "://" not in value:
        yield html.unescape(value)


def _name(text: str) -> str | None:
    name = _TAIL.sub("", _LEAD.sub("", " ".join(text[: 5 * _LONGEST_NAME].split()))).strip(" ,:@")
    words = words_in(name) if len(name) <= _LONGEST_NAME else []
    is_someone = any(word not in NOBODY and not word.isdecimal() for word in words)
    return name if is_someone and len(words) <= MOST_WORDS and len(name) > 1 else None
