"""HTTP messages and their content codings, read the same way from the wire and from the archive."""
