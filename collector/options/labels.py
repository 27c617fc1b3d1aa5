"""The options of the commands that review, label and diagnose records."""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import model_validator

from collector.errors import OptionError
from collector.options.audit import NewPage
from collector.options.base import ANY_CASE, File, NameOrFile, Names, Options, Texts, option
from collector.options.extract import ServerOptions

MOST_TAUGHT = 20_000  # records that one classifier learns from
TOXICITY = "toxicity"  # as a model's name, it means the pretrained scorer

Labeller = Annotated[Literal["people", "model"], ANY_CASE]
SheetFormat = Annotated[Literal["csv", "label-studio", "doccano"], ANY_CASE]


class SampleOptions(Options):
    """The options of `review sample`."""

    jobs: Names = ()
    size: int = option(50, "How many records.", "N", flags=("--size", "-n"), ge=1)
    seed: int = option(0, "Another seed gives another sample.", "N")
    by: str = option("site", "Stratify by site, language or any field.", "GROUP")
    least_certain: bool = option(False, "Take the most doubtful records instead.")
    fields: Names = option((), "Only these fields or labels.", "NAME,...")
    round: File | None = option(None, "Guidelines, new labels and checks.", "FILE")
    pilot: bool = option(False, "Compare the answers, and keep none.")
    format: SheetFormat = option("csv", "csv, label-studio or doccano.", "F")


class ScoreOptions(Options):
    """The options of `review score`."""

    by: str | None = option(None, "site, language or any field. Default: as sampled.", "GROUP")
    labelled_by: Labeller | None = option(None, "people or model, for the datasheet.", "WHO")
    disagreements: File | None = option(None, "Write the disagreements as a sheet to adjudicate.", "FILE")
    adjudicated: File | None = option(None, "That sheet, filled in. Its answers are final.", "FILE")
    without: Texts = option((), "Leave out this labeller's answers.", "LABELLER")


class ClassifyOptions(ServerOptions):
    """The options of `classify`. With no teacher named, the labels of rounds and earlier files teach."""

    labels: File | None = option(None, "A CSV file with a url or id column, and FIELD.", "FILE")
    labelled_by: Labeller | None = option(None, "Who filled that file: people (the default) or model.", "WHO")
    rules: File | None = option(None, "Patterns, sites and tests that vote for labels.", "FILE")
    model: str | None = option(None, "A language model, or toxicity, to label a sample.", "M", local=True)
    rubric: NameOrFile | None = option(
        None, "The model's guidelines: a round's file, or quality.", "FILE", local=True
    )
    sample: int | None = option(
        None, "How many records the model labels. Default: 500.", "N", ge=2, le=MOST_TAUGHT
    )

    @model_validator(mode="after")
    def _name_one_teacher(self) -> Self:
        if sum(map(bool, (self.labels, self.rules, self.model))) > 1:
            raise OptionError("name one teacher: `labels`, `rules` or `model`")
        if self.labelled_by and not self.labels:
            raise OptionError("`labelled_by` goes with `labels`")
        if self.model in (None, TOXICITY) and (self.rubric is not None or self.given(ServerOptions)):
            raise OptionError(
                "`rubric`, `model_url`, `price` and `context_tokens` need `model`, with a language model"
            )
        if self.sample and not self.model:
            raise OptionError("`sample` goes with `model`")
        return self


class DiagnoseOptions(Options):
    against: File | None = option(None, "Another export to compare it with.", "DIR")
    html: NewPage | None = option(None, "Also write a page with plots.", "FILE")
