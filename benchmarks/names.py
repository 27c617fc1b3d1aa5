"""Recall, precision and speed of name masking, on text whose names are labelled.

Usage: python benchmarks/names.py [--all] FILE.jsonl...

A line is {"text": ..., "names": [[start, end], ...]}. Only the documents whose text's SHA-256 starts with
an odd byte are scored, which sets the others aside for tuning; `--all` scores both. Recall is the share of
names with every letter and digit masked, and counts a dropped document's as missed. Precision is the share
of masked letters and digits that lie in a name.
"""

import hashlib
import json
import sys
import time
from collections import Counter
from pathlib import Path

from collector.errors import UnreadablePage
from collector.llm.pretrained.names import NameFinder


def letters(text, spans):
    return {place for start, end in spans for place in range(start, end) if text[place].isalnum()}


def score(finder, path, everything):
    counts, started = Counter(), time.process_time()
    for document in map(json.loads, path.read_text("utf-8").splitlines()):
        text, names = document["text"], document["names"]
        if hashlib.sha256(text.encode()).digest()[0] % 2 == 0 and not everything:
            continue
        counts.update(documents=1, names=len(names))
        try:
            masked = letters(text, ((each.start, each.end) for each in finder.find([text]).details[0]))
        except UnreadablePage:
            counts["dropped"] += 1
            continue
        whole = sum(letters(text, [name]) <= masked for name in names)
        counts.update(whole=whole, masked=len(masked), right=len(masked & letters(text, names)))
        counts.update(words=len(text.split()), named=bool(names), leaking=whole < len(names))
    print(
        f"{path.stem}: {counts['documents']} documents ({counts['dropped']} dropped), "
        f"{counts['names']} names, recall {counts['whole'] / counts['names']:.3f}, "
        f"precision {counts['right'] / max(1, counts['masked']):.3f}, "
        f"a name left in {counts['leaking']} of {counts['named']} documents, "
        f"{counts['words'] / (time.process_time() - started):,.0f} words a CPU second"
    )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    finder = NameFinder.installed()
    for sentence in ("This only loads the English model.", "Das hier lädt nur das deutsche Modell."):
        finder.find([sentence])
    for name in sys.argv[1:]:
        if name != "--all":
            score(finder, Path(name), "--all" in sys.argv)
