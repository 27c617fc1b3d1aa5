"""The options of extraction, which several commands share, and of `replay` and `learn`."""

from __future__ import annotations

import math
from typing import Annotated, Any

from pydantic import BeforeValidator, InstanceOf

from collector.options.base import File, NameOrFile, Options, PolicyOptions, option
from collector.values import Schema


def _prices(given: Any) -> tuple[float, float]:
    parts = [each.strip().removeprefix("$") for each in given.split(",")] if isinstance(given, str) else given
    try:
        dollars_in, dollars_out = map(float, parts)
    except (ValueError, TypeError):
        raise ValueError(f"{given!r} is not two amounts: write them as 0.15,0.60") from None
    if not (0 <= dollars_in < math.inf and 0 <= dollars_out < math.inf):
        raise ValueError("must be two amounts of dollars, neither negative")
    return dollars_in, dollars_out


Prices = Annotated[tuple[float, float], BeforeValidator(_prices)]
SchemaSource = InstanceOf[Schema] | NameOrFile


class ServerOptions(Options):
    """Where a model is served, and what is known of it."""

    model_url: str | None = option(None, "An OpenAI-compatible server that has the model.", "URL", local=True)
    price: Prices | None = option(
        None, "Dollars a million tokens, if no price is known.", "IN,OUT", local=True
    )
    context_tokens: int | None = option(
        None, "The model's window. Longer pages are split.", "N", ge=1, local=True
    )


class _SchemaAndModel(Options):
    # pydantic has a method called `schema`. The service offers schemas and models by name instead.
    schema_source: SchemaSource | None = option(
        None,
        "article (the default), document, product, post, image, or a JSON Schema file.",
        "S",
        alias="schema",
        local=True,
    )
    model: str | None = option(
        None, "A model, such as claude-haiku-5-5. Default: embedded, which is free.", "M", local=True
    )


class ExtractorOptions(Options):
    """The user's own reader. A command runs it only if it names it: a stored name is not trusted."""

    extractor: str | None = option(
        None,
        "Read pages with your own MODULE:FUNCTION, or with trafilatura.",
        "NAME",
        min_length=1,
        local=True,
    )


class ExtractionOptions(ServerOptions, ExtractorOptions, _SchemaAndModel):
    """How pages become records. Each defaults to None, which keeps the job's own setting.

    Apart from the schema, each is a field of `ExtractionSettings`, which the job stores.
    """

    completeness: bool | None = option(None, "A second pass that looks for omissions. Default: on.")
    runs: int | None = option(None, "Ask N times, and keep the majority.", "N", ge=1, le=25)
    batch: bool | None = option(None, "Use Message Batches: half the price, up to a day a pass.", local=True)
    learn: bool | None = option(None, "The model teaches rules on a few pages, and they do the rest.")
    sample: int | None = option(None, "Extract only N pages.", "N", ge=1)


class ResumeOptions(ExtractorOptions, PolicyOptions):
    """The options of `resume`."""


class ReplayOptions(ExtractionOptions, PolicyOptions):
    """The options of `replay` and `estimate`."""


class LearnOptions(ExtractionOptions):
    out: File = option(..., "The schema to write, as YAML or JSON.", "FILE")
    schema_source: SchemaSource | None = option(
        None, "The fields to learn. Default: the job's schema.", "S", alias="schema", local=True
    )
    examples: File | None = option(None, "A few records, as CSV or JSON Lines.", "FILE")
    corrections: bool = option(False, "Learn from the values that reviewers judged.")
    repair: bool = option(False, "After an alarm, learn afresh from the last good records.")
    model: str | None = option(None, "Ask a model about a few pages of each template.", "M", local=True)
