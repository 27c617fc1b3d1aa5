"""Small pages such as people write by hand. The labelled sets, of big sites, have none like them."""

from __future__ import annotations

import json
import re
from typing import Any

from markdown_it import MarkdownIt

from training.made_sites import Material

_MARKDOWN = MarkdownIt("commonmark").enable("table")
_TOOLS = ("Edit", "History", "Print", "Source", "Discuss", "Log in", "4 replies", "Send", "Save")
_PLACES = ("Cape Town", "New Delhi", "Buenos Aires", "West Bay")


class _Parts:
    """The parts of a page, each in one of the forms that sites give it."""

    def __init__(self, material: Material) -> None:
        self._material, self._chance = material, material.chance
        self.site = self._chance.choice(("{} Gazette", "{} wiki", "The {} Review", "{}")).format(self._word())

    def box(self, inner: str, *openings: str) -> str:
        opening = self._chance.choice(openings)
        return f"<{opening}>{inner}</{opening.split()[0]}>" if opening else inner

    def sometimes(self, share: float, html: str) -> str:
        return html if self._chance.random() < share else ""

    def _word(self) -> str:
        return self._material.heading().split()[0]

    def _some(self, most: int) -> range:
        return range(self._chance.randint(3, most))

    def menu(self) -> str:
        links = [f"<a href='/{number}'>{self._word()}</a>" for number in self._some(8)]
        return self._chance.choice((" ".join(links), f"<ul><li>{'<li>'.join(links)}</ul>"))

    def logo(self) -> str:
        return self.box(self.box(f"<a href='/'>{self.site}</a>", "", "h1"), "header", "div id=header")

    def head(self, title: str, authors: list[str]) -> str:
        forms = ("{0}", "{0}", "{0} | {1}", "{0} - {1}", "{0} [{1}]", "{1}: {0}")
        stated = self.sometimes(0.3, f'<meta property=og:title content="{title}">')
        shown = self._chance.choice(("{0}", "{1}", "{1}: {2}") if stated else forms)
        things = [
            self.sometimes(0.5, json.dumps({"@type": "WebPage", "author": self._material.person()})),
            json.dumps({"@type": "NewsArticle", "author": authors}),
        ]
        linked = "".join(f"<script type='application/ld+json'>{each}</script>" for each in things if each)
        dated = self.sometimes(0.4, "<meta property=article:published_time content=2024-05-03>")
        shown = shown.format(title, self.site, self._word())
        return f"<title>{shown}</title>{stated}{linked if authors else ''}{dated}"

    def byline(self, authors: list[str], is_stated: bool) -> str:
        """Return a byline. Where the markup states the authors, it may say less than that, or more."""
        linked = [f"<a href='/author/{number}'>{name}</a>" for number, name in enumerate(authors)]
        names = self._chance.choice((" and ".join(authors), " and ".join(linked), " ".join(linked)))
        lines = [f"By {names}{self.sometimes(0.4, ', 3 May 2024')}"]
        if is_stated:
            lines += ["", "Harbour Staff", f"By {' and '.join(authors)}, {self._chance.choice(_PLACES)}"]
        line = self._chance.choice(lines) if authors else ""
        return line and self.box(line, "p class=byline", "p class=author", "p" if "By" in line else "address")

    def tools(self) -> str:
        """Return links that act on the page, which wikis and blogs put under its headline."""
        labels = self._chance.sample(_TOOLS, self._chance.randint(1, 4))
        links = "".join(f"<li><a href='/do?{n}'>{label}</a>" for n, label in enumerate(labels))
        return self.box(f"<ul>{links}</ul>", "div", "div class=tools")

    def facts(self) -> str:
        """Return a page's text that has no prose, as of an address or opening hours."""

        def part() -> str:
            lines = [self._material.heading()[:30] for _ in self._some(5)][1:]
            forms = (f"<p data-text>{'<br>'.join(lines)}</p>", f"<ul data-text><li>{'<li>'.join(lines)}</ul>")
            return f"<h2 data-text>{self._word()}</h2>{self._chance.choice(forms)}"

        wrapper = self._chance.choice(("div", "div class=column", "section"))
        return self.box("".join(self.box(part(), wrapper) for _ in self._some(5)[1:]), "", "div")

    def _comments(self) -> str:
        """Return readers' comments, bare or each with its name and day."""
        wrapper = self._chance.choice(("", "div class=comment", "article class=comment", "div"))
        comments = []
        for number in self._some(6)[1:]:
            credit = f"<div><b>{self._material.person()}</b> <time>{number} June 2024</time></div>"
            comments.append(self.box(f"{wrapper and credit}<p>{self._material.paragraph()}</p>", wrapper))
        heading = self.sometimes(0.6, f"<h2>{len(comments)} comments</h2>")
        form = self.sometimes(0.5, "<form></form>")
        return self.box(heading + "".join(comments) + form, "div id=comments", "section class=comments")

    def cards(self, label: str = "") -> str:
        heading, paragraph = self._material.heading, self._material.paragraph
        return "".join(
            f"<div class=card {label}><h3><a href='/{n}'>{heading()}</a></h3><p>{paragraph()[:140]}</p></div>"
            for n in self._some(8)
        )

    def _aside(self) -> str:
        """Return something that may stand among an article's paragraphs and is none of them."""
        caption, link = self._material.paragraph()[:90], f"<a href=/other>{self._material.heading()}</a>"
        return self._chance.choice(
            (
                f"<figure><img src=a.png><figcaption>{caption}</figcaption></figure>",
                f"<p>{self._chance.choice(('Read more', 'Related', 'Also read'))}: {link}</p>",
                f"<button>{self._chance.choice(('Show all', 'Print this page', 'Run it'))}</button>",
            )
        )

    def text(self, markdown: str) -> str:
        """Return an article's text, in which each block has the attribute that labels it."""
        wrapper = self._chance.choice(("", "", "section", "div"))
        marked = re.sub(r"<(p|h2|li|pre|table|blockquote)>", r"<\1 data-text>", _MARKDOWN.render(markdown))
        sections = [each + self.sometimes(0.3, self._aside()) for each in re.split(r"(?=<h2)", marked)]
        return self.box(
            "".join(self.box(each, wrapper) for each in sections), "", "", "div", "div class=body"
        )

    def afterwards(self) -> str:
        """Return what may follow an article and is no part of it."""
        heading, paragraph = self._material.heading, self._material.paragraph
        stories = "".join(f"<p><a href='/{n}'>{heading()}</a></p>" for n in self._some(30))
        parts = (
            (0.25, self.box(f"Tags: <a href='/tag'>{self._word()}</a>", "p class=tags", "footer")),
            (0.15, self.box("Share this with a friend", "div class=share")),
            (0.15, self.cards()),
            (0.15, f"<div>{stories}</div>"),
            (0.1, f"<div><h3>You may also like</h3><p>{paragraph()}</p></div>"),
            (0.3, self._comments()),
        )
        return "".join(self.sometimes(*part) for part in parts)


def small_page(material: Material, number: int) -> tuple[bytes, dict[str, Any]]:
    """Return a page and its labels."""
    parts, article = _Parts(material), material.article(number)
    box, sometimes = parts.box, parts.sometimes
    authors = [material.person() for _ in range(material.chance.choice((0, 0, 1, 1, 1, 2)))]
    is_stated = material.chance.random() < 0.5
    headline, text = sometimes(0.85, f"<h1>{article.title}</h1>"), parts.text(article.markdown)
    if not headline and text.count("<h2") > 2:
        text = re.sub(r"(?<=[</])h2\b", "h1", text)
    if material.chance.random() < 0.25:  # a short post, which its comments may outweigh
        text = parts.text("\n\n".join(material.paragraph() for _ in range(material.chance.randint(1, 3))))
    top = headline + parts.byline(authors, is_stated) + sometimes(0.2, parts.tools())
    story = box(top + box(text, "", "", "div role=main"), "", "article") + parts.afterwards()
    if not authors and material.chance.random() < 0.2:
        story = headline + parts.cards("data-text")
    elif not authors and material.chance.random() < 0.25:
        story = headline + parts.facts()
    rights = f"<p>© 2024 {parts.site}{sometimes(0.6, '. All rights reserved.')}</p>"
    html = [
        parts.head(article.title, authors if is_stated else []),
        sometimes(0.4, parts.logo()),
        sometimes(0.7, box(parts.menu(), "nav", "nav", "div", "div class=menu")),
        box(story, "", "main", "div id=content"),
        sometimes(0.25, box(f"<h3>{material.heading()}</h3>{parts.menu()}", "aside", "div class=sidebar")),
        sometimes(0.6, box(rights, "footer", "div class=footer", "div")),
    ]
    return "".join(html).encode(), {
        "url": f"https://small.example/{article.name}",
        "site": f"small {number}",
        "charset": "utf-8",
        "content": "[data-text]",
        "title": [article.title],
        "author": [" and ".join(authors)] if authors else [],
    }
