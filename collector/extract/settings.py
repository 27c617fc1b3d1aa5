"""How a job's pages are extracted. The job stores this, so it never holds a key."""

from __future__ import annotations

from msgspec import Struct

from collector.llm.choice import Model
from collector.values import Schema

TRAFILATURA = "trafilatura"  # the one extractor that is built in, and so runs no code of the user's


class ExtractionSettings(Struct, frozen=True, kw_only=True):
    """The schema, and the model and its options if one is used."""

    schema: Schema
    model: str | None = None  # None means the embedded extractor
    model_url: str | None = None
    price: tuple[float, float] | None = None  # dollars a million tokens, in and out
    context_tokens: int | None = None
    completeness: bool = True
    runs: int = 1
    batch: bool = False
    sample: int | None = None
    learn: bool = False  # the model teaches rules, and reads only the pages that they are unsure of
    extractor: str | None = None  # only its name: nothing is ever loaded from here

    @property
    def chosen_model(self) -> Model | None:
        return Model(self.model, self.model_url, self.price, self.context_tokens) if self.model else None
