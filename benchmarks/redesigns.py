"""Tries `refresh` and `learn --repair` on a real django-oscar shop, whose templates and products it changes.

Usage: python -m benchmarks.redesigns PYTHON [TRIAL...], where PYTHON has django-oscar and sorl-thumbnail.

A redesign must give right values, or else raise an alarm and be mended. A change of products must raise none.
The right values are those that were put into the shop's database. The exit status is 1 if a trial fails.
"""

import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from collector import Collection
from collector.errors import CollectorError

PRODUCTS = 24
DETAIL, STOCK = "oscar/catalogue/detail.html", "oscar/catalogue/partials/stock_record.html"
FIELDS = {"title": "string", "price": "number", "upc": "string", "stock": "string", "description": "string"}
WORDS = (
    "amber",
    "brook",
    "cedar",
    "dune",
    "ember",
    "fjord",
    "grove",
    "heath",
    "inlet",
    "moss",
    "tarn",
    "vale",
)
PRICE = r'<p class="price_color">(\{\{.*?\}\})</p>'
HIGHER = '£{{ session.price.excl_tax|add:"15" }}.00'
ROW = r"(?s)<tr>\s*<th>(.*?)</th>\s*<td>(.*?)</td>\s*</tr>"

# Each is a list of replacements in Oscar's templates.
REDESIGNS = {
    "list-price": [
        (STOCK, PRICE, rf'<p class="price_color">{HIGHER}</p><p class="ours">\1</p>'),
        (DETAIL, '"UPC"', '"Article no."'),
        (DETAIL, r'"Price \((\w+)\. tax\)"', r'"Cost, \1. VAT"'),
    ],
    "new-classes": [
        (STOCK, "price_color", "amount"),
        (STOCK, ' availability"', ' supply"'),
        (DETAIL, "product_main", "summary"),
        (DETAIL, "product_page", "item"),
    ],
    "no-table": [
        (DETAIL, ROW, r'<li><span class="key">\1</span> <span class="value">\2</span></li>'),
        (DETAIL, r'<table class="table table-striped">', '<ul class="facts">'),
        (DETAIL, "</table>", "</ul>"),
        (DETAIL, r"<p>(\{\{ product.description.*?\}\})</p>", r'<div class="blurb">\1</div>'),
    ],
    "brand-first": [
        (DETAIL, r"<h1>(.*?)</h1>", r'<h1>From the Depot, no. {{ product.pk }}</h1><h2 class="name">\1</h2>'),
        (DETAIL, r"(<p>\{\{ product.description)", r"<p>Order today, and it is sent tomorrow.</p>\1"),
    ],
    "new-theme": [
        (DETAIL, r'\{% extends "oscar/layout.html" %\}', '<html lang="en"><body><div id="shop">'),
        (DETAIL, r"(?s)\{% block (title|description|extrascripts) %\}.*?\{% endblock %\}", ""),
        (DETAIL, r'class="([a-z_]+)', r'class="x-\1'),
        (DETAIL, ROW, r"<div><b>\1</b> <i>\2</i></div>"),
        (DETAIL, "<(/?)table", r"<\1section"),
        (STOCK, PRICE, r'<div class="tag"><strong>\1</strong></div>'),
    ],
}
STRUCK = [(STOCK, PRICE, rf'<s><p class="price_color">{HIGHER}</p></s><p class="now">\1</p>')]


def product(number):
    draw = random.Random(number)
    sentences = (" ".join(draw.choices(WORDS, k=12)).capitalize() + "." for _ in range(4))
    return {
        "title": " ".join(draw.sample(WORDS, 3)).title(),
        "price": draw.randrange(1200, 6000) / 100,
        "upc": f"{draw.getrandbits(48):012x}",
        "count": draw.randrange(1, 30) if number % 4 else 0,
        "description": " ".join(sentences),
    }


def right(each):
    stock = f"In stock ({each['count']} available)" if each["count"] else "Unavailable"
    return {name: each.get(name, stock) for name in FIELDS}


def sale(products, every=1):
    return [
        p | {"price": round(p["price"] * 0.8, 2)} if n % every == 0 else p for n, p in enumerate(products)
    ]


class Shop:
    """The shop's process, whose templates and products can be replaced."""

    def __init__(self, process, folder):
        self._process, self._own = process, folder / "templates"
        self.url, self._stock_templates = json.loads(process.stdout.readline())

    def show(self, products, replacements=()):
        shutil.rmtree(self._own, ignore_errors=True)
        for name, old, new in replacements:
            file = self._own / name
            before = (file if file.exists() else Path(self._stock_templates, name)).read_text()
            after, count = re.subn(old, new, before)
            if not count:
                raise SystemExit(f"this version of Oscar has no {old!r} in {name}")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(after)
        print(json.dumps(products), file=self._process.stdin, flush=True)
        self._process.stdout.readline()


def taught(shop, products, folder):
    """Collect the shop as a new user would: three examples, `learn`, and a replay."""
    properties = {name: {"type": kind} for name, kind in FIELDS.items()}
    (folder / "schema.json").write_text(json.dumps({"type": "object", "properties": properties}))
    policy = {"scope": {"private_addresses": ["127.0.0.1/32"]}, "pace": {"delay_seconds": 0}}
    (folder / "policy.json").write_text(json.dumps(policy))
    shop.show(products)
    with Collection(folder / "taught") as collection:
        collection.run(
            f"{shop.url}/sitemap.xml", policy=folder / "policy.json", schema=folder / "schema.json"
        )
        urls = {int(re.findall(r"\d+", each.url)[-1]): each.url for each in collection.records()}
        lines = (json.dumps({"url": urls[n + 1], "data": right(products[n])}) for n in (3, 4, 5))
        (folder / "examples.jsonl").write_text("\n".join(lines))
        collection.learn(examples=folder / "examples.jsonl", out=folder / "learned.yaml")
        collection.replay(schema=folder / "learned.yaml")
        if count_right(collection, products) != len(products):
            raise SystemExit("the rules are wrong before anything has changed")


def count_right(collection, products):
    given = [each.data for each in collection.records(status="complete")]
    return sum(right(each) in given for each in products)


def trial(shop, folder, products, replacements, is_redesign):
    """Change the shop, refresh, and repair if there is an alarm. Return whether all ended well, and how."""
    shop.show(products, replacements)
    with Collection(folder) as collection:
        alarms = collection.refresh().alarms
        told = "alarm on " + ", ".join(str(each.field) for each in alarms) if alarms else "no alarm"
        if alarms and is_redesign:
            try:
                fit = collection.learn(repair=True, out=folder / "repaired.yaml").repair
            except CollectorError as error:
                return False, f"{told}; {error}"
            told += f"; {fit.agreed} of {fit.pages} pages agree"
            alarms = collection.replay(schema=folder / "repaired.yaml").alarms
            # The repaired rules must last, so the prices change once more.
            shop.show(products := sale(products), replacements)
            alarms += collection.refresh().alarms
            told += "; an alarm again" if alarms else ""
        count = count_right(collection, products)
    return not alarms and count == len(products), f"{told}; {count} of {len(products)} right"


def main(python, *only):
    products = [product(n) for n in range(PRODUCTS)]
    # While a shop is redesigned, some of its prices really change.
    trials = {name: (sale(products, every=6), each, True) for name, each in REDESIGNS.items()}
    trials |= {
        "sale": (sale(products), (), False),
        "struck-out-sale": (sale(products), STRUCK, False),
        "restock": ([each | {"count": each["count"] + 40} for each in products], (), False),
        "new-products": ([product(n) for n in range(PRODUCTS + 8)], (), False),  # last, as they stay
    }
    failed = False
    with tempfile.TemporaryDirectory() as name:
        folder, site = Path(name), Path(__file__).with_name("oscar_site.py")
        command = [python, "-P", site, folder]  # without this folder on its path, where names clash
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            shop = Shop(process, folder)
            taught(shop, products, folder)
            for each in only or trials:
                shutil.copytree(folder / "taught", folder / each)
                is_well, told = trial(shop, folder / each, *trials[each])
                print(f"{'ok' if is_well else 'FAILED':7}{each}: {told}", flush=True)
                failed |= not is_well
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
