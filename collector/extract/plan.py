"""Plans the questions that a schema puts to a model about a page."""

from __future__ import annotations

from dataclasses import dataclass

from collector.extract import prompt, reply_schema
from collector.extract.claims import Node, Row
from collector.extract.embedded import fillable
from collector.extract.excerpt import Needs, excerpt
from collector.extract.fields import Field, Rule
from collector.extract.parts import PromptPart, split_lines
from collector.extract.settings import ExtractionSettings
from collector.llm.choice import Model
from collector.llm.messages import CUT_OFF, TOO_LONG, Prompt
from collector.page.blocks import Page
from collector.values import Json

BYTES_A_TOKEN = 3
_MOST_REPLY_TOKENS = 8_000
_SMALLEST_PART_BYTES = 1_000
_MOST_SPLITS = 3


@dataclass(frozen=True)
class Form:
    """Some or all of the fields that need a model, as it is asked for them."""

    record: Field
    system: str
    reply_schema: dict[str, Json]


@dataclass(frozen=True, slots=True)
class Assignment:
    """One form, to be filled from one part of a page."""

    form: Form
    part: PromptPart
    run: int
    splits: int = 0
    was_cut: bool = False  # the reply about a larger part was, so this one starts with all the room there is

    def smaller(self, ending: str) -> list[Assignment]:
        """Return the halves to try after a prompt or a reply was too long, or none if that cannot help."""
        can_split = self.splits < _MOST_SPLITS and len(self.part.text) > _SMALLEST_PART_BYTES
        if ending not in (CUT_OFF, TOO_LONG) or not can_split:
            return []
        was_cut = self.was_cut or ending == CUT_OFF
        return [
            Assignment(self.form, half, self.run, self.splits + 1, was_cut) for half in self.part.halves()
        ]


class Plan:
    """The forms that a schema needs filled, and how much of a page fits into one prompt."""

    def __init__(self, settings: ExtractionSettings) -> None:
        schema = settings.schema
        self.root, self.rule = Field.root(schema), Rule.of(schema)
        selected = fillable(schema, selectors_only=True)
        asked = self.root.narrowed(frozenset(self.root.children) - selected)
        # Selectors have then found the records, and the model adds to each by its number.
        self.numbered = "x-each" in schema.definition and any(
            not self.root.children[name].from_page for name in selected
        )
        # The fields of many records are asked for together, or the answers could not be joined.
        groups = [asked] if self.rule.many and asked.children else reply_schema.field_groups(asked)
        self.needs = Needs.of(asked, self.rule)
        self.forms = [
            Form(
                group,
                prompt.system_prompt(group, self.rule, self.needs),
                reply_schema.for_record(group, many=self.rule.many, numbered=self.numbered),
            )
            for group in groups
        ]
        window = (settings.chosen_model or Model("")).window
        # Half for the prompt, a quarter for the reply, and a quarter to show the first answer to its check.
        self.reply_tokens = min(window // 4, _MOST_REPLY_TOKENS)
        longest_system = max((len(form.system.encode()) for form in self.forms), default=0)
        self.part_bytes = window // 2 * BYTES_A_TOKEN - longest_system

    @property
    def fits(self) -> bool:
        return self.part_bytes >= _SMALLEST_PART_BYTES

    def parts(self, page: Page) -> list[PromptPart]:
        return split_lines(excerpt(page, self.needs), self.part_bytes)

    def message(self, part: PromptPart, rows: list[Row]) -> str:
        """Return the user message for a part, with the records that selectors have already found in it."""
        known = {}
        for number, row in enumerate(map(Node.of_row, rows if self.numbered else ()), 1):
            if not row.blocks or row.blocks & part.blocks:
                known[number] = row.outline()
        return prompt.page_message(part.text, known)

    def prompt(self, task: Assignment, message: str) -> Prompt:
        usual = Prompt(task.form.system, message, task.form.reply_schema, self.reply_tokens)
        return usual.with_more_room() if task.was_cut else usual
