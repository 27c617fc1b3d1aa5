"""A caller's choice of identities and extraction options, laid over what a policy or a job already has."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict

import msgspec
from msgspec.structs import replace

from collector.errors import UsageError
from collector.extract.settings import ExtractionSettings
from collector.policy.declared import Policy
from collector.values import EMBEDDED, Schema
from collector.workspace.jobs import Job


class ModelOptions(TypedDict, total=False):
    model: str | None
    model_url: str | None
    price: tuple[float, float] | None
    context_tokens: int | None


class ExtractionOptions(ModelOptions, total=False):
    """An option that is left out, or None, keeps its stored or default value."""

    schema: Schema | str | Path | None
    completeness: bool | None
    runs: int | None
    batch: bool | None
    sample: int | None
    learn: bool | None


def settings_from(
    options: ExtractionOptions, stored: ExtractionSettings | None = None, *, key_needed: bool = True
) -> ExtractionSettings:
    """Checked settings: whatever would keep the extraction from starting is raised here."""
    from collector.config.schema_file import load_schema  # both are slow to import
    from collector.extract.run import check_ready

    if unknown := options.keys() - ExtractionOptions.__optional_keys__:
        raise UsageError(f"there is no option called {min(unknown)}")
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    schema = given.pop("schema", stored.schema if stored else "article")
    schema = schema if isinstance(schema, Schema) else load_schema(schema)
    if options.get("schema") and "x-learned" in schema.definition:
        given.setdefault("model", EMBEDDED)  # it was learned to do without the job's model
    if stored is None or given.get("model", stored.model) != stored.model:
        stored = ExtractionSettings(schema=schema)  # one model's address and price are not another's
    if given.get("model") == EMBEDDED:
        del given["model"]
    settings = replace(stored, **{"schema": schema, "sample": None, **given})  # a sample is tried once
    check_ready(settings, key_needed=key_needed)
    return settings


def in_turn(policy: Policy, names: Sequence[str] | None) -> tuple[str, ...]:
    """The identities in the order in which they ask: as named, with borrowed ones last."""
    own = [name for name, identity in policy.identities.items() if not identity.borrowed]
    names = names or (own or list(policy.identities))[:1]
    for name in names:
        if name not in policy.identities:
            raise UsageError(f"the policy has no identity {name!r}, only {', '.join(policy.identities)}")
    return tuple(sorted(dict.fromkeys(names), key=lambda name: name not in own))


def plain_identity(policy: Policy) -> tuple[str]:
    """A model's requests go as ourselves, and without a browser, whose scripts would choose others."""
    for name, identity in policy.identities.items():
        if identity.client == "http" and not identity.borrowed:
            return (name,)
    raise UsageError("an agent needs an identity in the policy that is neither borrowed nor a browser")


def stored_settings(job: Job) -> ExtractionSettings | None:
    return None if job.extraction is None else msgspec.convert(job.extraction, ExtractionSettings)
