"""Rebuild the reader's model from folders of labelled pages, and print figures cross-validated by site."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from collector.errors import UnreadablePage
from collector.extract.embedded.author import author_candidates
from collector.extract.embedded.source import Source
from collector.extract.embedded.title import title_candidates
from collector.page.read import read_document
from collector.page.reader.model import MODEL_FILE, Model, TextModel
from training.fields import Choice, train_ranker
from training.figures import choices_table, confidence_table, score_document, score_text, scores_table
from training.pages import FOLDS, UNLABELLED, LabelledPage, find_pages, opts_out
from training.text import Example, example_of, train_text


def admit(pages: list[LabelledPage]) -> Iterator[tuple[LabelledPage, Example | None]]:
    """Yield the pages that may be trained on, each with its labelled blocks if it has any."""
    for page in pages:
        with suppress(UnreadablePage):
            parsed = page.parse()
            if not opts_out(parsed):
                yield page, example_of(page, parsed)


def train_fields(pages: list[LabelledPage], blocks: TextModel, held_out: list[TextModel], seed: int) -> Model:
    """Read each page with trees that have not seen its site, score its text, and train the rankers on it."""
    texts, documents, titles, authors = [], [], [], []
    for page in pages:
        parsed = page.parse()
        reading = read_document(parsed, marks="none", model=held_out[page.fold(seed)])
        source = Source(reading, with_sponsored=False)
        titles.append(Choice(page, "title", title_candidates(source)))
        authors.append(Choice(page, "author", author_candidates(source)))
        if "text" in page.gold:
            texts.append(score_text(page, reading, is_thread=parsed.conversation.is_thread))
        if "content" in page.gold and (score := score_document(page, reading)):
            documents.append(score)
    title, titles_held_out = train_ranker(titles, seed)
    author, authors_held_out = train_ranker(authors, seed)
    print(scores_table("Main text", texts))
    print(confidence_table(texts))
    print(scores_table("Documents", documents))
    print(choices_table("title", titles, titles_held_out, seed))
    print(choices_table("author", authors, authors_held_out, seed))
    return Model(blocks, title, author)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument(
        "folders", nargs="+", type=Path, metavar="FOLDER", help="it is searched for gold.jsonl"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=MODEL_FILE, help="default: the package's own model")
    given = parser.parse_args()
    if empty := [folder for folder in given.folders if not any(folder.rglob("gold.jsonl"))]:
        parser.error(f"there is no gold.jsonl in or under {empty[0]}")
    found = find_pages(given.folders)
    admitted = list(admit(found))
    pages, examples = [page for page, _ in admitted], [example for _, example in admitted if example]
    if len({example.page.fold(given.seed) for example in examples}) < FOLDS:
        parser.error(f"the pages are of too few sites to fill {FOLDS} folds")
    print(f"{len(found) - len(pages)} of {len(found)} pages opt out of training or cannot be read.")
    unfit = sum((example.labels == UNLABELLED).all() for example in examples)
    print(f"{unfit} more have labels that do not fit their text, and teach only the confidence.")
    print(f"Pages used: {dict(Counter(page.set for page in pages))}.\n")
    blocks, held_out = train_text(examples, given.seed)
    train_fields(pages, blocks, held_out, given.seed).save(given.out)
    print(f"The model is in {given.out}.")


if __name__ == "__main__":
    main()
