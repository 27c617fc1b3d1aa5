"""Every error that the collector raises on purpose.

CollectorError          the command could not run (exit status 1)
├── UsageError          bad usage or configuration (exit status 2)
│   ├── ConfigError     in a user's file, at a line
│   ├── OptionError     in a command's options
│   ├── NotFound        there is no such job or record
│   ├── InvalidURL
│   └── MissingExtra
├── StorageError        the workspace cannot be read or written
│   └── DamagedEvidence
├── LeaseLost           another worker has taken over an origin
└── UnreadablePage      one page's bytes cannot be used; never ends a job

`Interrupted` stands apart, as the KeyboardInterrupt that it is (exit status 130).
"""

from __future__ import annotations

import traceback
from pathlib import Path


class CollectorError(Exception):
    """The command could not run."""

    exit_status = 1


class UsageError(CollectorError):
    """The user asked for something that cannot be done as written."""

    exit_status = 2


class ConfigError(UsageError):
    """One of the user's files is wrong, at a line if that is known."""

    def __init__(self, file: Path | str, line: int | None, cause: str) -> None:
        super().__init__(f"{file}, line {line}: {cause}" if line else f"{file}: {cause}")
        self.file, self.line, self.cause = file, line, cause


class OptionError(UsageError):
    """A wrong option. The message has each option's keyword in backticks, as `depth` or `extract=False`.

    That is how Python and the API spell it. The command line puts its flags in their place.
    """


class NotFound(UsageError):
    """There is no such job or record. `hint` is for the command line; other interfaces may leave it out."""

    def __init__(self, cause: str, hint: str) -> None:
        super().__init__(cause, hint)
        self.cause, self.hint = cause, hint

    def __str__(self) -> str:
        return f"{self.cause}: {self.hint}"


class InvalidURL(UsageError):
    """A URL cannot be parsed, or is not one that may be requested."""


class MissingExtra(UsageError):
    """An optional dependency is not installed."""

    REASON = "missing-extra"  # in the ledger, when it keeps one page from being read

    def __init__(self, extra: str, need: str) -> None:
        super().__init__(f'{need} needs the {extra} extra. In the checkout, run: pip install ".[{extra}]"')


class StorageError(CollectorError):
    """The workspace cannot be read or written."""


class DamagedEvidence(StorageError):
    """Archived bytes are missing, or are not what the ledger says."""


class Interrupted(KeyboardInterrupt):
    """The user stopped a job, which can be resumed."""

    def __init__(self, job: str) -> None:
        super().__init__(job)
        self.job = job


class LeaseLost(CollectorError):
    """Another worker has taken over an origin."""


class UnreadablePage(CollectorError):
    """One page's bytes cannot be used.

    `reason` is a short fixed name for the ledger, such as `unsupported-type`.
    """

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}" if self.detail else self.reason


class Withheld(UnreadablePage):
    """A guest asked for a page that an export would not pass on."""

    def __init__(self) -> None:
        super().__init__("signal", "the page may not be passed on")


def short_traceback(error: BaseException) -> str:
    """Describe where a bug of ours was raised, in one line.

    It holds no path and no message, which could name the operator or quote a page.
    """
    frames = [
        f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return f"{type(error).__name__} in {' < '.join(reversed(frames[-6:]))}"
