"""Find the blocks that were paid for, and the disclosure that says so."""

from __future__ import annotations

import re

from lxml.html import HtmlElement

from collector.page.characters import Cues
from collector.page.layout import Layout

# These name content that somebody paid for.
_PAID = (
    r"sponsored(?: (?:content|post|story|stories|article|links?|message|section|feature))?|advertorial"
    r"|paid (?:post|content|partnership|promotion|advertisement)|(?:partner|promoted|branded|sponsor) content"
    r"|promoted|advertis(?:ing|ement) feature|gesponsert(?:er? (?:beitr[aä]ge?|inhalte?|artikel))?"
    r"|verlagsangebot|bezahlte (?:anzeige|partnerschaft)|(?:(?:contenu|article|lien)s? )?sponsorisée?s?"
    r"|publi-?(?:reportage|rédactionnel)|(?:contenido |conteúdo )?patrocinado|publirreportaje"
    r"|(?:contenuto )?sponsorizzato|gesponsord|(?:artykuł|materiał) sponsorowany|на правах рекламы"
    r"|партн[её]рский материал|спонсорский материал|赞助内容|贊助內容|スポンサード|記事広告|협찬"
    r"|contenido promocionado|informe publicitário|publieditorial|messaggio pubblicitario|sponsrat innehåll"
    r"|sponsorlu(?: içerik)?|bersponsor|محتوى مدعوم|(?:תוכן )?ממומן|प्रायोजित"
)
# These just as often head a slot that a script would have filled.
_ADVERT = (
    r"advertisements?|advert|anzeigen?|werbung|publicité|publicidad|publicidade|pubblicità|advertentie"
    r"|reklama?|annons|annonse|реклама|iklan|広告|广告|廣告|광고|إعلان|विज्ञापन"
    r"|mainos|inzerce|hirdetés|διαφήμιση|quảng cáo|โฆษณา|推广|スポンサーリンク"
)
_PAID_BY = (
    r"(?:(?:this|today['’]s) (?:article|content|edition|email|episode|guide|issue|message|newsletter|page"
    r"|podcast|post|report|review|section|series|story|video) (?:is|was) )?"
    r"(?:sponsored by|brought to you by|paid for by)"
    r"|paid (?:post by|partnership with)|promoted by|(?:a )?(?:message|word) from our sponsors?"
    r"|gesponsert von|sponsorisé par|patrocinado por|sponsorizzato da|gesponsord door"
)
_PRESENTED_BY = r"presented by|präsentiert von|présenté par|presentado por"
_LABEL = re.compile(
    rf"[\W_]{{0,4}}(?:(?P<by>{_PAID_BY})\b|(?P<presented>{_PRESENTED_BY})\b"
    rf"|(?:(?P<paid>{_PAID})|(?P<advert>{_ADVERT})|(?P<short>ad|pr))(?![^\W\d]))",
    re.I,
)
_CLOSING_LABEL = re.compile(rf"[(\[](?!promoted)({_PAID}|{_ADVERT})[)\]]$", re.I)
# "Sponsored by the council, the regatta drew a crowd." reports a sponsorship, and discloses none.
_OPENS_A_REPORT = re.compile(
    r"(?:sponsored by|promoted by|paid for by|sponsorisé par|patrocinado por|sponsorizzato da) [^.:]+, .+\.",
    re.I,
)
_SEPARATOR = re.compile(r" ?[:：|\])】·•]| [—–-] ")
_CLASS = re.compile(
    r"(?:^|(?<= ))(?!tag-|category-|js-|no-|non-|not-|has-)[\w-]{0,40}?(?<![a-z])(?<!not-)(?<!non-)"
    r"(?:sponsored|advertorial|native[-_]?ad(?![a-z])|paid[-_]post|partner[-_]content"
    r"|sponsor(?:[-_](?:box|block|message|content))?(?![\w-]))[\w-]*",
    re.I,
)
_has_cue = Cues("sponsor|advertorial|native|paid|partner")
_LONGEST_LABEL = 80
_LONGEST_ADVERT = 1500  # characters
_BESIDE_HEADLINE = 2  # blocks


def find_sponsored(layout: Layout) -> dict[int, str]:
    """Return each sponsored block's number, with its disclosure."""
    return _Finder(layout).find()


def is_disclosure(text: str) -> bool:
    """Return whether a text is nothing but a label such as "Ad" or "Sponsored"."""
    label = _LABEL.match(text := text.strip())
    return label is not None and not any(map(str.isalnum, text[label.end() :]))


class _Finder:
    def __init__(self, layout: Layout) -> None:
        self._layout, self._runs = layout, layout.runs
        self._headline = layout.headline
        self._prose = sum(len(run.text) for run in self._runs if run.linked < 0.5)

    def find(self) -> dict[int, str]:
        found: dict[int, str] = {}
        for element in self._layout.named(_has_cue):
            if named := _CLASS.search(self._layout.names[element]):
                numbers = self._layout.numbers(element)
                # A marked link or word inside a sentence does not make the sentence an advertisement.
                if self._is_insert(numbers) and (len(numbers) > 1 or self._fills(element, numbers[0])):
                    found.update(dict.fromkeys(numbers, named[0]))
        for number, run in enumerate(self._runs):
            if run.kind not in ("code", "row") and (label := _LABEL.match(run.text)):
                found.update(self._disclosed(number, label))
            elif (
                run.kind != "code"
                and run.text[-1] in ")]"
                and (label := _CLOSING_LABEL.search(run.text[-40:]))
            ):
                found[number] = label[1]
        return found

    def _fills(self, element: HtmlElement, number: int) -> bool:
        run, (start, end) = self._runs[number], self._layout.spans[element]
        return (start <= run.start and run.end <= end) or self._layout.size(element) > 0.8 * len(run.text)

    def _is_insert(self, numbers: range) -> bool:
        """Return whether these blocks are something set into the page, rather than the page itself."""
        if not numbers or len(numbers) > 200 or self._headline in numbers:
            return False
        size = sum(len(self._runs[n].text) for n in numbers if self._runs[n].linked < 0.5)
        return size <= _LONGEST_ADVERT or size < self._prose / 3

    def _disclosed(self, number: int, label: re.Match[str]) -> dict[int, str]:
        """Return the blocks that a label such as "Sponsored" marks, if it is a disclosure at all."""
        run, kind = self._runs[number], label.lastgroup or ""
        rest = run.text[label.end() :]
        if kind in ("by", "presented"):
            if run.kind == "paragraph" and not run.linked and _OPENS_A_REPORT.match(run.text):
                return {}
            if len(run.text) > _LONGEST_LABEL or ": " in rest.lstrip(":") or ". " in rest:
                return {number: re.split(r"[.:,] ", run.text)[0][:_LONGEST_LABEL]} if kind == "by" else {}
            if kind == "presented" and run.element.tag in ("p", "li"):
                return {}  # as likely a speaker's name
            disclosure = run.text
        elif any(character.isalnum() for character in rest):
            set_apart = (
                self._layout.parts[run.start].strip() == label[0].strip() and rest.strip()[:1].isupper()
            )
            opens = _SEPARATOR.match(rest) and (
                kind != "short" or not label[0][0].isalpha() or label[0] == "Ad"
            )
            return {number: label[kind]} if opens or (set_apart and kind != "short") else {}
        elif (kind == "short" and run.element.getparent().tag != "aside") or (
            run.linked > 0.5 and run.kind == "item"
        ):
            return {}  # a code in a list, or an entry in a menu
        else:
            disclosure = label[kind]
        return dict.fromkeys(self._reach(number, kind), disclosure)

    def _reach(self, number: int, kind: str) -> range:
        """Return the blocks that a label standing by itself speaks for."""
        run, alone = self._runs[number], range(number, number + 1)
        names_content = kind in ("by", "paid")
        inner = box = run.element
        while len(self._layout.numbers(box)) == 1 and box.getparent() is not None:
            inner, box = box, box.getparent()
        numbers = self._layout.numbers(box)
        if _heads_a_slot(run.element, inner):
            return alone
        if names_content and self._labels_the_page(number, kind, numbers):
            story = next(
                self._runs[self._headline or 0].element.iterancestors("article", "main", "body"), box
            )
            return self._layout.numbers(story)
        at_edge = number in (numbers[0], numbers[-1]) or (names_content and len(numbers) <= 5)
        if at_edge and box.tag not in ("body", "main") and self._is_own_box(box, numbers, names_content):
            return numbers
        if run.kind == "heading":
            ends = (
                n
                for n in range(number + 1, min(number + 7, numbers.stop))
                if 0 < self._runs[n].level <= run.level
            )
            if end := next(ends, None):
                return range(number, end)
            if not names_content and not any(after.linked for after in self._runs[number + 1 : number + 3]):
                return alone
        elif not names_content:
            return alone
        following = number + 1
        if following in numbers and self._runs[following].element.getparent() is not run.element.getparent():
            return alone
        while following < numbers.stop and self._runs[following].level > run.level > 0:
            following += 1
        return range(number, min(following + 1, numbers.stop))

    def _is_own_box(self, box: HtmlElement, numbers: range, names_content: bool) -> bool:
        if not self._is_insert(numbers):
            return False
        if names_content or box.tag in ("aside", "blockquote"):
            return True
        # An advertisement leads somewhere. A stretch of the story that begins with a label need not.
        return len(numbers) <= 4 and (
            any(self._runs[n].linked for n in numbers) or self._runs[numbers[0]].element.getparent() is box
        )

    def _labels_the_page(self, number: int, kind: str, box: range) -> bool:
        if self._headline is None or self._headline not in box:
            return False
        between = range(min(number, self._headline) + 1, max(number, self._headline))
        if len(between) >= _BESIDE_HEADLINE or any(len(self._runs[n].text) > 40 for n in between):
            return False
        # Below a headline, a sponsor's name may as well open an advertisement of its own.
        return number < self._headline or kind == "paid"


def _heads_a_slot(label: HtmlElement, wrapper: HtmlElement) -> bool:
    """Return whether what follows the label is an empty place for an advertisement."""
    for element in (label, wrapper):
        following = next(element.itersiblings("*"), None)
        if following is not None and following.tag in ("ins", "iframe", "script"):
            return True
        if following is not None and following.tag == "div" and not following.text_content().strip():
            return following.find(".//img") is None
    return next(wrapper.iterdescendants("ins", "iframe", "script"), None) is not None
