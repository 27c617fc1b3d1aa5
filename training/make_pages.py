"""Make labelled pages with real software: manuals from Debian, and sites that generators build.

It needs apt, npm and pip. A page's label is the element into which its software puts the content.
"""

from __future__ import annotations

import argparse
import gzip
import json
import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import lxml.html

from training.made_sites import Material, blogs, guides, run
from training.small_pages import small_page

Made = tuple[bytes, dict[str, Any]]  # a page and its labels


class Manual(NamedTuple):
    package: str
    generator: str  # pages of one generator are one site, so that no fold has seen its markup
    pages: str  # a glob under usr/share
    content: str
    unwanted: str = ""


MANUALS = (
    Manual("cargo-doc", "rustdoc", "doc/cargo/doc/**/struct.*.html", "#main-content"),
    Manual("cmake-doc", "python", "doc/cmake-data/html/[cmg]*/*.html", "div.body"),
    Manual(
        "debian-reference-de", "postgresql", "debian-reference/*.html", "body > div", ".navheader, .navfooter"
    ),
    Manual("exim4-doc-html", "exim", "doc/*/spec_html/ch*.html", "#chapter"),
    Manual("gnuplot-doc", "latex2html", "doc/gnuplot/htmldocs/node*.html", "body", ".navigation, address"),
    Manual("libglib2.0-doc", "gtk-doc", "gtk-doc/html/g*/*.html", "body > div", ".footer"),
    Manual("libjsoncpp-doc", "doxygen", "doc/*/class*.html", ".contents, .headertitle"),
    Manual("maxima-doc", "texinfo", "doc/maxima-doc/html/maxima_*.html", "body", "div.header"),
    Manual("mkdocs-doc", "mkdocs", "doc/mkdocs/html/*/*.html", "[role=main]"),
    Manual("nodejs-doc", "node", "doc/nodejs/api/*.html", "#apicontent"),
    Manual("postfix-doc", "postfix", "doc/postfix/html/*README.html", "body"),
    Manual("python-django-doc", "django", "doc/*/html/[htir][oneu][wpft]*/*.html", "#yui-main"),
    Manual(
        "sqlite3-doc", "sqlite", "doc/sqlite3/*.html", "body", ".tagline, .mainmenu, .submenu, .searchmenu"
    ),
)
_OPTIONAL = "nav, button, summary, .toc, #toc, .contents.topic, .fancy_toc, .dynheader"
_PAGES_EACH = 16
_SMALL_PAGES = 480
_SIZES = range(1500, 120_000)  # bytes


def manual_pages(manual: Manual, work: Path, chance: random.Random) -> Iterator[Made]:
    folder = work / "debs" / manual.package
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        run(folder.parent, "apt-get", "download", manual.package)
        run(
            folder.parent, "dpkg", "-x", str(next(folder.parent.glob(f"{manual.package}_*.deb"))), folder.name
        )
    paths = sorted(path for path in (folder / "usr/share").glob(manual.pages) if path.is_file())
    paths = [path for path in paths if path.stat().st_size in _SIZES]
    for path in chance.sample(paths, min(len(paths), _PAGES_EACH)):
        labels = {"content": manual.content, "optional": _OPTIONAL, "unwanted": manual.unwanted}
        url = f"https://{manual.package}.example/{path.parent.name}/{path.name}"
        yield path.read_bytes(), {"url": url, "site": manual.generator, **labels}


def material_in(pages: list[Made], chance: random.Random) -> Material:
    """Gather paragraphs, headings and code from the manuals, to fill the generated sites with."""
    trees = [lxml.html.document_fromstring(html) for html, _ in pages]

    def texts(tags: tuple[str, ...], sizes: range) -> list[str]:
        found = {each.text_content().strip("¶#§ \n") for tree in trees for each in tree.iter(*tags)}
        return sorted(text for text in found if len(text) in sizes)

    return Material(
        chance,
        texts(("p",), range(25, 700)),
        texts(("h2", "h3"), range(8, 60)),
        texts(("pre",), range(9, 400)),
    )


def save(folder: Path, pages: list[Made]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "gold.jsonl").open("w", encoding="utf-8") as gold:
        for number, (html, labels) in enumerate(pages):
            (folder / f"{number}.html.gz").write_bytes(gzip.compress(html, mtime=0))
            print(json.dumps({"id": str(number), **labels}), file=gold)
    print(f"{len(pages)} pages are in {folder}.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.make_pages", description=__doc__)
    parser.add_argument("out", type=Path, metavar="FOLDER", help="for the labelled pages")
    parser.add_argument("work", type=Path, metavar="WORK_FOLDER", help="for the software, which is kept")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    chance, work = random.Random(given.seed), given.work.absolute()
    try:
        manuals = [page for manual in MANUALS for page in manual_pages(manual, work, chance)]
        save(given.out / "more-manuals", manuals)
        material = material_in(manuals, chance)
        save(given.out / "small", [small_page(material, number) for number in range(_SMALL_PAGES)])
        save(given.out / "guides", list(guides(material, work)))
        save(given.out / "blogs", list(blogs(material, work)))
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{error}\n{getattr(error, 'stderr', '')}")


if __name__ == "__main__":
    main()
