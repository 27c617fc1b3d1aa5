"""Extracts one page with a model: each part is asked for, grounded, and then checked for omissions."""

from __future__ import annotations

from functools import cached_property, partial

from collector.extract import prompt, reply_schema
from collector.extract.addresses import Addresses
from collector.extract.assemble import Gaps, assemble
from collector.extract.claims import Node, Row
from collector.extract.excerpt import peripheral_blocks
from collector.extract.fields import Field
from collector.extract.grounding.answers import Grounder, as_list, shape_error
from collector.extract.grounding.quotes import QuotableText
from collector.extract.plan import Assignment, Plan
from collector.extract.settings import ExtractionSettings
from collector.ledger.events import Answer
from collector.ledger.records import Content
from collector.llm.budget import Question
from collector.llm.calls import ModelCalls
from collector.llm.messages import DEFERRED, DONE, UNPARSEABLE, ModelReply
from collector.page.blocks import Page
from collector.tasks import together
from collector.values import Json

_SHORTEST_PROSE = 40  # characters; a model is right to leave a shorter line, such as a credit, out of a body
_MOST_QUOTES_TRIED = 8


class ModelReading:
    """One page's extraction by a model.

    For many records, a node's `items` are the model's own and its `fields` add to numbered ones.
    """

    def __init__(
        self,
        models: ModelCalls,
        plan: Plan,
        settings: ExtractionSettings,
        capture: Answer,
        page: Page,
        rows: list[Row],
    ) -> None:
        self._models, self._plan, self._settings = models, plan, settings
        self._capture, self._page, self._rows = capture, page, rows
        self._quotable = QuotableText(page, sponsored=plan.rule.sponsored != "omit")
        self._addresses = Addresses(self._quotable)
        self._errors: list[str] = []
        self._unanswered: set[str] = set()
        self.calls: set[str] = set()
        self.failures: set[str] = set()  # how calls ended that left some of the page unread

    async def records(self) -> list[Content] | None:
        """Return the page's records, or None if some answer is deferred."""
        plan, runs = self._plan, self._settings.runs
        parts = plan.parts(self._page)
        whole = Node()
        for answer in await together(
            self._answer_all([Assignment(form, part, run) for form in plan.forms for part in parts])
            for run in range(runs)
        ):
            whole.merge(answer)
        if DEFERRED in self.failures:
            return None
        gaps = Gaps(tuple(sorted(set(self._errors))), frozenset(self._unanswered))
        return assemble(self._page, plan.root, plan.rule, self._joined(whole), gaps, runs)

    def _joined(self, whole: Node) -> list[Node]:
        """Return the records, each with what the schema's selectors found for it."""
        if self._plan.numbered:
            rows = [Node.of_row(row) for row in self._rows]
            for number, row in enumerate(rows, 1):
                row.merge(whole.fields[str(number)])
            return rows + whole.items
        rows = whole.items if self._plan.rule.many else [whole]
        for row in rows if self._rows else ():
            row.merge(Node.of_row(self._rows[0]))
        return rows

    async def _answer_all(self, tasks: list[Assignment]) -> Node:
        """Ask about every part, check each for omissions, and merge the answers.

        Every part is read before any is checked, since one may hold the value that another lacks.
        """
        firsts = await together(map(self._read, tasks))
        found = {path for node, _ in firsts for path, claim in node.every_claim() if not claim.rejection}
        if self._settings.completeness and DEFERRED not in self.failures:
            due = [(task, node) for task, (node, is_whole) in zip(tasks, firsts, strict=True) if is_whole]
            await together(self._check(task, node, found) for task, node in due)
        whole = Node()
        for node, _ in firsts:
            whole.merge(node, further_on=True)
        return whole

    async def _read(self, task: Assignment) -> tuple[Node, bool]:
        """Ask about one part. Return its claims, and whether a single reply gave them.

        If it did not, the part was split, and the smaller parts have had their own checks.
        """
        reply = await self._ask(task, self._plan.message(task.part, self._rows), "extract")
        if reply.ending == DONE:
            return self._ground(task, reply.answer, late=False), True
        if smaller := task.smaller(reply.ending):
            return await self._answer_all(smaller), False
        self._fail(reply, task.part.name)
        self._unanswered.update(task.form.record.children)
        return Node(), False

    async def _check(self, task: Assignment, first: Node, found: set[str]) -> None:
        """Add to `first` what a second look finds. `found` has the paths that some part has a value for."""
        rejected = [(path, claim) for path, claim in first.every_claim() if claim.rejection]
        lacking = [f for f in task.form.record.children.values() if self._may_lack(f, task, first, found)]
        if not (lacking or rejected):
            return
        quoted = (self._quotable.places(claim.found.quote) for _, claim in rejected)
        disputed = {number for places in quoted for place in places for number in place.pieces}
        settled = self._settled(task, first, lacking) - disputed
        outline = [item.outline() for item in first.items if not item.blocks or item.blocks - settled]
        outline += [first.outline()] if first.fields else []
        message = self._plan.message(task.part.without(settled), self._rows)
        reply = await self._ask(task, prompt.check_message(message, outline, rejected), "check")
        if reply.ending == DONE:
            first.merge(self._ground(task, reply.answer, late=True))
        elif smaller := task.smaller(reply.ending):
            first.merge(await self._answer_all(smaller))
        else:
            self._fail(reply, f"completeness pass over {task.part.name}")

    def _may_lack(self, field: Field, task: Assignment, first: Node, found: set[str]) -> bool:
        """Return whether a second look could add to a field.

        A list always may. A body does if code would have put more prose in it.
        """
        if self._plan.rule.many or not _is_filled(field, field.name, found):
            return True
        if not field.copied:
            return False
        left = (self._page.blocks[n] for n in task.part.blocks - first.fields[field.name].blocks)
        return any(self._plan.needs.is_main(block) and len(block.text) >= _SHORTEST_PROSE for block in left)

    def _settled(self, task: Assignment, first: Node, lacking: list[Field]) -> set[int | None]:
        """Return the blocks that a second look could make no more of. None stands for the metadata."""
        record, many = task.form.record, self._plan.rule.many
        settled: set[int | None] = set()
        # The first reading saw these too. They are worth another look where it found some of a list in them.
        begun = [first] if many else [first.fields[field.name] for field in lacking]
        if first.blocks and not any(node.blocks & self._periphery for node in begun):
            settled |= self._periphery
        in_metadata = (claim.found.metadata_key for node in begun for _, claim in node.every_claim())
        if begun and all(node.blocks for node in begun) and not any(in_metadata):
            settled.add(None)
        if lacking and not many and all(field.copied for field in lacking):
            settled |= set.intersection(*(node.blocks for node in begun))
        if not any(field.kind == "array" for field in record.descendants):
            for item in first.items:  # a table's row that has given a whole record
                is_whole = len(list(item.first_claims())) == record.size and len(item.blocks) == 1
                settled |= {n for n in item.blocks if is_whole and self._page.blocks[n].cells}
        return settled

    @cached_property
    def _periphery(self) -> set[int]:
        return peripheral_blocks(self._page)

    def _fail(self, reply: ModelReply, where: str) -> None:
        self.failures.add(reply.ending)
        self._errors.append(f"{reply.failure} ({where})")

    async def _ask(self, task: Assignment, message: str, purpose: str) -> ModelReply:
        def useful(reply: ModelReply) -> bool:
            if reply.ending == DONE:
                return not self._fault(task, reply.answer)
            return bool(task.smaller(reply.ending))

        question = Question(
            self._plan.prompt(task, message), self._capture, purpose, task.run, may_grow=not task.was_cut
        )
        asked = await self._models.ask(question, useful)
        self.calls.update(filter(None, [asked.call, asked.cut_call]))
        if asked.reply.ending == DONE and (fault := self._fault(task, asked.reply.answer)):
            return ModelReply(UNPARSEABLE, detail=fault)
        return asked.reply

    def _fault(self, task: Assignment, answer: Json) -> str | None:
        rows = answer.get(reply_schema.ROWS) if self._plan.rule.many else [answer]
        if not isinstance(rows, list):
            return f"no list of {reply_schema.ROWS}"
        return next(filter(None, (shape_error(task.form.record, row) for row in rows)), None)

    def _ground(self, task: Assignment, answer: Json, *, late: bool) -> Node:
        grounder, record = Grounder(self._quotable, task.part, task.run, late), task.form.record
        if not self._plan.rule.many:
            node = grounder.ground(record, answer)
            self._addresses.check(record, node)
            return node
        node = Node()
        for row in answer[reply_schema.ROWS]:
            quotes = [str(quote) for quote in as_list(row.get(reply_schema.ROW_QUOTES))]
            quoted = reply_schema.with_quotes(record, row, partial(_quote_for, grounder, quotes))
            number = row.get(reply_schema.ROW_NUMBER)
            if self._plan.numbered and type(number) is int and 1 <= number <= len(self._rows):
                near = min(Node.of_row(self._rows[number - 1]).blocks, default=None)
                item = grounder.ground(record, quoted, near)
                self._addresses.check(record, item, near)
                node.fields[str(number)].merge(item)
            else:
                node.items.append(grounder.ground_item(record, quoted))
                self._addresses.check(record, node.items[-1])
        return node


def _is_filled(field: Field, path: str, found: set[str]) -> bool:
    if field.kind == "object":  # a body inside one may still lack some of its blocks
        children = field.children.items()
        return all(
            not child.copied and _is_filled(child, f"{path}.{name}", found) for name, child in children
        )
    return field.kind != "array" and path in found


def _quote_for(grounder: Grounder, quotes: list[str], field: Field, value: Json) -> str:
    """Return the record's quote that supports a value: by preference the shortest that spells it out."""
    likeliest = sorted(quotes, key=lambda quote: (str(value) not in quote, len(quote)))
    for quote in likeliest[:_MOST_QUOTES_TRIED] if len(quotes) > 1 else ():
        claims = grounder.ground(field, {"value": value, "quote": quote}).claims
        if not any(claim.rejection for claim in claims):
            return quote
    return likeliest[0] if likeliest else ""
