"""The learned reader: what it measures on a page, and the trees that weigh it."""
