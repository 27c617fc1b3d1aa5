"""Telling from its address that a link performs an action, or repeats a page.

An article may be called "print" or "history" too. So a word counts only where it stands as a command: as a
parameter, after the id of a thing, or at a place that sites keep for it.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from collector import urls
from collector.urls.traps import without_page_number


class Command(NamedTuple):
    """The part of an address that makes it a link of some kind."""

    kind: str
    word: str
    parameter: str = ""

    def is_named_by(self, pattern: str) -> bool:
        """Tell whether a `--follow` pattern spells this command out, and so asks for such links."""
        place = unquote(pattern.rpartition("/")[2] if self.parameter else pattern).lower()
        names = filter(None, (self.word, self.parameter))
        return any(re.search(rf"(?<![a-z]){re.escape(name)}(?![a-z])", place) for name in names)


def _kinds(**words: str) -> dict[str, str]:
    """Return a table from each word to its kind of link."""
    return {word: kind.replace("_", "-") for kind, some in words.items() for word in some.split()}


# Words are looked up in lower case, without their hyphens and underscores.
_VERBS = _kinds(
    edit="edit delete revert",
    history="history revisions diff",
    sign_in="login logout logon logoff signin signout signup register lostpassword",
    reply="reply newreply newthread newtopic addcomment",
    cart="addtocart addtobasket addtowishlist addtocompare cartadd",
    print="print printable printview printpage printthread printerfriendly",
    share="share sharer sendtofriend emailfriend",
    action="vote upvote downvote subscribe unsubscribe unwatch",
)
_ACTIONS = _VERBS | _kinds(  # these are commands only as the value of a parameter such as `action`
    edit="formedit editsource submit create upload move rename rollback undo protect source raw",
    history="revision diffs compare blame annotate recent changes",
    sign_in="authentication resetpassword sendpassword resendpwd",
    reply="quote post",
    cart="add buy buynow cart checkout",
    share="email mail",
    action="watch like flag purge",
    tool="info backlink backlinks credits export media admin",
)
_ACTION_PARAMETER = re.compile(r"(?:ve|mobile|fuse)?action|act|do|op|cmd|task")
_VIEW_PARAMETER = re.compile(r"view|mode|format|output|layout|display|route|controller|template")
_VIEWS = _VERBS | _kinds(sign_in="forgotten forgotpassword resetpassword", feed="rss rss2 atom feed")
_ALSO_CONTENT = ("history", "post", "media", "info", "credits", "recent", "source", "buy", "watch", "quote")
_SWITCHES = _kinds(print="print printable printview", edit="edit", sign_in="login logout", reply="reply")
_PARAMETERS = _kinds(  # whatever their value
    history="oldid",
    reply="replytocom replyto showcomment",
    cart="addtocart addtobasket addtowishlist addtocompare removeitem",
    action="wpnonce csrf csrftoken sesskey sectok formkey",  # only a link that acts needs such a token
)
_NETWORK = re.compile(r"facebook|twitter|x|linkedin|reddit|pinterest|tumblr|email|pocket|telegram|.*whatsapp")
_NAMES_A_THING = re.compile(r"(?:\w*_)?id|(?:post|item|product|article|story|node|[nps])id|url|[upt]")
_SORTING = re.compile(r"sort(?:ing|ed)?(?:by|order|dir|direction|field|key|col)?|orderby|\w+listorder")
_MAY_BE_SORTING = ("order", "dir", "direction", "c", "o")
_ORDER = re.compile(r"(?:\w+[ +:._-])?(?:asc|desc)(?:ending)?|newest|oldest|latest|date|price|name|title")
_FOLDER_SORTING = re.compile(r"C=[NMSD][;&]O=[AD]")

# Not `p`, which is as often the number of the next page.
_TO_A_POST = re.compile(
    r"(?:[?&;]|/(?=post-\d+$))(?P<name>(?:post|comment|msg|reply)(?:_?id)?)[=-](?P<number>\d+)(?:[&;]|$)"
)
_ID = re.compile(r"\d+|[0-9a-f-]{24,36}")
_YEAR = re.compile(r"(?:19|20)\d\d")
_ENDS_IN_DATE = re.compile(r"/(?:19|20)\d\d(?:/\d\d?){0,2}$")
_SLUG = re.compile(r"(?:[^-]++-){2}.+|.+\.html?")
_SCRIPT = re.compile(r"\.(?:php|aspx?|jsp|cgi|cfm|do|action)$")
_WAY_BACK = re.compile("return|redir", re.IGNORECASE)
_KEPT_PLACE = re.compile(
    r"(?:/[a-z]{2}(?:-[a-z]{2})?)?(?:/(?:(?:my-)?accounts?|auth|customer|members?|users?|shop|store)){0,2}"
    r"/(?:(?P<sign_in>(?:log|sign)[-_]?(?:out|off|up)|register|(?:lost|forgot|reset)[-_]?password)"
    r"|(?P<cart>(?:checkout/)?cart|checkout|add[-_]to[-_]cart))"
    r"(?:\.\w{2,4})?/?$"
    r"|.*?/(?:(?P<edit>wp-admin)/|comment/(?P<reply>reply)/|_(?P<history>history|compare)(?:/|$)"
    r"|(?P<cart_>cart|basket)(?:\.php|/(?:add|change|remove|view)(?:_\w+|\.\w+)?)(?:/|$))"
)
# A wiki's generated pages, apart from those that list or lead to its articles.
_SPECIAL_PAGE = re.compile(
    r"(?:/|[?&]title=)(Special|Spezial|Spécial|Especial|Speciale|Speciaal|Specjalna|Speciální|Toiminnot|Özel"
    r"|Istimewa|Служебная|Спеціальна|特別|特殊|특수|خاص):(?!AllPages|MyLanguage)([^\W_][^/?&]*)"
)
# A feed repeats pages that its site links to anyway. In a path, a bare "feed" may be a farm's.
_FEED = re.compile(
    r"\.(rss|atom)$|[/.](rss2?|atom|feed)\.(?:xml|php|aspx)$|(?:^|/comments|/(?:tag|category|author)/[^/]+)/(feed)$"
)
_TOPIC = re.compile(r"/(?:tags?|categor(?:y|ies)|topics)(?:/[a-z]+)?$")
_SIGN_IN = r"(?:wp-|service)?(?:log|sign)[-_]?[io]n(?:\.\w{2,6})?/?"
# An article may be called "login" too. So the page must stand where sign-in pages do, or offer a way back.
_SIGN_IN_PAGE = re.compile(
    r"(?:(?:https?:)?//[^/?#]*+)?+/?(?:[a-z]{2}(?:-[a-z]{2})?/)?"
    rf"(?:(?:accounts?|auth|cas|customer|members?|sso|users?)/){{0,2}}{_SIGN_IN}(?:[?#;]|$)"
    rf"|[^?#]*[^/?#]/{_SIGN_IN}\?(?:[^#]*&)?(?:next|continue|destination|service|(?:return|redirect)\w*+)=",
    re.IGNORECASE,
)


def is_sign_in(location: str) -> bool:
    """Tell whether an address, whole or relative, is that of a sign-in page."""
    return _SIGN_IN_PAGE.match(location) is not None


class _Address:
    """A URL taken apart, with its parameters decoded and in lower case."""

    def __init__(self, url: str) -> None:
        parts = urls.split(url)
        self.url, self.host, self.target = url, parts.host, parts.target
        path, _, self.query = parts.target.partition("?")
        self.path = path.rstrip("/")
        self.parameters: dict[str, str] = {}
        if self.query:
            pairs = (pair.partition("=") for pair in re.split("[&;]", self.query.lower()) if pair)
            self.parameters = {unquote(name): unquote(value) for name, _, value in pairs}


def _plain(word: str) -> str:
    """Return a word as the tables hold it. Some programs mark their own parameters, as in `@action`."""
    return word.replace("-", "").replace("_", "").lstrip("@:$")


class PageLinks:
    """The links of one page. Some are commands only in the light of that page, or of its other links."""

    def __init__(self, page: str, links: Sequence[str], queued: Container[str] = ()) -> None:
        """`queued` has the links that the crawl already follows."""
        self._page, self._links, self._queued = _Address(page), links, queued

    def commands(self, link: str) -> list[Command]:
        """Return the commands in a link.

        Those in the page's own address do not count: that page was asked for, and so is its sequel.
        """
        address = _Address(link)
        found = [command for command in self._commands(address) if command not in self._own]
        found += self._permalink(address)
        return found + _resorting(address, self._page) if address.query else found

    def _permalink(self, link: _Address) -> list[Command]:
        """Return the command by which a link picks out one post of a thread that is collected anyway.

        `/?post=7` and `view.php?pid=7` may be all that names a page, so something else must name the thread.
        """
        if not (found := _TO_A_POST.search(link.url)):
            return []
        thread = (link.url[: found.start() + 1] + link.url[found.end() :]).rstrip("?&;")
        path = thread.partition("?")[0]
        is_named = path != thread or (link.path and not _SCRIPT.search(link.path))
        spellings = {thread, thread.rstrip("/")}
        here = {self._page.url, self._page.url.partition("?")[0]}
        is_known = any(each in here or each in self._queued or each in self._links for each in spellings)
        return [Command("permalink", found["number"], found["name"])] if is_named and is_known else []

    @cached_property
    def _own(self) -> set[Command]:
        return set(self._commands(self._page))

    @cached_property
    def _commanded(self) -> set[str]:
        """Return the paths under which only commands are linked.

        A section has other pages beside one called "print", and a "history" alone may be that of a club.
        """
        children = defaultdict(set)
        for link in self._links:
            parent, _, name = urls.split(link).target.partition("?")[0].rstrip("/").rpartition("/")
            children[parent].add(name.removesuffix(".html"))
        return {
            parent
            for parent, names in children.items()
            if names != {"history"} and all(_plain(name) in _ACTIONS for name in names)
        }

    def _commands(self, link: _Address) -> Iterator[Command]:
        if is_sign_in(link.target):
            yield Command("sign-in", link.path.rpartition("/")[2].partition(".")[0].lower())
        for name, value in link.parameters.items():
            if kind := _parameter_kind(_plain(name), value, is_same_path=link.path == self._page.path):
                yield Command(kind, value, name)
        if (place := _KEPT_PLACE.match(link.target.partition("?")[0])) and place.lastgroup:
            yield Command(
                place.lastgroup.strip("_").replace("_", "-"), place[place.lastgroup].rpartition("/")[2]
            )
        if special := _SPECIAL_PAGE.search(unquote(link.target)):
            yield Command("tool", special[2].lower(), special[1].lower())
        if feed := _FEED.search(link.path):
            yield Command("feed", "".join(feed.groups("")))
        yield from self._path_commands(link)

    def _path_commands(self, link: _Address) -> Iterator[Command]:
        """Yield the command at the end of a path, as in /node/12/edit or /edit/12."""
        parent, _, last = link.path.rpartition("/")
        before, word = parent.rpartition("/")[2], _SCRIPT.sub("", last).removesuffix(".html")
        if _TOPIC.search(parent):
            return
        if kind := _VERBS.get(_plain(word).removeprefix("wp")):
            has_object = any(map(_NAMES_A_THING.fullmatch, link.parameters))
            is_of_id = _ID.fullmatch(before) and not _ENDS_IN_DATE.search(parent)
            is_form = kind == "sign-in" and (_SCRIPT.search(last) or _WAY_BACK.search(link.query))
            is_plain = word != "history" and (has_object or is_of_id or is_form or word.startswith("_"))
            is_of_page = is_of_id or parent == self._page.path or _SLUG.fullmatch(before)
            if is_plain or (parent and is_of_page and parent in self._commanded):
                yield Command(kind, word.strip("_"))
        elif before in _VERBS and before != "history" and _ID.fullmatch(last) and not _YEAR.fullmatch(last):
            yield Command(_VERBS[before], before)


def _parameter_kind(name: str, value: str, *, is_same_path: bool) -> str | None:
    """Return the kind of link that one query parameter makes, if any."""
    word = _plain(value)
    if _ACTION_PARAMETER.fullmatch(name):
        first, last = re.split(r"[_.-]", value)[0], re.split(r"[_./-]", value)[-1]
        if first == "export":
            return _ACTIONS[first]
        # Elsewhere, `?action=media` may be how a small site names one of its sections.
        is_doubtful = word in _ALSO_CONTENT[1:] and not is_same_path and name != "action"
        return None if is_doubtful else _ACTIONS.get(word) or _VERBS.get(first) or _VERBS.get(last)
    if name == "feed" and _VIEWS.get(word.removeprefix("comments")) == "feed":
        return "feed"
    if _VIEW_PARAMETER.fullmatch(name):
        return None if word == "history" else _VIEWS.get(word.rpartition("/")[2])
    if name in _SWITCHES and value in ("", "1", "y", "yes", "true", "on", "pdf", "print"):
        return _SWITCHES[name]
    if name == "share" and _NETWORK.fullmatch(value):
        return "share"
    if name in ("rev", "revision") and value.isdigit() and is_same_path:
        return "history"
    if name == "diff" and value in ("prev", "next", "cur", "split", "unified"):
        return "history"
    return _PARAMETERS.get(name)


def _resorting(link: _Address, page: _Address) -> list[Command]:
    """Return the commands by which a link shows the page's own list in another order.

    Any other list is wanted, since it may only ever be linked to in some order.
    """
    order = _order(link)
    if not order or order == (page_order := _order(page)) or link.host != page.host:
        return []
    there, here = _unordered(link, order), _unordered(page, page_order)
    is_same_list = there == here or without_page_number(there) == (without_page_number(here)[0], 1)
    return [Command("sorting", value, name) for name, value in order.items()] if is_same_list else []


def _order(address: _Address) -> dict[str, str]:
    """Return the parameters that sort a list."""
    given = address.parameters
    is_sorted = _FOLDER_SORTING.match(address.query) or any(
        _SORTING.fullmatch(_plain(name)) or (name in _MAY_BE_SORTING and _ORDER.fullmatch(value))
        for name, value in given.items()
    )
    names = (name for name in given if name in _MAY_BE_SORTING or _SORTING.fullmatch(_plain(name)))
    return {name: given[name] for name in names} if is_sorted else {}


def _unordered(address: _Address, order: dict[str, str]) -> str:
    rest = sorted(f"{name}={value}" for name, value in address.parameters.items() if name not in order)
    return f"{address.path}?{'&'.join(rest)}"
