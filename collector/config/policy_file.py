"""Reads a policy file, and says where and why it is wrong."""

from __future__ import annotations

import re
from difflib import get_close_matches
from pathlib import Path
from typing import get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from collector.bundled import bundled
from collector.config.yaml_file import Keys, YamlFile, load_yaml
from collector.errors import ConfigError
from collector.policy.declared import Browser, DeclaredArchive, Identity, Limits, Pace, Policy, Scope, Section
from collector.values import Json

_SECTIONS: dict[str, type[Section]] = {"scope": Scope, "pace": Pace, "limits": Limits, "browser": Browser}
_CHOICES = ("purpose", "client", "dialect", "mask_from", "mask_names_from")
_COUNTS = ("pages", "requests", "bytes")
_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}([,. '’\xa0\u202f]\d{3})+")
_CAUSES = {
    "model_type": "expected `key: value` entries, indented under it",
    "dict_type": "expected `key: value` entries, indented under it",
    "tuple_type": "expected a list, such as [one, two]",
    "string_type": "expected text",
    "too_short": "needs at least one entry",
    "int_parsing": "expected a whole number in plain digits, with no unit",
    "float_parsing": "expected a number such as 1.5, with no unit",
    "ip_any_network": "expected an address such as 127.0.0.1, or a network such as 10.0.0.0/8",
}


def load_policy(source: str | Path | None) -> Policy:
    """Load the file at a path or the ready policy of that name. None gives the defaults."""
    if source is None:
        return Policy()
    path = _locate(source)
    file = load_yaml(path)
    if file.data is None:
        raise ConfigError(path, None, "the policy is empty; to use the defaults, name no policy")
    if not isinstance(file.data, dict):
        raise ConfigError(
            file.path, 1, "a policy is `key: value` lines; `collector init` writes one to start from"
        )
    for keys, typed in file.spellings.items():  # free text keeps the zeros of a reference such as 0042
        if keys == ("name",):
            file.data["name"] = typed
        elif keys[0] == "about" and len(keys) == 2:
            file.data["about"][keys[1]] = typed
        elif len(keys) == 2 and str(keys[1]).endswith(_COUNTS) and _GROUPED_DIGITS.fullmatch(typed):
            file.data[keys[0]][keys[1]] = typed  # YAML reads 10.000 as ten
    try:
        return Policy.model_validate(_tidy(file.data, Policy))
    except ValidationError as error:
        errors = [_explain(file, details) for details in error.errors()]
        raise min(errors, key=lambda found: found.line or 0) from None


def _locate(source: str | Path) -> Path:
    path = Path(source).expanduser()
    ready = {file.stem: file for file in sorted(bundled("policies").glob("*.yaml"))}
    if str(source) in ready and not path.is_file():
        return ready[str(source)]
    if not path.exists():
        raise ConfigError(source, None, f"no such file; the ready policies are {', '.join(ready)}")
    return path


def _tidy(data: Json, section: type[Section]) -> Json:
    """Accept the spellings that can mean only one thing."""
    if not isinstance(data, dict | None):
        return data
    tidied = {}
    for key, value in (data or {}).items():
        field = section.model_fields.get(key)
        kind = get_origin(field.annotation) if field else None
        if value is None and kind in (tuple, dict):
            continue  # all that stood under it is commented out
        if field and key in _SECTIONS:
            value = _tidy(value, _SECTIONS[key])
        elif key == "identities" and isinstance(value, dict):
            value = {name: _tidy(identity, Identity) for name, identity in value.items()}
        elif key == "archives" and isinstance(value, dict):
            value = {name: _tidy(archive, DeclaredArchive) for name, archive in value.items()}
        elif isinstance(value, str) and kind is tuple:
            value = [value]
        elif isinstance(value, str) and key in _CHOICES:
            value = re.sub("[ _]", "-", value.strip().lower())
        elif isinstance(value, str) and key.endswith(_COUNTS) and _GROUPED_DIGITS.fullmatch(value):
            value = re.sub(r"\D", "", value)
        tidied[key] = value
    return tidied


def _explain(file: YamlFile, details: ErrorDetails) -> ConfigError:
    keys = tuple(key for key in details["loc"] if key != "[key]")
    if details["type"] == "extra_forbidden":
        cause = _unknown_key(keys)
    elif details["type"] == "string_type" and keys[0] == "waive":
        cause = "write the reason in words"
    else:
        message = details["msg"].removeprefix("Value error, ").removeprefix("Input ")
        cause = _CAUSES.get(details["type"], message)
    return file.error(keys, f"{'.'.join(key for key in keys if isinstance(key, str))}: {cause}")


def _unknown_key(keys: Keys) -> str:
    name = str(keys[-1]).lower().replace("-", "_")
    named = DeclaredArchive if keys[0] == "archives" else Identity
    known = list((Policy if len(keys) == 1 else _SECTIONS.get(str(keys[0]), named)).model_fields)
    homes: dict[str, type[Section]] = {
        "at the top level": Policy,
        "under an identity in `identities`": Identity,
    }
    for home, section in (homes | {f"under `{key}`": value for key, value in _SECTIONS.items()}).items():
        if name in section.model_fields and name not in known:
            return f"unknown key; it belongs {home}"
    if "robots" in name:
        return "unknown key; robots.txt is always obeyed"
    close = [key for key in known if key.startswith(name)] or get_close_matches(name, known, 1)
    return f"unknown key; did you mean {close[0]}?" if close else f"unknown key; expected {', '.join(known)}"
