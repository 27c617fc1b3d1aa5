"""A second opinion on robots.txt, from Protego, a parser that shares no code with the gate's.

Two of Protego's known faults would put honest requests in doubt, so it is not asked to decide those cases.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import unquote

from protego import Protego

from collector.audit.findings import Finding, cannot_tell
from collector.values import Tokens

_AGENT_LINE = re.compile(r"(?P<field>\s*user[- ]?agent\s*[:\s]\s*)(?P<name>[a-z][\w.-]*)", re.IGNORECASE)


class SecondReader:
    """One robots.txt, as Protego reads it for each token that an identity obeys."""

    def __init__(self, robots: bytes, tokens: Tokens) -> None:
        lines = robots.decode("utf-8-sig", "replace").splitlines()
        self._parsers = {
            token: Protego.parse("\n".join(_with_exact_name(line, token) for line in lines))
            for token in tokens.obeyed
        }

    def doubts(self, url: str) -> Iterator[Finding]:
        """Yield "cannot tell" if Protego forbids a URL that our own parser allows."""
        # Protego reads every byte that is not UTF-8 as U+FFFD, so a rule for /caf%E8 would forbid /caf%E9.
        if "\ufffd" in unquote(url):
            return
        for token, parser in self._parsers.items():
            if not parser.can_fetch(url, token):
                yield cannot_tell(f"a second parser, Protego, reads robots.txt as forbidding it to {token}")
                return


def _with_exact_name(line: str, token: str) -> str:
    """Rewrite a User-agent line so that Protego matches the whole token, as RFC 9309 asks.

    Left alone, it takes `Collector` to name `CollectorBot`, and does not take `CollectorBot/1.0` to.
    """
    found = _AGENT_LINE.match(line)
    if found is None:
        return line
    name, token = found["name"].lower(), token.lower()
    if name == token:
        return found["field"] + token
    return found["field"] + "(another crawler)" if token.startswith(name) else line
