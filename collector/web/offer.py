"""What the operator lets callers choose among. It is read once, at start, and callers send only names."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from collector.errors import UsageError
from collector.options.base import load_policy
from collector.queries import extraction_settings, read_schemas
from collector.results import Job, Policy
from collector.text import without_path
from collector.values import EMBEDDED, Schema
from collector.web.problems import Conflict

Keywords = dict[str, Any]  # some of the `ExtractionOptions`
T = TypeVar("T")
Named = TypeVar("Named", Policy, Schema)


@dataclass(frozen=True)
class Offer:
    """The policies, schemas and models on offer. The first of each kind is the default."""

    policies: dict[str, Policy]
    schemas: dict[str, Schema]
    models: dict[str, Keywords]
    model_dollars: float | None = None  # the most that all the workspace's jobs may have spent together

    @classmethod
    def load(
        cls,
        policies: Sequence[str | None],
        schemas: Sequence[str],
        models: Sequence[str],
        server: Keywords,
        model_dollars: float | None = None,
    ) -> Self:
        """Read and check what the operator named.

        `server` holds the address, price and window that go with the models.
        """
        if model_dollars is not None and not 0 <= model_dollars < math.inf:
            raise UsageError("--model-dollars must be an amount of dollars, and not negative")
        named = {without_path(name): server | {"model": name} for name in models if name != EMBEDDED}
        if len(named) > 1 and (server.get("price") or server.get("context_tokens")):
            raise UsageError("--price and --context-tokens describe one model, so offer only one with them")
        for options in named.values() or [server]:
            extraction_settings(**options)
        return cls(
            _by_name("policies", map(load_policy, policies or [None])),
            _by_name("schemas", read_schemas(*schemas)),
            {EMBEDDED: {"model": EMBEDDED}, **named},
            model_dollars,
        )

    def policy(self, name: str | None) -> Policy:
        return _chosen("policy", self.policies, name)

    def extraction(
        self, schema: str | None, model: str | None, job: Job | None = None, extractor: str | None = None
    ) -> Keywords:
        """Return the extraction options for these names.

        What is not named stays as the job has it, or else takes the default.
        """
        stored = (job.extraction if job else None) or {}
        kept = None if stored and schema is None else _chosen("schema", self.schemas, schema)
        if extractor and model not in (None, EMBEDDED):
            raise UsageError(f"{extractor} reads pages by itself, so choose no model with it")
        if extractor or (stored.get("extractor") and model is None):
            return {"schema": kept, "extractor": extractor}
        if (own := stored.get("model")) and model in (None, without_path(own)):
            model = without_path(own)
            if model not in self.models or self.models[model].get("model_url") != stored.get("model_url"):
                raise Conflict(f"this job's model, {model}, is not on offer here: replay it with one that is")
        return _chosen("model", self.models, model) | {"schema": kept}

    def policy_change(self, job: Job, name: str | None) -> Policy | None:
        """Return the policy to go on under, or None to keep the job's own.

        A job from the command line may hold a policy that callers were never given.
        """
        if name is not None:
            return None if (chosen := self.policy(name)).sha256 == job.policy.sha256 else chosen
        if not self.has(job.policy):
            raise Conflict(
                f"this job's policy is not on offer here: choose one of {', '.join(self.policies)}"
            )
        return None

    def has(self, policy: Policy) -> bool:
        return any(each.sha256 == policy.sha256 for each in self.policies.values())


def _by_name(kind: str, loaded: Iterable[Named]) -> dict[str, Named]:
    found: dict[str, Named] = {}
    for each in loaded:
        if found.setdefault(each.name, each).sha256 != each.sha256:
            raise UsageError(f"two {kind} are called {each.name}, and callers choose by name: rename one")
    return found


def _chosen(kind: str, offered: Mapping[str, T], name: str | None) -> T:
    if name is not None and name not in offered:
        raise UsageError(f"the {kind} {name[:80]!r} is not on offer here, only {', '.join(offered)}")
    return offered[name or next(iter(offered))]
