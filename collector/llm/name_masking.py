"""Keeps people's names from a language model, under `mask_names_from: model-input`."""

from __future__ import annotations

import re
from collections import OrderedDict
from dataclasses import dataclass, replace

from collector.llm.budget import Question
from collector.llm.messages import ModelReply
from collector.llm.pretrained.names import NameFinder
from collector.policy.declared import Policy
from collector.privacy.masking import replace_details
from collector.values import Json
from collector.workspace.workers import Workers

_STAND_IN = re.compile(r"\[NAME_\d+\]|\bNAME_\d+\b")
_PAGES_REMEMBERED = 1000


@dataclass(frozen=True)
class MaskedQuestion:
    """A question in which stand-ins replace names, with the names that they stand for."""

    question: Question
    names: dict[str, str]  # by stand-in

    def restored(self, reply: ModelReply) -> ModelReply:
        """Put the names back into a reply, so that its values and quotes are again the page's."""
        return replace(reply, answer=self._restored(reply.answer))

    def _restored(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {key: self._restored(part) for key, part in value.items()}
        if isinstance(value, list):
            return list(map(self._restored, value))
        if not isinstance(value, str):
            return value
        return _STAND_IN.sub(lambda found: self.names.get(found[0].strip("[]"), found[0]), value)


class InputMasker:
    """Masks the names in what is sent to a model.

    Its methods raise `UnreadablePage` for text in a language that no model here reads.
    """

    def __init__(self, workers: Workers) -> None:
        self._workers, self._finder = workers, NameFinder.installed()
        self._seen: OrderedDict[str, set[str]] = OrderedDict()  # the names, by capture

    @classmethod
    def under(cls, policy: Policy, workers: Workers) -> InputMasker | None:
        """Return a masker if the policy asks for one."""
        return cls(workers) if policy.mask_names_from == "model-input" else None

    async def texts(self, texts: list[str]) -> list[str]:
        return list(map(replace_details, texts, (await self._workers.run(self._finder.find, texts)).details))

    async def question(self, question: Question) -> MaskedQuestion:
        """Replace each name with `[NAME_1]` and so on. The system prompt is the user's own, and stays."""
        text, seen = question.prompt.user, self._seen.setdefault(question.capture.id, set())
        if len(self._seen) > _PAGES_REMEMBERED:
            self._seen.popitem(last=False)
        # A check repeats the first answer, whose names have lost the sentences that gave them away.
        is_check = question.purpose == "check"
        found = await self._workers.run(self._finder.find, [text], sorted(seen) if is_check else ())
        stand_ins: dict[str, str] = {}
        pieces, position = list[str](), 0
        for detail in found.details[0]:
            stand_in = stand_ins.setdefault(text[detail.start : detail.end], f"NAME_{len(stand_ins) + 1}")
            pieces += text[position : detail.start], f"[{stand_in}]"
            position = detail.end
        seen.update(() if is_check else stand_ins)
        prompt = replace(question.prompt, user="".join(pieces) + text[position:])
        return MaskedQuestion(replace(question, prompt=prompt), {new: old for old, new in stand_ins.items()})
