"""Where a page's own byline and dateline may stand, as against those of its teasers and comments."""

from __future__ import annotations

import re

from lxml.html import HtmlElement

from collector.extract.embedded.source import Source

_ELSEWHERE = re.compile(
    r"comment(?!ary)|kommentar|related|sidebar|teaser|recent|popular|recommend|^aside|^nav|latest|trending",
    re.I,
)
_LITERAL = ("code", "samp", "kbd", "tt", "var")
_LARGEST_TEASER = 10  # blocks
_MOST_LEAD = 3  # paragraphs of summary above a byline


def is_one_piece(source: Source) -> bool:
    """Return whether the page is no listing, which would show the bylines and dates of other pages."""
    return "listing" not in source.page.flags


def is_example(source: Source, number: int, words: str) -> bool:
    """Return whether the words are shown as code, or as what a program prints."""
    run = source.layout.runs[number]
    literals = run.element.iter(*_LITERAL)
    return run.kind == "code" or any(words in source.layout.text(literal) for literal in literals)


def is_of_another(source: Source, element: HtmlElement) -> bool:
    """Return whether an element is in a comment or the like, or in a teaser for another page."""
    layout = source.layout
    own = layout.numbers(element)
    for box in element.iterancestors():
        numbers = layout.numbers(box)
        if source.anchor in numbers or len(numbers) > _LARGEST_TEASER:
            break
        others = (layout.runs[n] for n in numbers if n not in own)
        if any(run.level and run.linked > 0.5 and len(run.text) > 30 for run in others):
            return True
    return source.lies_in(element, _ELSEWHERE)


def paragraphs_before(source: Source, number: int) -> int:
    """Count the story's paragraphs between the headline and a block."""
    between = source.page.blocks[source.anchor + 1 : number]
    return sum(block.main and block.kind == "paragraph" and len(block.text) > 80 for block in between)


def is_at_the_top(source: Source, number: int, reach: int) -> bool:
    """Return whether a block is near the headline, and neither well into the story nor after it."""
    is_near = abs(number - source.anchor) <= reach and number <= max(source.story.stop, source.anchor + 3)
    return is_near and paragraphs_before(source, number) <= _MOST_LEAD


def is_at_an_end(source: Source, number: int) -> bool:
    """Return whether a block is near where the story starts or stops."""
    story = source.story
    return story.start - 5 <= number <= story.start + 2 or story.stop - 4 <= number <= story.stop + 8
