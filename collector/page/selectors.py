"""Find which rules of a page's own stylesheets reach an element.

cssselect2 takes a quarter of a millisecond to compile a selector, so it is left only those that are not
plainly written, and only once their tags and names have been found in the right places.
"""

from __future__ import annotations

import re
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import cssselect2
import tinycss2
from lxml.html import HtmlElement

from collector.errors import UnreadablePage
from collector.html_tree import Attributes
from collector.page.css import LONGEST_SELECTOR, alternatives

Weight = tuple[int, ...]  # ids, classes, tags, place in the sheet
_MOST_STEPS = 10_000_000
# Tags, classes and ids, each within the one before. Most selectors are no more, and need no compiling.
_PLAIN_SELECTOR = re.compile(r"(?:(?:[a-z][a-z\d-]*+|[.#]-?[a-zA-Z_][\w-]*+)++ ?)++", re.ASCII)
_BRACKET = re.compile(r"[(\[\\]")  # and whatever else may hide a comma
_FLAT_NAME = re.compile(r"[.#][^\x00-,./:-@\[-^`{-\x7f]+")
_PLAIN_TOKEN = re.compile(r"[.#]?[\w-]+")
_NOT_AT_REST = frozenset({":hover", ":focus", ":active", ":before", ":after"})
_ONLY_VALUE = re.compile(r"""[^\[]*+\[[\w-]++[~|^$*]?=["']?([\w-]++)["']?\][^\[]*+""")


class _Filing(NamedTuple):
    """A selector, with what is needed to rule most elements out without compiling it."""

    selector: str
    needed: frozenset[str]  # the classes and ids without which it matches nothing on a page
    key: str  # the narrowest thing that its subject must bear: `#id`, `.class`, `[attribute`, a tag or `*`
    chain: tuple[frozenset[str], ...]  # the tag and names that its subject must bear, then its ancestors
    weight: Weight | None  # its specificity, if the chain is all that it asks for


@lru_cache(maxsize=8192)
def _filing(selector: str) -> _Filing | None:
    """Analyse a selector, or return None if it does not apply to a page that nobody is touching."""
    if len(selector) > LONGEST_SELECTOR:
        return None
    if _PLAIN_SELECTOR.fullmatch(selector):
        compounds = [_PLAIN_TOKEN.findall(compound) for compound in reversed(selector.split())]
        ids, classes = selector.count("#"), selector.count(".")
        weight: Weight | None = (ids, classes, sum(map(len, compounds)) - ids - classes)
        every = list(chain.from_iterable(compounds))
    else:
        _, tokens = next(alternatives(selector))
        if any(token in _NOT_AT_REST or token.startswith("::") for token in tokens):
            return None
        (compounds, every), weight = _compounds(tokens), None
    needed = frozenset([key for key in every if key[0] in ".#"])
    links = tuple([frozenset([key for key in keys if key[0] != "["]) for keys in compounds])
    return _Filing(selector, needed, min(compounds[0], key=_breadth, default="*"), links, weight)


def _compounds(tokens: list[str]) -> tuple[list[list[str]], list[str]]:
    """Return the keys of the subject and of each ancestor, and all keys, which include those of siblings."""
    compounds: list[list[str]] = [[]]
    every, combinator = [], ""
    for token in tokens:
        if token.isspace() or token in ">+~":
            combinator += token
            continue
        if combinator:
            if combinator.strip() in ("+", "~"):
                del compounds[0]  # a sibling is no ancestor
            compounds.insert(0, [])
            combinator = ""
        if token[0] in ".#" and len(token) > 1:
            name = tinycss2.parse_one_component_value(f"a{token[1:]}").value[1:] if "\\" in token else ""
            every.append(token[0] + name if name else token)
        elif token[0].isalpha() or (token[0] == "[" and token[1:2].isalpha()):
            every.append(token.lower())
        elif token == ":root":
            every.append("html")
        else:
            continue
        compounds[0].append(every[-1])
    return compounds, every


def _breadth(key: str) -> int:
    return {"#": 0, ".": 1, "[": 2, "*": 4}.get(key[0], 3)


@lru_cache(maxsize=4096)
def _compiled(selector: str) -> Any:
    """Compile a selector, or return None if it is invalid or styles something other than an element."""
    try:
        [compiled] = cssselect2.compile_selector_list(selector)
    except (ValueError, SyntaxError, RecursionError, MemoryError, NotImplementedError):
        return None
    return None if compiled.pseudo_element or compiled.never_matches else compiled


class SelectorTree:
    """A page as selectors see it. One can take exponential time, so its steps are counted."""

    def __init__(self, attributes: Attributes) -> None:
        self.attributes, root = attributes, attributes.root
        self.names = {f"#{attributes.of[element]['id']}" for element in attributes.having("id")}
        self.names.update([f".{name}" for name in set(" ".join(attributes.by_class).split())])
        self._keys: dict[HtmlElement, tuple[set[str], HtmlElement | None]] = {}
        # A cycle would keep the whole page in memory until the garbage collector's next round.
        self._nodes: dict[HtmlElement, _Wrapper] = {root: _Wrapper.from_html_root(root)}
        self._nodes[root].tree = weakref.proxy(self)
        self._steps_left = _MOST_STEPS

    def step(self, steps: int = 1) -> None:
        """Count work against the page's limit. Raises UnreadablePage when that is spent."""
        self._steps_left -= steps
        if self._steps_left < 0:
            raise UnreadablePage("too-complex", "its stylesheets take too long to apply")

    def node(self, element: HtmlElement) -> _Wrapper:
        """Return an element as cssselect2 reads it. Only the children of its ancestors are wrapped."""
        above, current = [], element
        while current not in self._nodes:
            current = current.getparent()
            above.append(current)
        for parent in reversed(above):
            self._nodes.update((child.etree_element, child) for child in self._nodes[parent].iter_children())
        return self._nodes[element]

    def keys(self, element: HtmlElement) -> tuple[set[str], HtmlElement | None]:
        """Return an element's tag, id and classes, and its parent."""
        if element not in self._keys:
            stated = self.attributes.of[element]
            keys = {element.tag, f"#{stated.get('id', '')}"}
            keys.update([f".{name}" for name in stated.get("class", "").split()])
            self._keys[element] = keys, element.getparent()
        return self._keys[element]

    def weigh(self, filing: _Filing, element: HtmlElement) -> Weight | None:
        """Return the selector's specificity if it matches the element, and otherwise None."""
        keys, above = self.keys(element)
        if not filing.chain[0] <= keys:
            return None
        for wanted in filing.chain[1:]:
            while True:
                if above is None:
                    return None
                self._steps_left -= 1
                keys, above = self._keys.get(above) or self.keys(above)
                if wanted <= keys:
                    break
        if filing.weight:
            return filing.weight
        compiled = _compiled(filing.selector)
        return compiled.specificity if compiled and compiled.test(self.node(element)) else None


class _Wrapper(cssselect2.ElementWrapper):  # type: ignore[misc]
    """The library's view of an element, in which each move to another element counts as steps."""

    tree: SelectorTree

    @property
    def ancestors(self) -> Iterator[_Wrapper]:
        return self._along("parent", 1)

    @property
    def previous_siblings(self) -> Iterator[_Wrapper]:
        return self._along("previous", 3)

    def _along(self, link: str, steps: int) -> Iterator[_Wrapper]:
        node = self
        while (node := getattr(node, link)) is not None:
            self.tree.step(steps)
            yield node

    def iter_children(self) -> Iterator[_Wrapper]:
        self.tree.step(3 * len(self.etree_children))
        for child in super().iter_children():
            child.tree = self.tree
            yield child


class RuleIndex:
    """Rules filed under a name that their subject must bear, so that an element meets few of them.

    One that asks only for an attribute is filed under each element that may have it.
    """

    def __init__(self, tree: SelectorTree, rules: Iterable[tuple[int, str, str]]) -> None:
        """File the rules. Each is its place in the page's sheets, its selectors and its declarations."""
        self._tree = tree
        self.filed: dict[str | HtmlElement, dict[tuple[_Filing, str], int]] = defaultdict(dict)
        for place, selectors, body in rules:
            is_flat = not _BRACKET.search(selectors)
            for selector in selectors.split(",") if is_flat else dict(alternatives(selectors)):
                if is_flat and not tree.names.issuperset(_FLAT_NAME.findall(selector)):
                    continue
                if (filing := _filing(selector.strip())) and filing.needed <= tree.names:
                    for key in self._keys_of(filing):
                        self.filed[key][filing, body] = place

    def _keys_of(self, filing: _Filing) -> Iterable[str | HtmlElement]:
        if filing.key[0] != "[":
            return [filing.key]
        value = _ONLY_VALUE.fullmatch(filing.selector)
        elements = self._tree.attributes.having(filing.key[1:], value[1] if value else "")
        self._tree.step(len(self._tree.attributes.of) // 20 + len(elements))
        return elements

    def reaching(self, element: HtmlElement) -> list[tuple[Weight, str]]:
        """Return the weight and declarations of each rule that matches an element."""
        found: list[tuple[Weight, str]] = []
        for key in self.filed.keys() & ["*", element, *self._tree.keys(element)[0]]:
            for (filing, body), place in self.filed[key].items():
                self._tree.step()
                if weight := self._tree.weigh(filing, element):
                    found.append(((*weight, place), body))
        return found
