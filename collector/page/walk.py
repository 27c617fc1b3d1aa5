"""Walk an HTML tree once, sorting its text into visible blocks and hidden text."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise

from lxml import etree
from lxml.html import HtmlElement
from msgspec import Struct

from collector.html_tree import Attributes
from collector.page.appearance import Appearance
from collector.page.blocks import BETWEEN_CELLS, Container
from collector.page.characters import LINE_BREAK, Cues, smuggled, tidy, tidy_lines, without_invisible
from collector.page.layout import Layout, Run
from collector.page.marks import stated_language
from collector.page.notation import find_formulas, shifted, written_tex
from collector.page.symbols import ICON_NAME, emoji, pictured_value
from collector.page.tables import Grid, holds_data
from collector.page.visibility import COMPUTED, Styles

_NOT_TEXT = frozenset(
    "script style title desc metadata iframe noembed noframes annotation rp defs path".split()  # noqa: SIM905
)
_FALLBACKS = frozenset({"template", "datalist", "video", "audio", "canvas"})
_UNSEEN = Appearance("css")
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_KINDS = {
    "li": "item",
    "dt": "term",
    "blockquote": "quote",
    **dict.fromkeys(("pre", "xmp", "listing"), "code"),
    **dict.fromkeys(_HEADINGS, "heading"),
}
_BLOCKS = frozenset(_KINDS) | frozenset(
    """html body address article aside caption center dd details dialog div dl fieldset figcaption figure
    footer form header hgroup hr legend main menu nav noscript ol option p section select summary table tbody
    td textarea tfoot th thead tr ul""".split()  # noqa: SIM905
)
_MARKS = {
    "a": "link",
    "img": "image",
    **dict.fromkeys(("code", "kbd", "samp", "tt"), "code"),
    **dict.fromkeys(("b", "strong"), "strong"),
    **dict.fromkeys(("i", "em", "var", "cite", "dfn"), "emphasis"),
    **dict.fromkeys(("del", "s", "strike"), "struck"),
}
_CONTROLS = frozenset({"a", "button", "label", "option"})
# Each heads an entry of an accordion, such as an endpoint in an API's reference, and is that entry's text.
_IS_ENTRY = etree.XPath("not(@aria-haspopup) and .//div and count(.//text()[normalize-space()]) > 1")
_HAS_BUTTON = etree.XPath("boolean(descendant-or-self::button)")
_STAND_APART = _CONTROLS | {"time"}
_NOTE_HOLDERS = frozenset({"span", "small"})
_NOTE_WORDS = 3  # fewer are a badge or a large initial
_GOES_ON = re.compile(r"\s*(?:[,.;:!?]|[^\W\d])")
_BETWEEN_INNER_CELLS = " ¦ "
_REPLACING = frozenset({"del", "s", "strike", "ins"})
_CENTS = re.compile(r"cents?\b|decimal|fraction", re.I)
_GUTTER = re.compile(r"(?<![a-z])(?:lnt?|line[-_]?n(?:o|um|umber|r)s?|gutter)(?![a-z])", re.I)
_CODE_LINE = re.compile(r"(?:^|[ -])line(?: |$)")
_names_code = Cues("code|fragment|highlight")
_BLANK_LINES = re.compile(r"\A(?:[^\S\n]*\n)+")
_SCRIPT_NOTICE = re.compile(
    r"(?=.*(?:javascript|\bjs\b)).*(?:enabl|disabl|turn|requir|need|a[ck]tiv|habilit|abilit|включ|有効|启用)",
    re.I | re.S,
)
_BRACKETED = re.compile(r"\s*\[[^\d\]]{1,40}\]\s*")
_MARKUP = re.compile(r"<[^<>]*>")
_ROMAN = ((100, "c"), (90, "xc"), (50, "l"), (40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i"))
_NAMING = frozenset({"class", "id", "role", "itemprop", "data-testid", "data-test", "data-component"})
_NAMING_BUT_CLASS = _NAMING - {"class"}
_LONGEST_NAMES = 500
_SHAPING = frozenset({*_KINDS, "ol", "ul", "dd", "table", "tr"})  # these blocks change what they hold
_DEEPEST_NESTING = 8  # of lists and quotations: Markdown's readers give up soon after


class _Box(Struct):
    """What text inherits from the block-level elements around it."""

    kind: str = "paragraph"
    level: int = 0
    within: tuple[Container, ...] = ()
    grid: Grid | None = None
    count: _Count | None = None
    inner: str = ""  # in a table that lies in another's cell: "table", or "row" within one of its rows


class _Open(Struct):
    """An element that has been entered. A `Struct` is made in a fifth of a dataclass's time."""

    element: HtmlElement
    attributes: dict[str, str]
    parent: _Open
    start: int
    look: Appearance
    block: HtmlElement  # the nearest block-level element, which may be itself
    box: _Box
    linked: bool = False
    verbatim: bool = False  # in code, where spans only colour the text
    shift: str = ""  # sup or sub
    is_note: bool = False  # it stands beside the sentence that holds it, and is put in brackets


@dataclass(slots=True)
class _Row:
    element: HtmlElement
    grid: Grid
    cells: list[tuple[HtmlElement, str]] = field(default_factory=list)


class _Count:
    """The labels of a numbered list's items."""

    def __init__(self, element: HtmlElement) -> None:
        self._step = -1 if "reversed" in element.attrib else 1
        self._next = _integer(element.get("start"), len(element.findall("li")) if self._step < 0 else 1)
        self._type = element.get("type", "1")

    def label(self, item: HtmlElement) -> str:
        number = _integer(item.get("value"), self._next)
        self._next = number + self._step
        label = ""
        if self._type in ("a", "A") and 0 < number <= 26:
            label = chr(ord("a") + number - 1)
        elif self._type in ("i", "I") and 0 < number < 400:
            for worth, letters in _ROMAN:
                times, number = divmod(number, worth)
                label += letters * times
        return (label.upper() if self._type.isupper() else label) or str(number)


def _integer(text: str | None, default: int) -> int:
    return int(text) if text and re.fullmatch(r"\s*-?[0-9]{1,8}\s*", text) else default


def lay_out(attributes: Attributes, source: str, *, rendered: bool = False, literal: bool = False) -> Layout:
    """Cut a page's tree into visible blocks and hidden text.

    `literal` takes icons, side notes, inner tables and the frames of code as they stand in the markup.
    """
    if prepare_tree(attributes.root, rendered=rendered):
        attributes.read()
    styles = Styles(attributes, source, computed=rendered and COMPUTED in attributes.root.attrib)
    layout = _Walk(attributes, styles, noscript=False, literal=literal).run()
    # Most readers never see <noscript>, so it counts only where it is what the page has to say.
    fallbacks = (text for top, (_, text) in layout.undisplayed.items() if top.tag == "noscript")
    said = sum(len(text) for text in fallbacks if not asks_for_scripts(text))
    if said > sum(len(run.text) for run in layout.runs):
        return _Walk(attributes, styles, noscript=True, literal=literal).run()
    return layout


def prepare_tree(root: HtmlElement, *, rendered: bool) -> bool:
    """Change a tree into the one that a reader sees, and return whether elements were added or moved."""
    is_attached = rendered and COMPUTED in root.attrib  # a browser has attached the roots that it showed
    has_moved = not is_attached and _attach_shadow_roots(root)
    for button in list(root.iter("button")):
        if button.get("aria-expanded") is not None and _IS_ENTRY(button):
            button.tag = "div"
    return has_moved


def asks_for_scripts(text: str) -> bool:
    """Return whether a text is a notice such as "Please enable JavaScript"."""
    return len(text) < 400 and bool(_SCRIPT_NOTICE.match(text))


def _all_text(element: HtmlElement) -> str:
    texts = []
    walker = etree.iterwalk(element, events=("start", "end", "comment"))
    for event, node in walker:
        if event != "start":
            texts += [" " if node.tag in _BLOCKS else "", "" if node is element else node.tail or ""]
        elif node.tag in _NOT_TEXT:
            walker.skip_subtree()
        else:
            texts.append(node.text or "")
    return "".join(texts)


def _attach_shadow_roots(root: HtmlElement) -> bool:
    """Put declared shadow roots into the tree, and return whether there were any.

    A host shows its shadow root in place of its children, which go into the root's slots.
    """
    declared = [each for each in root.iter("template") if each.get("shadowrootmode")]
    for host, shadow in {each.getparent(): each for each in reversed(declared)}.items():
        slots = {slot.get("name", ""): slot for slot in reversed(list(shadow.iter("slot")))}
        given: dict[str, HtmlElement] = {"": host.makeelement("span")}
        given[""].text, host.text, shadow.tail = (host.text or "") + (shadow.tail or ""), None, None
        for child in [child for child in host if child is not shadow]:
            name = child.get("slot") or ""
            given.setdefault(name, host.makeelement("span")).append(child)
        for name, children in given.items():
            if not (len(children) or (children.text or "").strip()):
                continue
            if name in slots:
                slots[name].clear(keep_tail=True)
                slots[name].append(children)
            else:
                children.tag = "template"
                host.append(children)
        for style in shadow.iter("style"):
            style.text = ""  # it would apply to the whole page
        shadow.tag = "span"
    return bool(declared)


def _leads_somewhere(tag: str, target: str | None, heading_level: int) -> bool:
    """Return whether a link or control counts as a link.

    A bare anchor does not, nor a heading's link to itself or its button that folds a section.
    """
    target = target if tag == "a" else "#"
    return target is not None and not (heading_level and target.startswith("#"))


def _stands_apart(tag: str, attributes: dict[str, str]) -> bool:
    return tag in _STAND_APART or attributes.get("role") in ("tab", "button")


def _is_tool(element: HtmlElement, tag: str, attributes: dict[str, str], kind: str) -> bool:
    """Return whether an element is in the text but not of it: a line's number, a heading's ¶ or [edit]."""
    if kind == "code":
        is_gutter = "class" in attributes and _GUTTER.search(attributes["class"])
        return tag == "button" or bool(is_gutter and "".join(element.text_content().split()).isdecimal())
    if tag == "span":
        return bool(_BRACKETED.fullmatch(element.text_content())) and element.find("a") is not None
    if tag == "a" and "#" in attributes.get("href", ""):
        return element.text_content().strip() in ("¶", "#", "§", "🔗", "⚓")
    if tag == "td" and (beside := element.getnext()) is not None and element.getprevious() is None:
        if element.find(".//pre") is None or beside.find(".//pre") is None:
            return False
        numbers = [_integer(word, -1) for word in _all_text(element).split()]
        return min(numbers, default=-1) >= 0 and all(b == a + 1 for a, b in pairwise(numbers))
    return False


def _toolbars(root: HtmlElement) -> set[HtmlElement]:
    """Return what is drawn on the frame of each piece of code: its buttons, and the name of its language."""
    found = set()
    for code in root.iter("pre"):
        for inner in chain([code], islice(code.iterancestors(), 1)):
            frame = inner.getparent()
            if frame is None or frame.tag not in ("div", "figure") or len(frame) > 4:
                break
            for beside in frame.iterchildren("span", "div", "button"):
                if beside is not inner and len(beside) < 4:
                    label = "".join(beside.xpath(".//text()[not(ancestor::button)]")).strip().lower()
                    if label == stated_language(code) if label else _HAS_BUTTON(beside):
                        found.add(beside)
    return found


def _opens_with_line(box: HtmlElement) -> bool:
    """Return whether a box starts with a line of code.

    Some highlighters write no <pre>, but a box of lines.
    """
    return bool(len(box) and box[0].tag == "div" and _CODE_LINE.search(box[0].get("class", "")))


class _Walk:
    """The state of one pass over a tree."""

    def __init__(self, attributes: Attributes, styles: Styles, *, noscript: bool, literal: bool) -> None:
        root, self._attributes, self._styles = attributes.root, attributes.of, styles
        self._layout, self._code_boxes = Layout(root), _names_code.among(attributes.by_class)
        self._unseen = _FALLBACKS if noscript else _FALLBACKS | {"noscript"}
        self._formulas, self._literal = find_formulas(root), literal
        self._toolbars = set() if literal else _toolbars(root)
        self._parts = self._layout.parts
        self._open = _Open(root, {}, None, 0, styles.canvas, root, _Box())  # type: ignore[arg-type]
        self._start = 0  # of the block being gathered
        self._linked = 0
        self._muted: list[str] = []
        self._after_break = False
        self._gap = False  # the next word is not to touch the last
        self._control_end = -1  # where in `parts` the last link or control ended
        self._row: _Row | None = None
        self._tables = self._containers = 0

    def run(self) -> Layout:
        walker = etree.iterwalk(self._layout.root, events=("start", "end", "comment", "pi"))
        for event, element in walker:
            if event == "start":
                if not self._enter(element):
                    walker.skip_subtree()
                continue
            if event != "end":
                self._hide("comment", _MARKUP.sub(" ", element.text or ""))
            elif self._open.element is element:
                self._leave(element)
            if tail := element.tail:
                self._add(tail)
        self._end_block()
        return self._layout

    def _enter(self, element: HtmlElement) -> bool:
        """Open an element, and return whether to go on into its children.

        This runs a thousand times a page, so it calls little.
        """
        tag, parent, parts = element.tag, self._open, self._parts
        tex = self._formulas.get(element) if self._formulas else None
        if (tag in _NOT_TEXT and not tex) or element in self._toolbars:
            return False
        attributes, block, box = self._attributes[element], parent.block, parent.box
        look = parent.look
        if look.reaches_in or element in self._styles.watched or tag in self._unseen:
            look = _UNSEEN if tag in self._unseen else self._styles.look(element, tag, attributes, look)
            if look.gone and tag != "script":
                self._layout.undisplayed[element] = (len(parts), self._hide(look.gone, _all_text(element)))
                return False
        in_code, classes = box.kind == "code", attributes.get("class", "")
        may_be_tool = (
            in_code or tag == "td" or (box.level and tag == "span") or "#" in attributes.get("href", "")
        )
        if may_be_tool and _is_tool(element, tag, attributes, box.kind):
            return False
        is_note = False
        if in_code:
            if tag == "br":
                parts.append("\n")
            elif tag in _BLOCKS or _CODE_LINE.search(classes):
                self._end_code_line()
        elif tag in _BLOCKS:
            if len(parts) > self._start or self._muted:
                self._end_block()
            block = element
            if tag in _SHAPING or (tag == "div" and ("role" in attributes or classes in self._code_boxes)):
                box = self._box(element, tag, attributes, box)
                in_code = box.kind == "code"
            elif box.inner and tag in ("td", "th") and element.getprevious() is not None:
                parts.append(_BETWEEN_INNER_CELLS)
        elif tag == "br":
            self._line_break()
        elif not parent.verbatim and _MARKS.get(tag) != "code" and self._is_icon(element, tag, attributes):
            self._gap = True
            return False
        elif tag in _NOTE_HOLDERS and attributes and self._is_side_note(element, attributes):
            is_note = True
            self._add(" (")
        elif classes.endswith("title") and self._ends_breadcrumbs(element, box):
            self._end_block()
        elif look.apart or (
            len(parts) > self._start
            and not parent.verbatim
            and self._runs_into_last(element, tag, attributes)
        ):
            self._gap = True
        linked = parent.linked or (
            tag in _CONTROLS and _leads_somewhere(tag, attributes.get("href"), box.level)
        )
        mark, shift, text = _MARKS.get(tag), tag if tag in ("sup", "sub") else parent.shift, element.text
        if "style" in attributes and "line-through" in attributes["style"]:
            mark = mark or "struck"
        verbatim = parent.verbatim or in_code or mark == "code"
        if classes and text and len(parts) > self._start and parts[-1][-1].isdecimal():
            shift = "sup" if text.strip().isdecimal() and _CENTS.search(classes) else shift
        self._open = _Open(
            element, attributes, parent, len(parts), look, block, box, linked, verbatim, shift, is_note
        )
        if tag == "img" and not self._literal and (text := emoji(attributes)):
            mark = None
        if classes and (tag == "img" or (text and ("\\" in text or "$" in text))) and not (tex or verbatim):
            tex = written_tex(element, classes)
        if tex:
            mark, text = "math", tex
        if mark and not in_code and (linked or mark != "link") and not (mark == "image" and look.invisible):
            self._layout.marked.append((mark, element))
        if tag in ("svg", "rt", "input") and not (tex or self._enter_symbol(element, tag, attributes)):
            return False
        if text:
            self._add(text)
        return not tex

    def _ends_breadcrumbs(self, element: HtmlElement, box: _Box) -> bool:
        """Return whether an element gives the page's title after a line of links.

        It may be the only headline.
        """
        if not self._linked or box.kind != "paragraph" or self._row or (element.tail or "").strip():
            return False
        words = (element.text or "").split()
        return bool(words) and words == (self._layout.root.findtext("head/title") or "").split()

    def _is_icon(self, element: HtmlElement, tag: str, attributes: dict[str, str]) -> bool:
        """Return whether a font draws an element's text as a picture. In a table, that is a cell's value."""
        if self._literal or self._row or not (element.text and (attributes or "-" in tag)) or len(element):
            return False
        return bool(ICON_NAME.fullmatch(element.text)) and self._styles.has_icon_font(element, attributes)

    def _is_side_note(self, element: HtmlElement, attributes: dict[str, str]) -> bool:
        """Return whether an inline element is drawn beside its sentence, as a margin note or a tooltip is."""
        opened, parts = self._open, self._parts
        if self._literal or len(parts) == self._start or opened.verbatim or opened.box.level or opened.linked:
            return False
        after = element.tail or (
            element.getnext() is None and opened.element is not opened.block and opened.element.tail
        )
        if not (after and _GOES_ON.match(after)):
            return False
        note = element.text_content().strip()
        if len(note.split(maxsplit=_NOTE_WORDS)) < _NOTE_WORDS or note[0] in "([":
            return False
        if next(element.iterdescendants(*_BLOCKS), None) is not None:
            return False
        # With the stylesheet unknown, a phrase shows that it is placed elsewhere by touching a word.
        touches = len(parts[-1]) > 2 and parts[-1][-3:].isalnum() and not element.text_content()[0].isspace()
        opens = note[0].isupper() or (note[0].isdecimal() and note.endswith("."))
        return (touches and opens and "class" in attributes) or self._styles.is_out_of_flow(
            element, attributes
        )

    def _enter_symbol(self, element: HtmlElement, tag: str, attributes: dict[str, str]) -> bool:
        if tag == "svg" and next(element.iter("text", "foreignobject"), None) is None:
            if self._row and (name := attributes.get("aria-label") or element.findtext("title")):
                self._add(f" {name} ")  # in a table, an icon is its cell's value
            return False
        if tag == "rt":
            self._add("(")
        elif tag == "input" and attributes.get("type") == "checkbox" and "disabled" in attributes:
            self._add("☒ " if "checked" in attributes else "☐ ")  # nobody can change it, so it states a fact
        return True

    def _box(self, element: HtmlElement, tag: str, attributes: dict[str, str], outer: _Box) -> _Box:
        box = _Box(outer.kind, outer.level, outer.within, outer.grid, outer.count, outer.inner)
        if tag in _KINDS:
            box.kind, box.level = _KINDS[tag], _HEADINGS.get(tag, 0)
            if box.kind in ("item", "quote"):
                label = outer.count.label(element) if tag == "li" and outer.count else ""
                self._containers += 1
                inner = Container(box.kind, self._containers, label)
                box.within = (*outer.within[: _DEEPEST_NESTING - 1], inner)
        elif tag == "div":
            if attributes.get("role") == "heading":
                box.kind, box.level = "heading", min(6, max(1, _integer(attributes.get("aria-level"), 2)))
            elif attributes.get("class") in self._code_boxes and _opens_with_line(element):
                box.kind = "code"
        elif tag in ("ol", "ul"):
            box.count = _Count(element) if tag == "ol" else None
        elif tag == "dd" and box.kind == "term":
            box.kind = "paragraph"
        elif tag == "table":
            box.grid = None
            if self._row:
                box.inner = box.inner or ("table" if holds_data(element) and not self._literal else "")
            elif holds_data(element):
                self._tables += 1
                box.grid = Grid(self._tables)
        elif tag == "tr" and box.grid and not self._row:
            self._row = _Row(element, box.grid)
        elif tag == "tr" and box.inner:
            box.inner = "row"
        return box

    def _runs_into_last(self, element: HtmlElement, tag: str, attributes: dict[str, str]) -> bool:
        """Return whether an inline element touches the one before, though a stylesheet surely parts them."""
        if (ending := self._parts[-1])[-1].isspace():
            return False
        if self._control_end == len(self._parts) and _stands_apart(tag, attributes):
            self._parts.append(" ")
            return False
        last, classes = element.getprevious(), attributes.get("class")
        if last is None or last.tail or last not in self._layout.spans:
            return False
        if last.tag in _REPLACING or tag in _REPLACING:
            return True
        opening = (element.text or (len(element) and element[0].text) or " ")[0]
        if opening.isdecimal():  # two figures, unless an editor has cut a sentence in the middle of one
            return ending[-1].isdecimal() and ending.count(" ") < 3 and tag not in ("sup", "sub")
        if not (opening.isupper() and len(ending) > 2 and ending[-1].isalnum()):
            return False
        return bool(self._open.box.level or ((classes or last.get("class")) and not ending[-1].isupper()))

    def _leave(self, element: HtmlElement) -> None:
        opened, tag = self._open, element.tag
        box, attributes = opened.box, opened.attributes
        if tag == "rt":
            self._add(")")
        elif self._row and tag in ("td", "th") and len(element) and not self._literal:
            self._name_pictures(element, self._row)
        end = len(self._parts)
        self._layout.spans[element] = (opened.start, end)
        if opened.start < end and _stands_apart(tag, attributes):
            self._control_end = end
        if attributes and opened.start < end:
            if not _NAMING_BUT_CLASS.isdisjoint(attributes):
                names = " ".join([value for key, value in attributes.items() if key in _NAMING])
                self._layout.names[element] = names[:_LONGEST_NAMES]
            elif "class" in attributes:
                self._layout.names[element] = attributes["class"][:_LONGEST_NAMES]
        if opened.block is not element:
            if box.kind == "code":
                if tag in _BLOCKS and not (
                    opened.block.tag == "pre" and (element.tail or "").startswith("\n")
                ):
                    self._end_code_line(even_if_empty=end == opened.start)
            elif opened.is_note:
                self._parts.append(")")
            elif (
                (opened.look.apart and not self._is_initial(element))
                or (box.level and self._is_kicker(element))
                or (tag in _REPLACING and (element.tail or " ")[0].isdecimal())
            ):
                self._gap = True
        elif self._row and element is self._row.element:
            self._end_row(self._row)
        elif end > self._start or self._muted or self._row:
            if self._row and tag in ("td", "th") and next(element.iterancestors("tr")) is self._row.element:
                self._row.cells.append((element, tidy_lines("".join(self._parts[opened.start :]))))
            self._end_block()
            if tag == "tr" and box.inner and opened.parent.box.inner != "row":
                self._parts.append(LINE_BREAK)
        self._open = opened.parent

    def _name_pictures(self, cell: HtmlElement, row: _Row) -> None:
        """Give a cell that has only pictures their names. A table with no words is only a layout."""
        has_words = row.grid.rows or any(text for _, text in row.cells)
        is_blank = not "".join(self._parts[self._open.start :]).strip()
        if has_words and is_blank and (value := pictured_value(cell, self._layout.spans)):
            self._add(value)

    def _is_initial(self, element: HtmlElement) -> bool:
        """Return whether an element is a paragraph's large first letter, which floats beside its word."""
        is_letter = self._open.start == self._start and len((element.text or "").strip("\"'“‘«„")) == 1
        return is_letter and not self._literal and (element.tail or "")[:1].islower()

    def _is_kicker(self, element: HtmlElement) -> bool:
        """Return whether an element is a label at a heading's start, with no space before the headline."""
        after, opened = element.tail or "", self._open
        opens = opened.start == self._start and len(element.text or "") > 3 and not opened.verbatim
        return opens and after[:1].isupper() and " " in after.strip() and "class" in element.attrib

    def _add(self, text: str) -> None:
        around, parts = self._open, self._parts
        if text.isspace():
            if around.box.kind == "code":
                # Between the lines of a box, as against a <pre>, it is only the source's layout.
                if around.element is not around.block or around.element.tag != "div":
                    parts.append(text.replace("\n", LINE_BREAK) if self._row else text)
            elif len(parts) > self._start:
                parts.append(text)
        elif around.look.mutes_text:
            self._muted.append(text)
        else:
            if len(parts) > self._start:
                if around.shift:
                    text = shifted(text, parts[-1], raised=around.shift == "sup")
                elif self._gap and parts[-1][-1].isalnum() and (text[0].isalnum() or text[0] in "$€£¥₹"):
                    parts.append(" ")
            parts.append(text.replace("\n", LINE_BREAK) if self._row and around.box.kind == "code" else text)
            self._after_break = self._gap = False
            if around.linked:
                self._linked += len(" ".join(text.split()))

    def _line_break(self) -> None:
        if self._after_break and not self._open.box.level:
            self._end_block()
        else:
            self._add(" " if self._open.box.level else LINE_BREAK)
            self._after_break = True

    def _end_code_line(self, *, even_if_empty: bool = False) -> None:
        if len(self._parts) > self._start and (even_if_empty or "\n" not in self._parts[-1][-1:]):
            self._parts.append(LINE_BREAK if self._row else "\n")

    def _hide(self, how: str, text: str) -> str:
        if secret := smuggled(text):
            self._layout.hidden.append(("invisible-unicode", secret))
        if text := tidy(text):
            self._layout.hidden.append((how, text))
        return text

    def _end_block(self) -> None:
        if self._muted:
            text, element = self._hide("css", "".join(self._muted)), self._open.block
            self._layout.undisplayed.setdefault(element, (len(self._parts), text))
            self._muted.clear()
        if len(self._parts) == self._start:
            return
        if self._row:
            self._parts.append(" " if self._open.box.inner == "row" else LINE_BREAK)
            return
        raw, box = "".join(self._parts[self._start :]), self._open.box
        if box.kind == "code":
            lines = without_invisible(raw).replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")
            text = _BLANK_LINES.sub("", lines).rstrip()
        else:
            text = tidy_lines(raw)
        self._keep(raw, Run(text, self._open.block, 0, 0, 0, box.kind, box.level))

    def _end_row(self, row: _Row) -> None:
        self._row = None
        raw = "".join(self._parts[self._start :])
        if "".join(tidy(raw).split()) != "".join(word for _, text in row.cells for word in text.split()):
            self._end_block()  # text outside any cell: it has no column, and must not be lost
            return
        cells, columns = row.grid.place(row.element, row.cells)
        text = BETWEEN_CELLS.join(cells).strip() if any(text for _, text in row.cells) else ""
        grid = row.grid
        self._keep(raw, Run(text, row.element, 0, 0, 0, "row", 0, grid.number, grid.rows, cells, (), columns))

    def _keep(self, raw: str, run: Run) -> None:
        if not raw.isascii() and (secret := smuggled(raw)):
            self._layout.hidden.append(("invisible-unicode", secret))
        if run.text:
            run.start, run.end, run.within = self._start, len(self._parts), self._open.box.within
            run.linked = min(1.0, self._linked / len(run.text))
            self._layout.runs.append(run)
        self._start, self._linked, self._after_break = len(self._parts), 0, False
