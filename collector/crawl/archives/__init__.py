"""Taking captures from a web archive, with no request to their sites: by its index, or by whole files."""
