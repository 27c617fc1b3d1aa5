"""Sites that generators build from made-up articles."""

from __future__ import annotations

import json
import random
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

_FIRST_NAMES = ("Amara", "Bjørn", "Chen", "Dolores", "Emeka", "Farah", "Gustav", "Hana", "Ivo", "June")
_LAST_NAMES = ("Adeyemi", "Brandt", "Castillo", "Dubois", "Eriksen", "Fujita", "Grant", "Horvat", "Iyer")
_CLOSINGS = ("Further reading", "See also", "References", "Links", "Next steps", "Sources", "Resources")
_PAGES_EACH = 10

# For each theme: the element that holds the content, and what in it is the theme's own.
_SPHINX = {
    "furo": ("article[role=main]", ""),
    "sphinx_book_theme": ("article.bd-article", ""),
    "sphinx_rtd_theme": ("[itemprop=articleBody]", ""),
    "alabaster": ("div.body", ""),
}
_MKDOCS = {"material": ("article.md-content__inner", ""), "readthedocs": ("[itemprop=articleBody]", "")}
_HEXO = {
    "landscape": (".article-entry", ""),
    "next": (".post-body", ""),
    "fluid": (".markdown-body", ""),
    "butterfly": ("#article-container", ""),
    "keep": (".post-content.keep-markdown-body", ".post-aging-tips"),
}
_FROM_PIP = (
    "mkdocs",
    "mkdocs-material",
    "sphinx",
    "myst-parser",
    "furo",
    "sphinx-book-theme",
    "sphinx-rtd-theme",
)
_FROM_NPM = (
    "hexo",
    *(f"hexo-renderer-{name}" for name in ("marked", "ejs", "stylus", "pug")),
    *(f"hexo-generator-{name}" for name in ("index", "tag", "category")),
    *(f"hexo-theme-{name}" for name in _HEXO),
)


class Article(NamedTuple):
    name: str  # in its address
    title: str
    markdown: str


@dataclass
class Material:
    """Texts from which articles of many shapes are put together."""

    chance: random.Random
    paragraphs: list[str]
    headings: list[str]
    code: list[str]

    def paragraph(self) -> str:
        return _as_words(self.chance.choice(self.paragraphs))

    def heading(self) -> str:
        return _as_words(self.chance.choice(self.headings)).lstrip("0123456789. ") or "Notes"

    def person(self) -> str:
        return f"{self.chance.choice(_FIRST_NAMES)} {self.chance.choice(_LAST_NAMES)}"

    def link(self) -> str:
        host = self.chance.choice(("", "https://elsewhere.example"))
        return f"[{self.heading()}]({host}/{self.chance.randrange(999)}.html)"

    def article(self, number: int) -> Article:
        chance, title = self.chance, self.heading()
        some = range(chance.randint(2, 5))
        parts = [
            (12, self.paragraph),
            (3, lambda: f"## {self.heading()}\n\n{self.paragraph()}"),
            (2, lambda: f"{self.paragraph()} See {self.link()}."),
            (1, lambda: f"> {self.paragraph()}"),
            (1, lambda: "\n".join(f"- {self.heading()}" for _ in some)),
            (1, lambda: "\n".join(f"1. {self.paragraph()}" for _ in some)),
            (0.5, lambda: "\n".join(f"- {self.link()}" for _ in some)),
            (
                0.5,
                lambda: (
                    "| Name | Count |\n|---|---|" + "".join(f"\n| {self.heading()} | {n} |" for n in some)
                ),
            ),
            (chance.choice((0, 4)), lambda: f"~~~~\n{chance.choice(self.code)}\n~~~~"),
        ]
        makers = chance.choices(parts, [weight for weight, _ in parts], k=chance.choice((1, 3, 6, 10, 20)))
        blocks = [self.paragraph(), *(make() for _, make in makers)]
        if chance.random() < 0.4:
            blocks += [f"## {chance.choice(_CLOSINGS)}", "\n".join(f"- {self.link()}" for _ in some)]
        name = "-".join([*re.findall(r"[a-z]+", title.lower())[: chance.randint(1, 5)], str(number)])
        return Article(name, title, "\n\n".join(blocks))

    def articles(self) -> list[Article]:
        return [self.article(number) for number in range(_PAGES_EACH)]


def _as_words(text: str) -> str:
    """Return a text on one line, without the signs that Markdown or a template would read."""
    return " ".join(re.sub(r"[^\w.,;:?!'()-]|_", " ", text).split())


def run(folder: Path, *command: str) -> None:
    subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)


def _write_site(folder: Path, files: dict[str, str]) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def _built(
    folder: Path, theme: str, selectors: tuple[str, str], article: Article
) -> tuple[bytes, dict[str, Any]]:
    labels = {
        "content": selectors[0],
        "unwanted": selectors[1],
        "optional": "button",
        "title": [article.title],
    }
    url = f"https://{theme.replace('_', '-')}.example/{article.name}.html"
    return (folder / f"{article.name}.html").read_bytes(), {"url": url, "site": theme, **labels}


def guides(material: Material, work: Path) -> Iterator[tuple[bytes, dict[str, Any]]]:
    """Yield the pages of documentation that Sphinx and MkDocs build, in several themes."""
    python = str(work / "gen/bin/python")
    if not Path(python).exists():
        run(work, sys.executable, "-m", "venv", "gen")
        run(work, python, "-m", "pip", "install", *_FROM_PIP)
    for theme, selectors in (_SPHINX | _MKDOCS).items():
        articles, project = material.articles(), material.heading()
        files = {f"docs/{each.name}.md": f"# {each.title}\n\n{each.markdown}\n" for each in articles}
        if theme in _SPHINX:
            files["docs/index.md"] = f"# {project}\n\n```{{toctree}}\n:glob:\n*\n```\n"
            settings = {"project": project, "html_theme": theme, "extensions": ["myst_parser"]}
            settings |= {"copyright": f"2024, {material.person()}", "html_last_updated_fmt": "3 May 2024"}
            files["docs/conf.py"] = "".join(f"{key} = {value!r}\n" for key, value in settings.items())
            command = ["sphinx", "docs", "site"]
        else:
            look = {"name": theme, "features": ["navigation.footer", "content.action.edit"]}
            config = {"site_name": project, "theme": look, "use_directory_urls": False}
            files["mkdocs.yml"] = json.dumps(
                config | {"repo_url": "https://code.example/", "edit_uri": "edit"}
            )
            command = ["mkdocs", "build"]
        folder = _write_site(work / "sites" / theme, files)
        run(folder, python, "-m", *command)
        for article in articles:
            html, labels = _built(folder / "site", theme, selectors, article)
            yield html, labels | {"author": []}


def blogs(material: Material, work: Path) -> Iterator[tuple[bytes, dict[str, Any]]]:
    """Yield the posts of blogs that Hexo builds, in several themes."""
    home = work / "hexo"
    if not (home / "node_modules").exists():
        home.mkdir(parents=True, exist_ok=True)
        run(home, "npm", "install", "--ignore-scripts", "--prefix", ".", *_FROM_NPM)
    for theme, selectors in _HEXO.items():
        articles, author = material.articles(), material.person()
        config = {"title": material.heading(), "author": author, "theme": theme, "permalink": ":title.html"}
        config["updated_option"] = "date"  # and not the time of this run
        package = {"hexo": {"version": "7"}, "dependencies": dict.fromkeys(_FROM_NPM, "*")}
        files = {"_config.yml": json.dumps(config), "package.json": json.dumps(package)}
        for day, each in enumerate(articles, 10):
            tags = [material.heading().split()[0].lower() for _ in range(3)]
            front = {"title": each.title, "date": f"2024-03-{day}", "tags": tags[1:], "categories": tags[:1]}
            files[f"source/_posts/{each.name}.md"] = f"---\n{json.dumps(front)}\n---\n{each.markdown}\n"
        folder = _write_site(work / "sites" / theme, files)
        (folder / "node_modules").symlink_to(home / "node_modules")
        run(folder, "node_modules/.bin/hexo", "generate")
        for article in articles:
            html, labels = _built(folder / "public", theme, selectors, article)
            yield html, labels | {"author": [author]}
