"""Score each page as read by trees that have not seen its site, and print the totals."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from collector.extract.embedded.author import LEAST_CHANCE
from collector.extract.embedded.ranking import best_of
from collector.ledger.records import SURE
from collector.page.read import Reading
from collector.page.reader.model import Forest
from training.fields import Choice
from training.pages import LabelledPage, f1, label_blocks, overlap
from training.text import RIGHT

_LEFT_OUT = {"main-text-partial", "main-text-hidden"}
_BANDS = (0, 0.25, 0.5, 0.8, 0.9)


@dataclass(frozen=True)
class Score:
    """How well one page's text was picked."""

    set: str
    precision: float | None  # None if nothing was picked
    recall: float
    confidence: float
    is_complete: bool
    is_thread: bool = False

    @property
    def is_right(self) -> bool:
        return f1(self.precision, self.recall) >= RIGHT


def score_text(page: LabelledPage, reading: Reading, *, is_thread: bool) -> Score:
    """Score the main text by the runs of four words that it shares with the labelled text."""
    blocks = (block for block in reading.page.blocks if block.main and not block.sponsored)
    text = " ".join(block.text for block in blocks if block.number != reading.layout.headline)
    return Score(
        page.set,
        *overlap(page.gold["text"], text),
        reading.confidence,
        bool(text) and reading.confidence >= SURE and _LEFT_OUT.isdisjoint(reading.page.flags),
        is_thread,
    )


def score_document(page: LabelledPage, reading: Reading) -> Score | None:
    """Score the content by the characters of the blocks that the page's selectors label."""
    labels = label_blocks(reading.layout, page.gold)
    if labels is None:
        return None
    sizes: Counter[tuple[float, bool]] = Counter()
    for block, label in zip(reading.page.blocks, labels.tolist(), strict=True):
        sizes[label, block.content] += len(block.text)
    shared, given = sizes[1, True], sizes[1, True] + sizes[0, True]
    return Score(
        page.set,
        shared / given if given else None,
        shared / (shared + sizes[1, False]) if sizes[1, False] else 1,
        reading.content_confidence,
        reading.content_confidence >= SURE and _LEFT_OUT.isdisjoint(reading.page.flags),
    )


def _mean(figures: Iterable[float]) -> str:
    return f"{fmean(figures):.3f}" if (figures := list(figures)) else "-"


def _table(heading: list[str], rows: Iterable[list[object]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def scores_table(title: str, scores: list[Score]) -> str:
    """Return a Markdown table with a row for each set of pages, one for threads and one for all."""
    sets = defaultdict(list)
    for score in scores:
        sets[score.set].append(score)

    def row(name: str, some: list[Score]) -> list[object]:
        precision = fmean([each.precision for each in some if each.precision is not None] or [0])
        return [
            name,
            len(some),
            f"{f1(precision, fmean(each.recall for each in some)):.3f}",
            _mean(each.recall == 1 for each in some),
            _mean(each.is_right for each in some),
            _mean(each.is_complete for each in some),
            _mean(each.is_right for each in some if each.is_complete),
            _mean(each.confidence >= 0.8 for each in some),
            _mean(each.is_right for each in some if each.confidence >= 0.8),
        ]

    heading = [title, "Pages", "F1", "Whole", "Right", "Complete", "Right, of those", "At 0.8 or more"]
    sets |= {"threads among them": [each for each in scores if each.is_thread], "all": scores}
    return _table([*heading, "Right, of those"], (row(*each) for each in sets.items() if each[1]))


def confidence_table(scores: list[Score]) -> str:
    """Return a Markdown table of how often pages are right at each level of confidence."""
    bands = defaultdict(list)
    for score in scores:
        bands[max(least for least in _BANDS if least <= score.confidence)].append(score)
    rows = (
        [least, len(some), _mean(each.confidence for each in some), _mean(each.is_right for each in some)]
        for least, some in sorted(bands.items())
    )
    return _table(["Confidence from", "Pages", "Mean confidence", "Right"], rows)


def choices_table(field: str, choices: list[Choice], rankers: list[Forest], seed: int) -> str:
    """Return a Markdown table of how well a field was chosen in each set of pages."""
    sets = defaultdict(list)
    for choice in choices:
        least = LEAST_CHANCE if field == "author" else 0
        found = best_of(choice.candidates, rankers[choice.page.fold(seed)], least)
        sets[choice.page.set].append((choice, "; ".join(one.value for one in found)))

    def row(name: str, answers: list[tuple[Choice, str]]) -> list[object]:
        labelled = sum(bool(choice.accepted) for choice, _ in answers)
        marks = [choice.is_right(value) for choice, value in answers if value and choice.accepted is not None]
        score = f1(fmean(marks or [0]), sum(marks) / (labelled or 1))
        others = _mean(bool(value) for choice, value in answers if not choice.accepted)
        return [name, labelled, f"{score:.3f}" if labelled else "-", others]

    heading = [field.capitalize(), "Labelled pages", "F1", "Other pages that are given one"]
    return _table(heading, (row(*each) for each in sets.items()))
