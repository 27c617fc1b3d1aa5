"""Write formulas, and raised or lowered text, as plain text that keeps their meaning."""

from __future__ import annotations

import re
from itertools import islice

from lxml.html import HtmlElement

from collector.page.characters import tidy

_SIGNED_NUMBER = re.compile(r"[-−–+]?\d+[-−+]?|[-−+]")
_RAISE = str.maketrans("0123456789+-−–", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻")
_LOWER = str.maketrans("0123456789+-−–", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋")
_DIGITS = re.compile(r"\d+")
_NOTES = re.compile(r"\d+(?:[,–-] ?\d+)+|\d+\)")
_VARIABLE = re.compile(r"[-−+]?[^\W_](?:[\w.]*(?: ?[-−+*/×] ?[\w.]+)*)")
_DELIMITED = re.compile(r"\\\((.+)\\\)|\\\[(.+)\\\]|\$\$?(.+?)\$\$?|\{\\(?:display|text)style (.+)\}", re.S)
_NAMED_MATH = re.compile(r"(?<![a-z])(?:math|(?:la)?tex|arithmatex|formula(?:inl|dsp))(?![a-z])", re.I)
_DEEPEST_FORMULA = 50
_TEX = {
    "mfrac": r"\frac{%s}{%s}",
    "mroot": r"\sqrt[%s]{%s}",
    "msup": "%s^{%s}",
    "msub": "%s_{%s}",
    "msubsup": "%s_{%s}^{%s}",
    "mover": r"\overset{%s}{%s}",
    "munder": r"\underset{%s}{%s}",
    "munderover": "%s_{%s}^{%s}",
}


def shifted(text: str, before: str, *, raised: bool) -> str:
    """Write a superscript or subscript so that plain text still shows it.

    Set level, 10⁻⁴ would read as a subtraction, and a note's number would join the one before it.
    """
    word = text.strip()
    if _SIGNED_NUMBER.fullmatch(word):
        return text.translate(_RAISE if raised else _LOWER)
    if raised and _NOTES.fullmatch(word):
        return _DIGITS.sub(lambda digits: digits[0].translate(_RAISE), text)
    is_ending = raised and word.isalpha() and (len(word) > 1 or word in "eoaèªº")  # 3rd, 2e, Mme
    if is_ending or len(word) > 20 or not _VARIABLE.fullmatch(word) or before[-1:].isspace():
        return text
    sign = "^" if raised else "_"
    return text.replace(word, sign + (word if word.isalnum() else f"({word})"))


def find_formulas(root: HtmlElement) -> dict[HtmlElement, str]:
    """Return each MathML or MathJax formula as TeX, under the element that holds all its forms."""
    found = {}
    for math in root.iter("math"):
        holder = inner = math
        for outer in islice(math.iterancestors(), 3):
            others = list(islice((child for child in outer if child is not inner), 3))
            texts = [outer.text, inner.tail, *(other.tail for other in others)]
            if len(others) > 2 or any(text and text.strip() for text in texts):
                break
            if others:
                are_twins = all(each.get("aria-hidden") == "true" or each.get("alt") for each in others)
                holder = outer if are_twins else math
                break
            inner = outer
        stated = (each.text for each in math.iter("annotation") if "tex" in each.get("encoding", "").lower())
        found[holder] = _bare(next(filter(None, stated), "") or math.get("alttext") or _as_tex(math, 0))
    for script in root.iter("script"):
        if script.get("type", "").startswith("math/tex"):
            # Once MathJax has run, the formula that it drew comes just before its source.
            drawn = script.getprevious()
            if drawn is None or drawn.tag not in ("span", "div") or drawn.find(".//math") is None:
                found[script] = _bare(script.text or "")
    return found


def written_tex(element: HtmlElement, classes: str) -> str:
    """Return the TeX of an element that is named as a formula, from its text or its `alt`."""
    is_picture = element.tag == "img"
    text = element.get("alt", "") if is_picture else (element.text or "").strip()
    may_be_tex = text and (is_picture or _DELIMITED.fullmatch(text)) and not len(element)
    return _bare(text) if may_be_tex and _NAMED_MATH.search(classes) else ""


def _bare(tex: str) -> str:
    delimited = _DELIMITED.fullmatch(tex := tidy(tex))
    return "".join(delimited.groups("")).strip() if delimited else tex


def _as_tex(element: HtmlElement, depth: int) -> str:
    tag = element.tag
    if not isinstance(tag, str) or tag.startswith(("annotation", "mphantom")):
        return ""
    if not len(element) or depth > _DEEPEST_FORMULA:
        text = element.text_content().strip()
        return rf"\text{{{text}}}" if tag == "mtext" and text else re.sub(r"[{}%#&]", r"\\\g<0>", text)
    parts = [_as_tex(child, depth + 1) for child in element.iterchildren("*")]
    if tag in _TEX and _TEX[tag].count("%s") == len(parts):
        if tag in ("mroot", "mover", "munder"):
            parts.reverse()
        elif tag != "mfrac" and len(element[0]):
            parts[0] = f"{{{parts[0]}}}"
        return _TEX[tag] % tuple(parts)
    if tag == "mfenced":
        return "".join([element.get("open", "("), ",".join(parts), element.get("close", ")")])
    joined: str = (element.text or "").strip() + {"mtable": r" \\ ", "mtr": " & "}.get(tag, "").join(parts)
    return {"msqrt": r"\sqrt{%s}", "mtable": r"\begin{matrix}%s\end{matrix}"}.get(tag, "%s") % joined
