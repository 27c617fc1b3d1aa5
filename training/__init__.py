"""Train the reader that picks a page's text, title and author. docs/reader.md is the guide."""
