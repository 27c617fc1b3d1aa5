"""Turning a command's options into what a job stores: its identities, its crawl and its extraction."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from collector.errors import OptionError, UsageError
from collector.extract.settings import TRAFILATURA, ExtractionSettings
from collector.ledger.events import JobStarted
from collector.options.collect import CheckOptions, RunOptions
from collector.options.extract import ExtractionOptions
from collector.policy.archives import find_archive
from collector.policy.crawlers import AI_CRAWLERS, is_product_token
from collector.policy.declared import Policy
from collector.values import EMBEDDED, Schema
from collector.workspace.jobs import Job


def job_started(job: str, options: RunOptions, policy: Policy) -> JobStarted:
    """Return the event that starts a crawl. It keeps the options for `resume`, `refresh` and the audit."""
    until = options.at and options.at.replace("-", "") + "235959"
    archive = None if options.archive is None else find_archive(options.archive, policy, until)
    return JobStarted(
        job=job,
        source="archive" if archive else "web",
        archive=archive,
        identities=plain_identity(policy) if archive else in_turn(policy, options.identities),
        depth=options.depth,
        sitemaps=options.sitemaps,
        follow=options.follow,
        skip=options.skip,
        paginate=options.paginate,
    )


def other_tokens(options: CheckOptions) -> tuple[str, ...]:
    """Return the robots.txt tokens that `check` judges beside our own."""
    for token in options.tokens:
        if not is_product_token(token):
            raise UsageError(f"{token!r} is not a robots.txt token: give the bare name, such as GPTBot")
    return tuple(dict.fromkeys((*options.tokens, *(AI_CRAWLERS if options.ai_crawlers else ()))))


def settings_for(
    options: ExtractionOptions, stored: ExtractionSettings | None = None, *, key_needed: bool = True
) -> ExtractionSettings:
    """Lay the options over stored or default settings, and raise whatever would stop the extraction."""
    from collector.config.schema_file import load_schema  # both are slow to import
    from collector.extract.run import check_ready

    given = options.given(ExtractionOptions)
    schema = given.pop("schema", stored.schema if stored else "article")
    schema = schema if isinstance(schema, Schema) else load_schema(schema)
    if options.schema_source and "x-learned" in schema.definition:
        given.setdefault("model", EMBEDDED)  # it was learned to do without the job's model
    if "extractor" in given:
        given.setdefault("model", EMBEDDED)
    elif stored and stored.extractor and "model" in given:
        stored = None
    elif stored and stored.extractor not in (None, TRAFILATURA):
        raise OptionError(
            f"this job was read by the extractor {stored.extractor!r}, and code runs only when you name it: "
            "give `extractor` again if you trust it, or replay the job with `model` embedded"
        )
    if stored is None or given.get("model", stored.model) != stored.model:
        stored = ExtractionSettings(schema=schema)  # one model's address and price are not another's
    if given.get("model") == EMBEDDED:
        del given["model"]
    settings = replace(stored, **{"schema": schema, "sample": None, **given})  # a sample is tried once
    check_ready(settings, key_needed=key_needed)
    return settings


def check_stored(stored: ExtractionSettings | None, extractor: str | None) -> None:
    """Raise what would keep a job from going on with its own settings, such as a missing key.

    `extractor` is the one that the caller has named, which must be the job's.
    """
    if extractor and extractor != (stored and stored.extractor):
        raise OptionError("`extractor` is not the job's own: `collector replay` changes that")
    if stored:
        settings_for(ExtractionOptions(extractor=extractor), stored)


def in_turn(policy: Policy, names: Sequence[str] | None) -> tuple[str, ...]:
    """Return the identities in the order in which they ask: as named, with borrowed ones last."""
    own = [name for name, identity in policy.identities.items() if not identity.borrowed]
    names = names or (own or list(policy.identities))[:1]
    for name in names:
        if name not in policy.identities:
            raise UsageError(f"the policy has no identity {name!r}, only {', '.join(policy.identities)}")
    return tuple(sorted(dict.fromkeys(names), key=lambda name: name not in own))


def plain_identity(policy: Policy) -> tuple[str]:
    """Return the identity for a model's or an archive's job: our own, and no browser."""
    for name, identity in policy.identities.items():
        if identity.client == "http" and not identity.borrowed:
            return (name,)
    raise UsageError("this job needs an identity in the policy that is neither borrowed nor a browser")


def stored_settings(job: Job) -> ExtractionSettings | None:
    return None if job.extraction is None else msgspec.convert(job.extraction, ExtractionSettings)
