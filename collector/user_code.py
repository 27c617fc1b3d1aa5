"""Load a function that the user has named as `MODULE:FUNCTION`.

Loading runs the module. So a name may come only from the caller's own arguments, and never from a file, a
workspace or a request.
"""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import lru_cache
from importlib import invalidate_caches
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from collector.errors import UsageError


@dataclass(frozen=True)
class UserFunction:
    """A function of the user's, in a form that can be sent to a worker process."""

    name: str  # MODULE:FUNCTION
    file: Path
    folder: Path  # where its own imports are also looked for
    sha256: str  # of the file

    @staticmethod
    def named(name: str) -> UserFunction:
        """Find the function in the current folder or among the installed modules, and check that it loads."""
        module, _, function = name.partition(":")
        if not all(part.isidentifier() for part in (*module.split("."), function)) or module.endswith(".py"):
            raise UsageError(f"{name!r} is not MODULE:FUNCTION: for `read` in mine.py, write mine:read")
        folder = Path.cwd()
        file = _file_of(module, folder)
        found = UserFunction(name, file, folder, hashlib.sha256(_source(file)).hexdigest())
        found.load()
        return found

    def load(self) -> Callable[..., Any]:
        """Return the function. Its module runs once in each process, from the very bytes that were hashed."""
        return _load(self)


def described(error: BaseException) -> str:
    """Return an exception's type and message, as one short line."""
    return " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")[:300]


def _file_of(module: str, folder: Path) -> Path:
    stem = folder.joinpath(*module.split("."))
    for file in (stem.with_suffix(".py"), stem / "__init__.py"):
        if file.is_file():
            return file
    invalidate_caches()
    try:
        spec = None if module == "__main__" else find_spec(module)
    except (ImportError, ValueError):
        spec = None
    if not (spec and spec.origin and spec.origin.endswith(".py")):
        raise UsageError(f"there is no Python file for the module {module}, in this folder or installed")
    return Path(spec.origin)


def _source(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {file.name}: {error.strerror}") from None


@lru_cache(maxsize=16)
def _load(wanted: UserFunction) -> Callable[..., Any]:
    name, _, function = wanted.name.partition(":")
    source = _source(wanted.file)
    if hashlib.sha256(source).hexdigest() != wanted.sha256:
        raise UsageError(f"{wanted.file.name} has changed since the command began")
    # The folder comes last, so that a file in it cannot stand in for a library.
    if wanted.file.is_relative_to(wanted.folder) and str(wanted.folder) not in sys.path:
        sys.path.append(str(wanted.folder))
    spec = spec_from_file_location(name, wanted.file)
    assert spec is not None
    module = module_from_spec(spec)
    sys.modules.setdefault(name, module)  # a dataclass looks its module up there
    try:
        with redirect_stdout(sys.stderr):  # the command's own output may be JSON
            exec(compile(source, wanted.file.name, "exec", dont_inherit=True), module.__dict__)
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot load {wanted.name}: {described(error)}") from None
    found: Callable[..., Any] | None = getattr(module, function, None)
    if not callable(found):
        raise UsageError(f"{wanted.file.name} has no function {function}")
    return found
