"""What an element's class and a link's address suggest. Markup is known by kind, never by make."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from collector.page.characters import Cues

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_OF_THE_WHOLE_POST = re.compile(r"(?:comment-author|category|tag|author|format|has|is|no|with)-(?!.*name)")


def _any(words: str) -> frozenset[str]:
    return frozenset(words.split())


_AUTHOR = _any("author authors autor auteur byline creator writer")
_USER = _any("user username userinfo nick nickname member profile account fn")
_POSTER = _any("commenter commentator commentauthor reviewer poster postauthor")
_PERSONS = dict.fromkeys(_POSTER, "poster") | dict.fromkeys(_AUTHOR, "author") | dict.fromkeys(_USER, "user")
_COMMENT = _any(
    """comment comments commentlist kommentar kommentare commentaire commentaires comentario comentarios
    recentcomments review reviews bewertung testimonial testimonials reply replies answer answers
    guestbook cite"""
)
_THREAD = _any("topic thread message forum forums discussion")
# What is marked so belongs to a person, and is not their name.
_NO_NAME = _any(
    """avatar image img photo picture icon badge badges title rank role level status date time location
    joined posts
    count stats statistics buttons button actions form input login register email url text content
    body message bio description signature rating ratings score vote votes label menu nav reputation
    group tooltip verified response respond slogan extras banner placeholder policy"""
)
_CONTROL = _any("icon fa login register form create")
_BODY = re.compile(r"(?i)content|body|text(?!-)|message|description|comment\b|\bpost\b")
_QUOTE = re.compile(r"(?i)quot(?:e|ation)|zitat|citation")
_SIGNATURE = re.compile(r"(?i)signatur|(?<![a-z])(?:user|post)?sig(?![a-z])")
_FURNITURE = re.compile(
    r"(?i)(?<![a-z])(?:(?:last)?edit(?:ed|date)?|reactions?(?:bar)?|likes|attachments|buttons|actions|controls"
    r"|toolbar|share|reply-link|(?:quote)?expand(?:link)?)(?![a-z])"
)

PROFILE = re.compile(
    r"(?i)(?:\A|/)(?:u|users?|members?|profiles?|profil|mitglied(?:er)?|people)/[^?#]|/[@~][^/]+/?\Z"
    r"|(?:member|profile|user)\w*\.(?:php|aspx?|cgi)\?|[/?&;](?:user|member)[-_]\d|\buser\?id="
    r"|[?&;](?:u|uid|user(?:_?id|name)?|showuser|nick)=|=profile\b"
)
_may_be_profile = Cues("u/|u=|uid=|/@|/~|user|member|profil|mitglied|people|nick")


# A page has thousands of classes, so only those that this finds are taken apart.
may_mark_person = Cues(
    "aute|auth|auto|byline|creator|writer|user|nick|member|profile|account|fn|omment|review|poster|name"
)


class Hints(NamedTuple):
    """What an element's classes say that it is."""

    person: str = ""  # author, user, poster, or name for what may be anything's name
    no_name: bool = False
    comment: bool = False
    thread: bool = False
    body: bool = False
    quote: bool = False
    signature: bool = False
    furniture: bool = False  # of a post: its buttons, its likes, the note of an edit


@lru_cache(maxsize=1 << 14)
def hints(classes: str) -> Hints:
    """Read an element's classes, its id and the like, with spaces between."""
    said = [_hints_of_one(each) for each in classes.split()]
    if not said:
        return Hints()
    persons, *marks = zip(*said, strict=True)
    merged = Hints(next(filter(None, persons), ""), *map(any, marks))
    is_quotable = said[0].body and not said[0].quote  # it can be quoted, and is no quotation
    return merged._replace(quote=False) if is_quotable else merged


@lru_cache(maxsize=1 << 14)
def _hints_of_one(name: str) -> Hints:
    parts = [bool(each.search(name)) for each in (_BODY, _QUOTE, _SIGNATURE, _FURNITURE)]
    if _OF_THE_WHOLE_POST.match(name) and not name.endswith(("-link", "-info", "-url")):
        return Hints("", False, False, False, *parts)  # such as `category-reviews` or `comment-author-jane`
    words, no_name = class_words(name), False
    places = [(at, _PERSONS[word]) for at, word in enumerate(words) if word in _PERSONS]
    at, person = places[-1] if places else (0, "")
    if person and not (person == "user" and not _COMMENT.isdisjoint(words[at + 1 :])):
        no_name = not _NO_NAME.isdisjoint(words[at + 1 :]) or not _CONTROL.isdisjoint(words)
    else:
        is_name = words == ["name"] or (words[-1:] == ["name"] and words[-2] in _COMMENT | _THREAD)
        person = "name" if is_name else ""
    comment = not _COMMENT.isdisjoint(words) or name.startswith("hreview")
    return Hints(person, no_name, comment, not _THREAD.isdisjoint(words), *parts)


def is_profile(link: str) -> bool:
    """Return whether a link matches `PROFILE`. A page has hundreds, so cues first rule out most."""
    return bool(_may_be_profile(link) and PROFILE.search(link))


def class_words(classes: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(classes)]


@lru_cache(maxsize=1 << 12)
def is_beside_name(classes: str) -> bool:
    """Return whether classes mark what stands beside a name, such as a rank or an avatar."""
    words = {
        word for each in classes.split() if not _OF_THE_WHOLE_POST.match(each) for word in class_words(each)
    }
    is_other = words & (_NO_NAME - {"url", "text", "content", "message", "body", "group", "tooltip", "menu"})
    return bool(is_other or any(word.endswith(("title", "rank")) for word in words)) and not words & {
        "name",
        "username",
        "fn",
    }
