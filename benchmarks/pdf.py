"""Compare the text read from PDF files with pdftotext's (poppler-utils).

    python benchmarks/pdf.py FOLDER [--held-out]

From each folder below FOLDER it takes the first pages of one file. A third of the folders, chosen by
the hash of their name, are held out: work on the reader only with the others.
"""

from __future__ import annotations

import argparse
import hashlib
import io
import re
import subprocess
import time
import unicodedata
from collections import Counter
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median

import pypdfium2

from collector.errors import UnreadablePage
from collector.page.read import read_page
from collector.values import Document

PAGES = 6
WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]+|\d+")


def digest(name: str) -> int:
    return hashlib.sha256(name.encode()).digest()[0]


def chosen(folder: Path, held_out: bool) -> list[Path]:
    files = sorted(
        (path for path in folder.rglob("*.pdf") if path.is_file()), key=lambda p: (digest(p.name), p)
    )
    by_folder = {
        path.parent: path for path in files if path.stat().st_size > 30_000
    }  # smaller ones are logos
    return sorted(path for parent, path in by_folder.items() if (digest(parent.name) % 3 == 0) == held_out)


def first_pages(path: Path) -> bytes:
    with pypdfium2.PdfDocument(path) as whole, pypdfium2.PdfDocument.new() as part:
        part.import_pages(whole, list(range(min(PAGES, len(whole)))))
        part.save(saved := io.BytesIO())
    return saved.getvalue()


def words(text: str) -> list[str]:
    return WORD.findall(unicodedata.normalize("NFKC", text).lower().replace("\u200c", ""))


def pdftotext(data: bytes) -> str:
    return subprocess.run(["pdftotext", "-q", "-", "-"], input=data, capture_output=True).stdout.decode(
        errors="replace"
    )


def scores(ours: list[str], theirs: list[str]) -> tuple[float, float, float]:
    """Recall and precision of words, and recall of pairs of neighbouring words, which measures order."""
    shared = (Counter(ours) & Counter(theirs)).total()
    pairs = (Counter(pairwise(ours)) & Counter(pairwise(theirs))).total()
    return shared / len(theirs), shared / max(1, len(ours)), pairs / (len(theirs) - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--held-out", action="store_true")
    options = parser.parse_args()
    results, flags, seconds = {}, Counter[str](), 0.0
    for path in chosen(options.folder, options.held_out):
        data = first_pages(path)
        if len(theirs := words(pdftotext(data))) < 50:
            continue
        started, text = time.process_time(), ""
        try:
            page = read_page(Document("https://example.org/", "application/pdf", data))
            text, raised = "\n".join(block.text for block in page.blocks), page.flags
        except UnreadablePage as error:
            raised = (error.reason,)
        seconds += time.process_time() - started
        flags.update(raised)
        results[path] = scores(words(text), theirs)
        if not options.held_out:
            print(*(f"{score:.3f}" for score in results[path]), path, *raised)
    print(f"{len(results)} files, {seconds:.0f} s of processor time, flags: {dict(flags)}")
    for name, each in zip(
        ("recall", "precision", "word pairs"), zip(*results.values(), strict=True), strict=True
    ):
        print(f"{name}: mean {fmean(each):.3f}, median {median(each):.3f}")


if __name__ == "__main__":
    main()
