"""Creative Commons licences, under their SPDX names."""

from __future__ import annotations

import re

_KINDS = ("by", "by-sa", "by-nd", "by-nc", "by-nc-sa", "by-nc-nd")
_LINK = re.compile(
    r"(?<![\w.-])(?:www\.)?creativecommons\.org/"
    rf"(?:licenses/({'|'.join(_KINDS)}|by-nd-nc)/(\d\.\d)(?:/([a-z]{{2,3}})(?![\w.]))?|publicdomain/(zero|mark)/1\.0)"
)
LICENCE_NAME = re.compile(rf"CC0-1\.0|CC-PDM-1\.0|CC-({'|'.join(_KINDS).upper()})-\d\.\d(-[A-Z]{{2,3}})?")


def creative_commons(url: str) -> str | None:
    """Return the name of the licence that a URL points to, such as CC-BY-SA-4.0 or CC-BY-3.0-DE."""
    found = _LINK.search(url.lower())
    if found is None:
        return None
    kind, version, country, dedication = found.groups()
    if dedication:
        return "CC0-1.0" if dedication == "zero" else "CC-PDM-1.0"
    port = f"-{country}" if country and country != "rdf" else ""
    return f"cc-{kind.replace('nd-nc', 'nc-nd')}-{version}{port}".upper()
