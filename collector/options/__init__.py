"""Each command's options, declared once, with their help and limits.

A command has one model here. `Collection` checks its keyword arguments with it, `cli/options.py` turns it
into flags, and `web/inputs.py` into a request's body and a form's fields. The modules import little, so
that `--help` stays quick.
"""
