"""Find a page's posts by their shape: forum posts, comments, reviews and archived mail.

`shape.py` finds like siblings, `mail.py` one message with its headers, and `body.py` parts a poster's own
words from what they quote.
"""

from __future__ import annotations

from collector.html_tree import Attributes
from collector.page.layout import Layout
from collector.page.posts.mail import find_message
from collector.page.posts.model import Conversation, Passage, Post
from collector.page.posts.shape import find_by_shape

__all__ = ["Conversation", "Passage", "Post", "find_posts"]


def find_posts(layout: Layout, attributes: Attributes, url: str) -> Conversation:
    """Return a page's posts in the page's order. Most pages have none."""
    if message := find_message(layout):
        return Conversation((message,), is_thread=True, is_mail=True)
    return find_by_shape(layout, attributes, url)
