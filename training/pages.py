"""Folders of labelled pages, and the label that each block of a page gets from them."""

from __future__ import annotations

import gzip
import hashlib
import json
import re
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from collector.page.layout import Layout
from collector.page.parse import Parsed
from collector.page.reader.model import Array
from collector.page.scan import scan
from collector.policy.signals import response_signals
from collector.policy.use import restricted_uses
from collector.values import Document, Head, Tokens

FOLDS = 3
UNLABELLED = -1
_WORD = re.compile(r"\w+")
_RUN = 4  # words
_LEAST_FOUND = 0.6  # of a labelled text: with less, the label is of another version of the page


@dataclass(frozen=True)
class LabelledPage:
    """A saved page, and its line of `gold.jsonl`."""

    folder: Path
    gold: dict[str, Any]

    @property
    def set(self) -> str:
        return self.folder.name

    def fold(self, seed: int) -> int:
        """Return the part of the cross-validation that holds this page, with all others of its site."""
        return hashlib.sha256(f"{seed} {self.gold['site']}".encode()).digest()[0] % FOLDS

    def parse(self) -> Parsed:
        data = gzip.decompress((self.folder / f"{self.gold['id']}.html.gz").read_bytes())
        charset = f"; charset={self.gold['charset']}" if "charset" in self.gold else ""
        return Parsed(Document(self.gold["url"].strip(), f"text/html{charset}", data))


def find_pages(folders: list[Path]) -> list[LabelledPage]:
    """Return the pages of each `gold.jsonl` in or under these folders."""
    return [
        LabelledPage(labels.parent, json.loads(line))
        for folder in folders
        for labels in sorted(folder.rglob("gold.jsonl"))
        for line in labels.read_bytes().splitlines()
        if line.strip()
    ]


def opts_out(parsed: Parsed) -> bool:
    """Return whether a page's own markup would keep it out of a job whose purpose is training."""
    markup = scan(parsed, links=False)
    signals = response_signals(parsed.document.url, Head(200), markup, Tokens(("collector",)))
    return any("ai-train" in restricted_uses(signal) for signal in signals)


def label_blocks(layout: Layout, gold: dict[str, Any]) -> Array | None:
    """Return the share of each block that is main text, or None if the page's label does not fit it."""
    texts = [run.text for run in layout.runs]
    if "content" in gold:
        labels = _by_selectors(layout, gold["content"], gold.get("optional"), gold.get("unwanted"))
    elif "text" in gold:
        labels = _by_text(texts, gold["text"])
    else:
        labels = _by_snippets(texts, gold.get("with", []), gold.get("without", []))
    if labels is not None and layout.headline is not None:
        labels[layout.headline] = UNLABELLED  # sets disagree on it, and it is not the trees' to judge
    return labels


def _by_selectors(layout: Layout, content: str, optional: str | None, unwanted: str | None) -> Array | None:
    def selected(selector: str | None) -> Array:
        sizes = np.zeros(len(layout.runs))
        for element in layout.root.cssselect(selector) if selector else ():
            for number, text in layout.pieces(element):
                sizes[number] += len(text)
        return np.asarray(sizes > [len(run.text) / 2 for run in layout.runs])

    wanted = selected(content) & ~selected(unwanted)
    return np.where(wanted & selected(optional), UNLABELLED, wanted.astype(float)) if wanted.any() else None


def _by_snippets(texts: list[str], wanted: list[str], unwanted: list[str]) -> Array:
    """Label only the few blocks that hold a snippet."""
    labels, lines = np.full(len(texts), float(UNLABELLED)), [" ".join(text.split()) for text in texts]
    for snippets, label, most_copies in ((unwanted, 0, 3), (wanted, 1, 1)):
        for snippet in filter(None, (" ".join(each.split()) for each in snippets)):
            holders = [number for number, line in enumerate(lines) if snippet in line]
            if len(holders) <= most_copies:
                labels[holders] = label
    return labels


def _runs_in(words: list[str]) -> list[tuple[str, ...]]:
    """Return every run of four words."""
    return list(zip(*(words[start:] for start in range(_RUN)), strict=False))


def overlap(wanted: str, given: str) -> tuple[float | None, float]:
    """Return the precision and recall of a text's runs of four words. An empty text has no precision."""
    wanted_runs, given_runs = (Counter(_runs_in(_WORD.findall(each))) for each in (wanted, given))
    shared = (wanted_runs & given_runs).total()
    return shared / given_runs.total() if given_runs else None, shared / (wanted_runs.total() or 1)


def f1(precision: float | None, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision else 0


def _by_text(texts: list[str], text: str) -> Array | None:
    """Label each block by how many of its words lie in a run of words that the labelled text has too."""
    blocks, wanted = [_WORD.findall(each.casefold()) for each in texts], _WORD.findall(text.casefold())
    runs, left = _runs_in([word for block in blocks for word in block]), Counter(_runs_in(wanted))
    if len(runs) < 1 or not left:
        return None
    matches = np.array([run in left for run in runs])
    # Where the page repeats a passage, the copy that has the most matches around it gets the credit.
    stretch = np.cumsum(~matches)
    support = np.bincount(stretch, matches)[stretch] + np.convolve(matches, np.ones(121))[60:-60]
    is_text = np.zeros(len(runs) + _RUN - 1, bool)
    for place in np.argsort(-support, kind="stable").tolist():
        if left.get(runs[place]):
            left[runs[place]] -= 1
            is_text[place : place + _RUN] = True
    if is_text.sum() < _LEAST_FOUND * len(wanted):
        return None
    ends = accumulate(map(len, blocks))
    labels = np.array(
        [
            is_text[end - len(block) : end].mean() if block else UNLABELLED
            for block, end in zip(blocks, ends, strict=True)
        ],
        float,
    )
    # A line too short for a run, such as a heading, counts if it is a line of the text and lies by the rest.
    lines = {tuple(_WORD.findall(line.casefold())) for line in text.splitlines()}
    is_sure = labels > 0.9
    for number, block in enumerate(blocks):
        if 0 < len(block) < _RUN and tuple(block) in lines and is_sure[max(0, number - 2) : number + 3].any():
            labels[number] = 1
    return labels
