"""Train the reader that picks a page's text, title and author. See docs/reference/reader.md."""
