"""Work out which elements a reader cannot see, from what Chromium computed or the page's own styles.

What a reader can open, such as a closed tab, counts as seen. Linked stylesheets are never fetched for this.
"""

from __future__ import annotations

import re
from collections import defaultdict
from functools import lru_cache
from itertools import chain

from lxml.html import HtmlElement

from collector.html_tree import Attributes
from collector.page.appearance import WHITE, Appearance, compute_appearance, may_hide
from collector.page.characters import Cues
from collector.page.css import Declarations, declarations, on_screen, rules
from collector.page.selectors import RuleIndex, SelectorTree, Weight

# Our browser writes this on the root, and on each element whose computed style bears on what is seen.
COMPUTED = "data-collector-style"

# What the common CSS frameworks mean by these classes.
_UNDISPLAYED = frozenset({"hidden", "hide", "d-none", "is-hidden", "u-hidden", "display-none", "invisible"})
_FOR_SCREEN_READERS = re.compile(
    r"(?:^|[ _-])(?<!not-)(?:sr-only|visually-?hidden|screen-?reader(?:-text|-only)?|off-?screen|show-for-sr"
    r"|element-invisible|assistive-text)(?: |$)",
    re.I,
)
# Each of those, and each `_SWITCH`, holds one of these.
_has_cue = Cues("hid|none|invisible|sr|screen|assistive|tab|accordion|collapsible")
_SHOWN_WHEN_WIDE = re.compile(
    r"\b(?:(?:sm|md|lg|xl|tablet|desktop):!?|d-(?:sm|md|lg|xl)-)"
    r"(?:block|flex|grid|inline|table|contents|visible|not-sr-only)"
)
_PAINTS_OR_PLACES = re.compile(r"color|background(?:-image)?\s*:|display")
_DISPLAY = re.compile("display")
_MATTERS = re.compile(
    r"display|visibility|opacity|font|color|background|height|overflow|left|position|animation|clip|scale"
    r"|transform|indent|:\s*-|\\"
)
_FIRST_NAME = re.compile(r",\s*+[a-z\d]*+([.#][\w-]++(?![\\\x80-\U0010ffff]))?")
_PANEL = re.compile(
    r"(?<![a-z])(?:tab(?:s|bed)?|accordion|collapsible)[\w-]{0,12}?(?:pane|content|block|body|collapse|item)",
    re.I,
)
_SWITCH = re.compile(r"(?<![a-z])(?:tab(?:s|bed|list)?(?![a-z])|accordion|collapsible)", re.I)
_NO_PANEL = re.compile(
    r"paywall|premium|subscri|locked|menu|nav|modal|dialog|popup|drop|tooltip|search", re.I
)
_PLACES = re.compile("float|position")
_FONT = re.compile("font")
_ICON_FONT = re.compile(r"icons?\b|material symbols|google symbols|awesome", re.I)
# What the makers of icon fonts, and of styles with margin notes, tell sites to write.
_ICON_CLASS = re.compile(r"(?:material|google)-(?:icons|symbols)|(?:^| )(?:[\w-]+-)?icons?(?: |$)")
_NOTE_CLASS = re.compile(
    r"(?:side|margin|foot)-?note|tool-?tip[-_]*(?:text|content|body|inner)|popover-", re.I
)
_TARGETS = ("aria-controls", "data-target", "data-bs-target", "href")
_CONTROLLING = frozenset({"aria-controls", "data-toggle", "data-bs-toggle"})
# React streams a page's late parts in hidden elements, each followed by the call that shows it.
_STREAMED = re.compile(r'\$R[CSR]\((?:"[\w:]+",)?"(\w*S:\w+)"')
_PAINT = re.compile(
    r"(?:background(?:-color|-image)?\s*:|bgcolor=)\s*+(?![\"']?(?:#fff(?:fff)?|white)\b)", re.I
)
# Old HTML and SVG say with attributes what CSS says with properties.
_STYLED_TAGS = frozenset({"font", "table", "tr", "td", "th", "g", "text", "tspan"})
_STYLING = frozenset({"color", "bgcolor", "display", "visibility", "opacity"})
_TELLING = frozenset({"style", "hidden", "popover", "role", COMPUTED}) | _CONTROLLING | _STYLING


class Styles:
    """Tells how each element of one page appears.

    Ask it about elements in the page's order: a panel is known by the control that came before it.
    """

    def __init__(self, attributes: Attributes, source: str, *, computed: bool = False) -> None:
        links = (attributes.of[link].get("rel", "") for link in attributes.root.iter("link"))
        linked = any("stylesheet" in relation.lower() for relation in links)
        unpainted = not (linked or computed) and "@import" not in source and not _PAINT.search(source)
        self.canvas = Appearance(background=WHITE if unpainted else "")
        self._computed, self._controlled, self._has_tabs = computed, set[str](), False
        self._main: HtmlElement | None = None
        self._hiding: RuleIndex | None = None
        self._others: list[tuple[int, str, str]] = []  # rules that may undo the hiding
        self._showing: dict[re.Pattern[str], RuleIndex] = {}
        self._judged: dict[tuple[tuple[str, ...], Appearance], tuple[Appearance, bool]] = {}
        self._risks: dict[str, set[str]] = defaultdict(set)  # under a name, the tags that a rule may hide
        # Every other element appears as its parent does, unless the parent's appearance `reaches_in`.
        self.watched = set(attributes.having_any(_TELLING))
        for classes in _has_cue.among(attributes.by_class):
            if _by_convention(classes[:500]) or _is_switch(classes):
                self.watched.update(attributes.by_class[classes])
        if not computed:
            self._read(attributes, source)

    def _read(self, attributes: Attributes, source: str) -> None:
        root = attributes.root
        self.watched.update(root.iter("dialog"))
        hidden = [each for each in attributes.having("id", "S:") if "hidden" in attributes.of[each]]
        streamed = frozenset(_STREAMED.findall(source) if hidden else ())
        for element in hidden:
            if element.get("id") in streamed:
                del element.attrib["hidden"], attributes.of[element]["hidden"]
        mains = list(root.iter("main"))
        if len(mains) == 1 and not {"hidden", "style"} & {*mains[0].keys()}:
            self._main = mains[0]
        sheets = dict.fromkeys(
            style.text or ""
            for style in root.iter("style")
            if on_screen(style.get("media", "")) and style.getparent().tag not in ("noscript", "template")
        )
        if not sheets:
            return
        self._tree, hiding = SelectorTree(attributes), list[tuple[int, str, str]]()
        lacks, background = self._tree.names.isdisjoint, self.canvas.background
        for place, (selectors, body, firsts) in enumerate(chain.from_iterable(map(_rules, sheets))):
            if "" in firsts or not lacks(firsts):  # most of a site's rules are for its other pages
                hides = may_hide(body, background) and _MATTERS.search(body.lower())
                (hiding if hides else self._others).append((place, selectors, body))
        self._hiding = RuleIndex(self._tree, hiding)
        self._watch(self._hiding, attributes)

    def _watch(self, hiding: RuleIndex, attributes: Attributes) -> None:
        """Note the elements that these rules may hide.

        Where a rule's subject is only a tag, it notes the named element that the tag must lie in.
        """
        for key, filed in hiding.filed.items():
            if not isinstance(key, str):
                self.watched.add(key)
            elif key[0] in ".#":
                self._risks.setdefault(key, set())
            else:
                for filing, _ in filed:
                    above = (name for names in filing.chain[1:] for name in names if name[0] in ".#")
                    self._risks[next(above, "")].add(key)
        if anywhere := self._risks.pop("", None):
            self.watched.update([each for each in attributes.of if "*" in anywhere or each.tag in anywhere])
        classes = {name[1:] for name in self._risks if name[0] == "."}
        for written, elements in attributes.by_class.items() if classes else ():
            if not classes.isdisjoint(written.split()):
                self.watched.update(elements)
        self.watched.update([each for each in attributes.having("id") if f"#{each.get('id')}" in self._risks])

    def look(
        self, element: HtmlElement, tag: str, attributes: dict[str, str], parent: Appearance
    ) -> Appearance:
        """Return an element's appearance, given its parent's."""
        if parent.apart:
            parent = parent._replace(apart=False, reaches_in=parent.mutes_text or bool(parent.at_risk))
        if not (
            element in self.watched or tag in parent.at_risk or "*" in parent.at_risk or parent.mutes_text
        ):
            return parent
        for name in self._risks.keys() & self._tree.keys(element)[0] if self._risks else ():
            self._tree.step(len(self._risks[name]))
            if not parent.at_risk >= self._risks[name]:
                parent = parent._replace(at_risk=parent.at_risk | self._risks[name], reaches_in=True)
        if tag in ("html", "body") or element is self._main:
            return parent  # hidden only until a script has run, against flicker or framing
        if self._computed:
            look, _ = self._cascaded([], attributes.get(COMPUTED, ""), parent)
        else:
            look = self._by_own_styles(element, tag, attributes, parent)
        if look.gone or (look.mutes_text and not parent.mutes_text):
            return parent if self._can_be_opened(tag, attributes) else look
        self._note_control(element, attributes)
        return look

    def is_out_of_flow(self, element: HtmlElement, attributes: dict[str, str]) -> bool:
        """Return whether an element is drawn away from its place in the line."""
        style = self._declared(element, attributes, _PLACES)
        if style.get("float", "").startswith(("left", "right", "inline")):
            return True
        if style.get("position", "").startswith(("absolute", "fixed")):
            return True
        if attributes.get("role") in ("tooltip", "note", "doc-footnote"):
            return True
        return not self._computed and bool(_NOTE_CLASS.search(attributes.get("class", ""), 0, 200))

    def has_icon_font(self, element: HtmlElement, attributes: dict[str, str]) -> bool:
        """Return whether an element is set in a font of icons."""
        if _ICON_FONT.search(self._declared(element, attributes, _FONT).get("font-family", "")):
            return True
        names = f"{element.tag} {attributes.get('class', '')[:200]}"
        return element.tag != "a" and bool(_ICON_CLASS.search(names))

    def _declared(
        self, element: HtmlElement, attributes: dict[str, str], about: re.Pattern[str]
    ) -> Declarations:
        """Return what the rules that mention a property declare for an element."""
        indexes = (self._hiding, self._rules_about(about)) if self._hiding else ()
        reaching = sorted(rule for index in indexes for rule in index.reaching(element))
        inline = attributes.get(COMPUTED if self._computed else "style", "")
        return _merged((*(body for _, body in reaching), inline))

    def _by_own_styles(
        self, element: HtmlElement, tag: str, attributes: dict[str, str], parent: Appearance
    ) -> Appearance:
        inline = attributes.get("style", "")
        if tag in _STYLED_TAGS and (stated := attributes.keys() & _STYLING):
            inline = (
                "".join(f"{key.replace('bg', 'background-')}:{attributes[key]};" for key in stated) + inline
            )
        classes = attributes.get("class", "")
        assumed = _by_convention(classes[:500]) if _has_cue(classes) else ""
        if (
            "hidden" in attributes
            or "popover" in attributes
            or (tag == "dialog" and "open" not in attributes)
        ):
            assumed = "display:none"
        reaching = self._hiding.reaching(element) if self._hiding else []
        if not (reaching or assumed or (inline and _bears_on_text(inline)) or parent.mutes_text):
            return parent
        reaching.append(((0, 1, 0, 1 << 30), assumed))
        # Most of what is hidden is so by `display`, which spares the rules that do not mention it.
        for about in (_DISPLAY, _MATTERS):
            showing = self._rules_about(about).reaching(element) if self._hiding else []
            look, is_undisplayed = self._cascaded(reaching + showing, inline, parent)
            if is_undisplayed or not (look.gone or look.mutes_text):
                break
        return look

    def _rules_about(self, word: re.Pattern[str]) -> RuleIndex:
        if word not in self._showing:
            about = (rule for rule in self._others if word.search(rule[2].lower()))
            self._showing[word] = RuleIndex(self._tree, about)
        return self._showing[word]

    def _cascaded(
        self, reaching: list[tuple[Weight, str]], inline: str, parent: Appearance
    ) -> tuple[Appearance, bool]:
        """Apply the rules in order of weight. Returns the appearance, and whether it has `display: none`."""
        bodies = (*(body for _, body in sorted(reaching)), inline)
        if (bodies, parent) not in self._judged:
            style = _merged(bodies)
            self._judged[bodies, parent] = (
                compute_appearance(style, parent),
                style.get("display", "").startswith("none"),
            )
        return self._judged[bodies, parent]

    def _note_control(self, element: HtmlElement, attributes: dict[str, str]) -> None:
        self._has_tabs = self._has_tabs or _is_switch(attributes.get("role") or attributes.get("class", ""))
        if _CONTROLLING.isdisjoint(attributes) or attributes.get("aria-haspopup", "false") != "false":
            return
        is_tab = attributes.get("role") == "tab"
        if is_tab or next(element.iterancestors("nav", "header", "footer"), None) is None:
            targets = " ".join(attributes.get(name, "") for name in _TARGETS)
            self._controlled.update(target.lstrip("#") for target in targets.split())

    def _can_be_opened(self, tag: str, attributes: dict[str, str]) -> bool:
        if attributes.get("hidden") == "until-found":
            return True
        names = " ".join([attributes.get(key, "") for key in ("role", "class", "id")])[:500]
        is_controlled = attributes.get("id") in self._controlled
        is_panel = is_controlled or (self._has_tabs and _has_cue(names) and _PANEL.search(names))
        return bool(is_panel and not _NO_PANEL.search(f"{tag} {names}"))


def _merged(bodies: tuple[str, ...]) -> Declarations:
    """Return the declarations that win among these, which are in order of weight."""
    style: Declarations = {}
    for body in filter(None, bodies):
        for key, value in declarations(body).items():
            if "!" in value or "!" not in style.get(key, ""):
                style[key] = value
    return style


@lru_cache(maxsize=64)
def _rules(sheet: str) -> list[tuple[str, str, list[str]]]:
    """Return a sheet's rules, each with the first name in each of its selectors.

    A page needs one of those names for the rule to apply.
    """
    return [(selectors, body, _FIRST_NAME.findall(f",{selectors}")) for selectors, body in rules(sheet)]


def _is_switch(names: str) -> bool:
    return bool(_has_cue(names) and _SWITCH.search(names, 0, 200))


@lru_cache(maxsize=4096)
def _by_convention(classes: str) -> str:
    """Return the declarations that common CSS frameworks mean by these classes."""
    if _SHOWN_WHEN_WIDE.search(classes):
        return ""
    if _FOR_SCREEN_READERS.search(classes):
        return "clip:rect(0,0,0,0)"
    return "" if _UNDISPLAYED.isdisjoint(classes.split()) else "display:none"


def _bears_on_text(inline: str) -> bool:
    return bool(_PAINTS_OR_PLACES.search(inline.lower())) or may_hide(inline)
