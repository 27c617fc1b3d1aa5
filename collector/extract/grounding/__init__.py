"""Checks a model's answer against the page. Nothing here does I/O."""
