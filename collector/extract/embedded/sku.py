"""Finds the number by which a shop knows the product that a page offers."""

from __future__ import annotations

import re
from collections.abc import Iterator

from collector.extract.claims import Found
from collector.extract.embedded.own_product import OFFER, PRODUCT
from collector.extract.embedded.price import offered
from collector.extract.embedded.source import (
    DIGIT,
    Source,
    found_in_markup,
    found_in_text,
    once_per_page,
    words,
)
from collector.page.characters import Cues

_SHOPS_LABEL = (
    r"sku|asin|(?:item|product|article|art\.?|catalog(?:ue)?|stock)[ -]?(?:#|no\b\.?|nr\b\.?|number|code"
    r"|id\b)|(?:artikel|art\.?|bestell|produkt)[ -]?(?:nummer|nr\.?)|r[ée]f(?:[ée]rence|erencia)?\b\.?"
    r"|артикул|код(?: товара|(?=:))|c[óo]d(?:igo|ice)?\b\.?(?: (?:articolo|prodotto|de producto|do produto)"
    r"|(?= ?:))|kod produktu|ürün kodu|商品(?:番号|コード|编号|編號)|品番|상품번호"
)
_MAKERS_LABEL = r"(?:style|part)[ -]?(?:#|no\b\.?|number|code)|upc"
_CODE = r"(?=[\w./-]{0,40}\d)[A-Za-z0-9][\w./-]{2,40}(?<![./-])"
_LABELLED = re.compile(
    rf"(?<!\w)(?:(?P<shops>{_SHOPS_LABEL})|{_MAKERS_LABEL})[ :#|.：–-]*(?:(?P<code>{_CODE})(?!\w)|$)", re.I
)
_ONLY_CODE = re.compile(_CODE)
_LAST_WORD = re.compile(rf"(?:^|[:#|] ?| - )(?P<code>{_CODE})$")
_SKU_CUES = Cues("sku|code|number|id")
_SKU_NAME = re.compile(r"(?<![a-z])sku|(?:product|item|article)[-_]?(?:code|number|id)(?![a-z])", re.I)
_STATED = (rf"{PRODUCT}\.sku", rf"{OFFER}\.sku", r"(?:product:|og:)?sku")
_NEAR = 40  # blocks from the product's name


@once_per_page
def find_sku(page: Source) -> Found | None:
    """Return the shop's number, by preference one that is both in the markup and shown."""
    source, stated = offered(page), []
    for fact in source.facts(*_STATED):
        labelled = _LABELLED.match(fact.text) if " " in fact.text else None
        if len(fact.text) <= 50:
            stated.append(found_in_markup(fact, labelled["code"] if labelled else None))
    shown = sorted(_shown(source), key=lambda scored: -scored[0])
    if agreed := next((one for one in stated for _, seen in shown if seen.value == one.value), None):
        return agreed
    # Markup often holds a variant's internal number. The one printed for the buyer is the product's.
    several = len({fact.text for fact in page.facts(*_STATED)}) > 1
    if shown and shown[0][0] >= (2.5 if stated and not several else 0):
        return shown[0][1]
    others = source.facts(rf"{PRODUCT}\.productID", "product:retailer_(?:item_id|part_no)")
    return next(iter(stated), None) or next(
        (found_in_markup(f, f.text.removeprefix("sku:")) for f in others), None
    )


def _shown(source: Source) -> Iterator[tuple[float, Found]]:
    address = "".join(words(source.page.url.split("/", 3)[-1]))
    for weight, found in _codes(source):
        number, code = found.blocks[0], "".join(words(found.value))
        distinctive = (len(code) if weight else sum(map(str.isdigit, code))) >= 5
        in_address = distinctive and code in address
        if weight or in_address:
            yield weight + in_address - min(abs(number - source.anchor) / (2 * _NEAR), 0.9), found


def _codes(source: Source) -> Iterator[tuple[int, Found]]:
    """Yield each visible code, weighed by how plainly the page says that it is the shop's number."""
    for number, block in source.blocks.items():
        after = source.blocks.get(number + 1)
        is_label = len(block.text) < 40 and after and _ONLY_CODE.fullmatch(after.text)
        if len(block.text) >= 200 or not (is_label or DIGIT.search(block.text)):
            continue
        for label in _LABELLED.finditer(block.text):
            weight = 3 if label["shops"] else 1
            if label["code"]:
                yield weight, found_in_text(number, label[0], label["code"])
            elif after and label.start() == 0 and is_label:
                yield weight, found_in_text(after.number, after.text)
        if 0 < number - source.anchor < _NEAR and (last := _LAST_WORD.search(block.text)):
            yield 0, found_in_text(number, block.text, last["code"])
    for element in source.named(_SKU_CUES, _SKU_NAME, 1):
        for number, text in source.pieces(element):
            if len(text) < 50 and (last := _LAST_WORD.search(text)):
                yield 2, found_in_text(number, text, last["code"])
