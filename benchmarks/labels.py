"""How well `classify` and `diagnose` do on real pages, and how fast labelling is.

Usage, from the checkout: python -m benchmarks.labels PAGES.jsonl.gz [PART...]

Each line has `site`, `kind` and `text`. The published figures use the `dev/` pages of Murrough Foley's WCXB
(CC BY 4.0), cut to 600 words. The parts are accuracy, suspects, least-certain, shortcut, shift and speed.
The quarter of the sites that `is_held_out` names played no part in choosing the classifier's settings.
"""

import gzip
import hashlib
import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import mean

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.measure import measure
from collector import Collection
from collector.labels.exported import LabelledRow, LabelledRows
from collector.labels.shift import shift as shift_between
from collector.labels.student import LabelledText, Student
from tests.support.datasets import Stocked, entry
from tests.support.labels import labelled, labels_file

SEEDS = range(10)


def is_held_out(page):
    return hashlib.sha256(page["site"].encode()).digest()[0] % 4 == 0


def diagnosed(folder, pages):
    rows = ({"id": p["url"], "url": p["url"], "data": {"text": p["text"], "kind": p["kind"]}} for p in pages)
    (folder / "train.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return Collection().diagnose(folder, "kind")


def compared(here, there):
    """The part of `diagnose` that `--against` adds."""
    ours, theirs = (
        [LabelledRow(p["url"], p["url"], p["site"], "en", p["text"], p["kind"]) for p in pages]
        for pages in (here, there)
    )
    return shift_between(ours, LabelledRows(theirs, theirs, len(theirs), 0, []), "there")


def accuracy(pages, folder):
    Stocked(folder).job(entry(page["url"], text=page["text"]) for page in pages)
    given = {page["url"]: page["kind"] for page in pages if not is_held_out(page)}
    with Collection(folder / "collection") as collection:
        report = collection.classify("kind", labels=labels_file(folder / "labels.csv", given))
        found = labelled(collection)
    tested = [(found[page["url"]], page["kind"]) for page in pages if is_held_out(page)]
    print(
        f"Taught on {len(given):,} pages, it reported {report.accuracy.by_site:.3f}. On the {len(tested)} of "
        f"other sites it got {mean(label.value == kind for label, kind in tested):.3f}, with a mean "
        f"confidence of {mean(label.confidence for label, _ in tested):.3f}."
    )
    print(f"Over all pages, in five folds by site: {diagnosed(folder, pages).accuracy}")


def suspects(pages, folder):
    kinds, found = sorted({page["kind"] for page in pages}), []
    for seed in SEEDS:
        draw = random.Random(seed)
        flipped = {
            page["url"]: draw.choice([kind for kind in kinds if kind != page["kind"]])
            for page in draw.sample(pages, len(pages) // 10)
        }
        diagnosis = diagnosed(folder, [p | {"kind": flipped.get(p["url"], p["kind"])} for p in pages])
        found.append(sum(each.url in flipped for each in diagnosis.suspects[:100]))
    print(f"Flipped labels among the first 100 suspects: {mean(found):.1f} on average, of {found}")


def least_certain(pages, _):
    """From 50 random labels to 400, 50 at a time. Each seed tests on another quarter of the sites."""

    def macro_f1(pool, tested, by_margin):
        taught, rest = pool[:50], pool[50:]
        while True:
            if by_margin or len(taught) == 400:
                student = Student([LabelledText(page["text"], page["site"], page["kind"]) for page in taught])
            if len(taught) == 400:
                guessed = [value for value, *_ in student.guesses([page["text"] for page in tested])]
                return f1_score([page["kind"] for page in tested], guessed, average="macro")
            if by_margin:
                margins = [margin for *_, margin in student.guesses([page["text"] for page in rest])]
                rest = [rest[number] for number in np.argsort(margins, kind="stable")]
            taught, rest = taught + rest[:50], rest[50:]

    scores, sites = [], sorted({page["site"] for page in pages})
    for seed in SEEDS:
        draw = random.Random(seed)
        unseen = set(draw.sample(sites, len(sites) // 4))
        pool = [page for page in draw.sample(pages, len(pages)) if page["site"] not in unseen]
        tested = [page for page in pages if page["site"] in unseen]
        scores.append([macro_f1(pool, tested, by_margin) for by_margin in (True, False)])
    chosen, drawn = map(mean, zip(*scores, strict=True))
    wins = sum(a > b for a, b in scores)
    print(f"Macro-F1 at 400 labels: least-certain {chosen:.3f}, random {drawn:.3f}; ahead in {wins} of 10")


def shortcut(pages, folder):
    """The sites that have several pages, each with a label by the toss of a coin, and then with their own."""
    sizes = Counter(page["site"] for page in pages)
    several, found = [page for page in pages if sizes[page["site"]] >= 3], []
    for seed in SEEDS:
        tossed = [page | {"kind": random.Random(f"{seed}{page['site']}").choice("ab")} for page in several]
        found.append(diagnosed(folder, tossed))
    at_random, by_site = (
        mean(getattr(each.accuracy, way) for each in found) for way in ("random", "by_site")
    )
    print(
        f"A coin for each site ({len(several)} pages): called a shortcut in "
        f"{sum(bool(each.shortcut.found) for each in found)} of 10; accuracy {at_random:.2f} at random, "
        f"{by_site:.2f} by site. The true kinds: {diagnosed(folder, pages).shortcut.found}"
    )


def shift(pages, _):
    halves, thinned, cut = [], [], []
    for seed in SEEDS:
        draw = random.Random(seed)
        mixed = draw.sample(pages, len(pages))
        here, there = mixed[::2], mixed[1::2]
        halves.append(compared(here, there))
        fewer = [page for page in there if page["kind"] != "article" or draw.random() < 0.25]
        thinned.append(compared(here, fewer))
        short = [page | {"text": " ".join(page["text"].split()[:150])} for page in there]
        cut.append(compared(here, short))
    for name, found in (("Random halves", halves), ("Fewer articles", thinned), ("Shorter texts", cut)):
        scores = {way: round(mean(each.accuracy[way] for each in found), 3) for way in found[0].accuracy}
        print(
            f"{name}: {Counter(each.kind for each in found)}, AUC {mean(e.auc for e in found):.2f}, {scores}"
        )


def speed(pages, folder):
    """The whole command, teaching included, on the pages over and over."""
    for count in (10_000, 100_000):
        (place := folder / str(count)).mkdir()
        urls = [f"{pages[n % len(pages)]['url']}/{n}" for n in range(count)]
        stocked = Stocked(place)
        stocked.job(entry(url, text=pages[n % len(pages)]["text"]) for n, url in enumerate(urls))
        stocked.workspace.close()
        labels_file(place / "labels.csv", zip(urls[:1000], (page["kind"] for page in pages), strict=False))
        took = measure(
            sys.executable, "-m", "collector", "classify", "kind", "--labels", "labels.csv", cwd=place
        )
        print(
            f"{count:,} records: {took.cpu_seconds:.0f} CPU s, {took.seconds:.0f} s, {took.megabytes:.0f} MB"
        )


def main(file, *names):
    with gzip.open(file) as lines:
        pages = [p | {"url": f"https://{p['site']}/{n}"} for n, p in enumerate(map(json.loads, lines))]
    for part in (accuracy, suspects, least_certain, shortcut, shift, speed):
        if not names or part.__name__.replace("_", "-") in names:
            with tempfile.TemporaryDirectory() as folder:
                part(pages, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
