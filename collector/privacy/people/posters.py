"""List a page's people: who wrote its posts, who else it shows as a poster, and whom it credits.

The posts come from `page/posts/`. To them this adds the names that stand in no post, such as those of a
box of recent comments, of schema.org's data, of a JSON answer and of a feed.
"""

from __future__ import annotations

import html
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple, cast

import msgspec
from lxml import etree
from lxml.html import HtmlElement

from collector import urls
from collector.html_tree import Attributes
from collector.page.parse import Parsed
from collector.page.posts import Conversation, Post
from collector.page.posts.hints import PROFILE, hints, is_beside_name, is_profile, may_mark_person
from collector.page.posts.names import LEAD, LONGEST_NAME, name_in, thread_key
from collector.page.posts.times import looks_like_time
from collector.privacy.people.spelling import places_of, words_in
from collector.privacy.people.vocabulary import NOBODY
from collector.values import Document, Json, People

_DEEPEST_NAME = 12
_MOST_PIECES = 12  # of text, in which an element's name must begin
_NO_POST = re.compile(r"(?:\A|\s)(?:pingback|trackback|menu)(?:\s|\Z)")
_POST_TYPE = re.compile(r"(?:Comment|(?<!Claim)(?<!Critic)Review|Answer|Question|ForumPosting|UserComments)$")
_POST_KEY = re.compile(r"(?i)comments?|reviews?|replies|answers?|post_stream|(?:accepted|suggested)answer")
_OF_POSTS = re.compile(r"(?i)[/=](?:comments?|reviews?|replies|answers)(?:[/.?&]|\Z)")
_NAME_KEY = re.compile(
    r"(?i)(?:author|creator|user|reviewer|commenter|poster|owner|by)_?(?:(?:nick|display)?_?name)?"
    r"|nick(?:name)?|display_?(?:user)?name"
)
_NAMES_OF_A_USER = ("name", "username", "nickname", "display_name", "displayName", "alternateName", "login")
_IN_FEED = re.compile(r"(?:\ABy:|\AComments? on .* by|\AKommentar zu .* von) (.+)")
_THREAD_TYPES = ("DiscussionForumPosting", "QAPage")
_MARKING = {"itemprop", "property", "data-author", "rel"}
_LETTERS = re.compile(r"[^\W\d_]+")
_TEXTS = etree.XPath("//text()[normalize-space()][not(parent::script or parent::style)]", smart_strings=False)
_NOT_SHOWN = ("script", "style", "noscript", "svg", "time", "label")
_MOST_IN_A_FORM = 80  # elements. Some makes of site put the whole page in a form.


class _Around(NamedTuple):
    """What an element lies in."""

    post: bool = False
    thread: bool = False
    control: bool = False


def people_in(parsed: Parsed, fetched: Iterable[Document] = (), *, with_data: bool = False) -> People:
    """Return a page's people.

    `with_data` also reads the JSON that a page embeds for its scripts. `fetched` is what those asked for.
    """
    talk, url = parsed.conversation, parsed.document.url
    found = _Found(with_data, is_forum=talk.is_thread)
    for post in talk.posts:
        for name in (post.author.text if post.author else "", *(each.author for each in post.quoted)):
            found.add(name)
    for each in chain([parsed], map(Parsed, fetched)):
        if each.format == "json":
            found.read_json(each.text, is_post=bool(_OF_POSTS.search(each.document.url)))
        elif (root := each.markup) is not None:
            found.read_tree(each.attributes if each.format == "html" else Attributes(root))
    # A forum marks a thread's starter as its author. Elsewhere a byline is credit, whoever comments.
    credited = set() if found.is_forum else {tuple(words_in(name)) for name in found.credited}
    names = [*found.posters, *(found.credited if found.is_forum else ())]
    posters = {name: None for name in names if tuple(words_in(name)) not in credited}
    members = [name for name in found.members if name not in posters]
    profiles = {
        (link, post.author.text) for post in talk.posts if post.author and (link := profile_of(post, url))
    }
    owners = Counter(link for link, _ in profiles)  # a guest may be sent to one page for every name
    return People(
        tuple(posters),
        tuple(found.credited) if credited else (),
        tuple(sorted(_places(parsed, [*posters, *(members if talk.posts else ())]))),
        members=tuple(members),
        profiles=tuple(pair for pair in sorted(profiles) if owners[pair[0]] == 1),
        thread=_thread(parsed, talk),
        is_digest=talk.is_digest,
        unnamed=_unnamed(parsed, talk, is_unread=found.is_forum and not (talk.posts or names or members)),
    )


def profile_of(post: Post, page: str) -> str:
    """Return the address of the poster's profile on the page's own site, or ""."""
    link = urls.resolve(page, post.profile) if PROFILE.search(post.profile) else None
    return link.partition("#")[0] if link and urls.split(link).host == urls.split(page).host else ""


def _thread(parsed: Parsed, talk: Conversation) -> str:
    """Return a hash that all the pages of a thread share, or "" for a page that is none."""
    if not talk.is_thread or talk.is_digest:
        return ""
    layout, subject = parsed.layout, talk.posts[0].subject
    headings = (run.text for run in layout.runs if run.level == 1)
    title = layout.runs[layout.headline].text if layout.headline is not None else next(headings, "")
    key = thread_key(subject.text if subject else title or parsed.root.findtext(".//title") or "")
    return f"{zlib.crc32((key or parsed.document.url).encode(errors='replace')):08x}"


def _unnamed(parsed: Parsed, talk: Conversation, *, is_unread: bool) -> tuple[int, int] | None:
    """Return the first and the last block of a conversation whose posters could not be found."""
    if talk.lacks_names:
        return talk.posts[0].blocks[0], talk.posts[-1].blocks[-1]
    runs = parsed.layout.runs if is_unread and parsed.format == "html" else []
    has_times = any(len(run.text) < 100 and looks_like_time(run.text) for run in runs)  # a FAQ has none
    return (0, len(runs)) if has_times else None


def _places(parsed: Parsed, posters: Iterable[str]) -> set[int]:
    """Where a name of one word is set apart by tags. In a value those are gone, and `Will` may be a verb."""
    short, places = {name for name in posters if name.isalpha()}, set[int]()
    pieces = cast(list[str], _TEXTS(parsed.root)) if short and parsed.format == "html" else []
    for at, piece in enumerate(pieces):
        may_name = len(piece.strip()) <= LONGEST_NAME and not short.isdisjoint(_LETTERS.findall(piece))
        if may_name and (name := _name(piece)) in short:
            before, _, after = piece.partition(name)
            earlier, later = pieces[max(0, at - 3) : at], pieces[at + 1 : at + 4]
            places |= places_of(" ".join([*earlier, before]), name, " ".join([after, *later]))
    return places


class _Found:
    """Gathers the names that markup and data give outright."""

    def __init__(self, with_data: bool, *, is_forum: bool) -> None:
        self._json_type = "json" if with_data else "ld+json"
        self.posters: dict[str, None] = {}
        self.credited: dict[str, None] = {}
        self.members: dict[str, None] = {}  # whose profile is linked, outside any post
        self.is_forum = is_forum
        self._within: dict[HtmlElement | None, _Around] = {None: _Around()}

    def add(self, name: str) -> None:
        if _is_someone(name):
            self.posters[name] = None

    def read_tree(self, attributes: Attributes) -> None:
        root = attributes.root
        for each in root.iter("script", "meta", "item", "entry"):
            if each.tag == "script" and self._json_type in each.get("type", ""):
                self.read_json(each.text or "")
            elif each.tag == "meta" and each.get("name", "").lower() == "author" and not self.is_forum:
                self._credit(each.get("content", ""))
            elif each.tag in ("item", "entry"):
                self._read_feed_item(each)
        types = (attributes.of[each]["itemtype"] for each in attributes.having("itemtype"))
        self.is_forum |= any(kind.endswith(_THREAD_TYPES) for kind in types)
        marking = filter(may_mark_person, attributes.by_class)
        marked = [attributes.by_class[each] for each in marking if hints(each).person or hints(each).comment]
        for element in attributes.having_any(_MARKING):
            stated = attributes.of[element]
            is_author = stated.get("itemprop") in ("author", "creator") or "data-author" in stated
            is_author |= stated.get("property") in ("author", "schema:author")
            if is_author or (stated.get("rel") == "author" and element.tag == "a"):
                self._read_element(element)
        for element in chain.from_iterable(marked):
            self._read_element(element)
        for link in root.iter("a"):
            if is_profile(link.get("href", "")[-200:]) and not (around := self._around(link)).control:
                self._read_profile_link(link, in_post=around.post)

    def _read_profile_link(self, link: HtmlElement, *, in_post: bool) -> None:
        """A link that says "Find all posts" leads to a profile too, so its text must look like a name."""
        name = _name(_name_in(link))
        if name and (name.count(" ") < 2 or name.istitle()) and "://" not in name:
            (self.posters if in_post or self.is_forum else self.members)[name] = None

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
        self.is_forum |= kind in _THREAD_TYPES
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
            hints(element.get("class") or ""),
            element.get("itemprop") or element.get("property", "").removeprefix("schema:"),
        )
        is_author = prop in ("author", "creator") or element.get("rel") == "author"
        if element.get("data-author") and (self.is_forum or own.comment or own.thread):
            self._post(element.get("data-author", ""))
        elif not (own.person or is_author) or element.tag in ("html", "body", "form", "label", "input"):
            if own.comment and element.tag in ("li", "div", "p", "header", "footer"):
                self._read_unmarked(element)
            return
        around = self._around(element)
        if around.control or (own.no_name and not is_author) or not (own.person or is_author):
            return
        if is_author or own.person == "author":
            is_post = around.post or self.is_forum
        elif own.person == "name":
            is_post = own.comment or (around.post and _is_bare_name(element))
        else:
            is_post = own.person == "poster" or around.post or self.is_forum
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

    def _around(self, element: HtmlElement) -> _Around:
        """Whether it lies in a post, a thread, or a form."""
        unknown, node = [], element
        while node not in self._within:
            unknown.append(node)
            node = node.getparent()
        marks = self._within[node]
        for node in reversed(unknown):
            if node.tag not in ("html", "body"):
                own = hints(f"{node.get('class', '')} {node.get('id', '')} {node.get('data-hook', '')}")
                kind = node.get("itemtype") or node.get("typeof", "")
                is_post = (own.comment and node.find(".//h1") is None) or bool(_POST_TYPE.search(kind))
                is_post |= node.get("itemprop") in ("comment", "review", "reviews")
                is_other = node.get("itemprop") == "itemReviewed"
                is_control = node.tag in ("label", "button", "select", "nav") or _is_form(node)
                is_control |= _NO_POST.search(node.get("class", "")) is not None
                marks = _Around(
                    (marks.post or is_post) and not is_other,
                    marks.thread or own.thread,
                    marks.control or is_control,
                )
            self._within[node] = marks
        return marks

    def _post(self, text: str) -> None:
        if name := _name(text):
            self.posters[name] = None

    def _credit(self, text: str) -> None:
        if name := _name(text):
            self.credited[name] = None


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
        if len(bare := LEAD.sub("", text).strip()) > 1:
            return bare
    return ""


def _pieces(element: HtmlElement, depth: int = 0) -> Iterator[str]:
    if element.text and not element.text.isspace():
        yield element.text
    for child in element:
        is_shown = isinstance(child.tag, str) and child.tag not in _NOT_SHOWN
        if is_shown and depth < _DEEPEST_NAME and not is_beside_name(child.get("class", "")):
            yield from _pieces(child, depth + 1)
        if child.tail and not child.tail.isspace():
            yield child.tail


def _json_names(value: Json) -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _json_names(each)
    elif isinstance(value, dict) and "Organization" not in str(value.get("@type")):
        yield from (name for key in _NAMES_OF_A_USER for name in _json_names(value.get(key)))
    elif isinstance(value, str) and "://" not in value:
        yield html.unescape(value)


def _name(text: str) -> str | None:
    return name if _is_someone(name := name_in(text)) else None


def _is_someone(name: str) -> bool:
    return any(word not in NOBODY and not word.isdecimal() for word in words_in(name))
