"""The ledger and the WARC files agree both ways."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from collector.audit.checks.base import Check
from collector.audit.findings import Finding
from collector.audit.history import History, Step
from collector.ledger.events import Erased
from collector.values import Span
from collector.workspace.scratch import Shelf


class ArchiveFiles(Check):
    """Matches the events with the WARC records, and the WARC files' bytes with the events."""

    name = "archive"
    title = "No capture is missing, altered, cut short or unknown to the ledger"
    kind = "damage"
    needs_captures = False
    spans_sites = True

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self._spans = Shelf[tuple[str, int, int]]()
        self._absent = Shelf[Finding]()  # until an erasure accounts for it
        self._lost: dict[str, Finding] = {}  # one for each file that is gone or cut short

    def see(self, step: Step) -> Iterator[Finding]:
        entry, event, source = step.entry, step.event or step.entry.skipped, self.history.source
        if event is None:
            return
        if isinstance(event, Erased):
            for record in event.archived:
                if self._absent.pop(record) is None and source.ledger is not None:
                    yield Finding(f"WARC record {record} is logged as erased, but is still in the archive")
        if span := entry.span:
            is_place = isinstance(span.start, int) and isinstance(span.length, int)
            if step.parsed and step.parsed.damage and not step.parsed.crash:
                if is_place and span.start + span.length > source.sizes.get(span.file, 0):
                    self._note_lost(span, step)
                else:
                    yield Finding(step.parsed.damage, file=str(span.file), offset=span.start)
            if is_place:
                self._spans[f"{span.file} {span.start:020} {entry.seq}"] = (*span,)  # quicker to spill
        elif len(entry.withheld) < len(event.stored):
            text = f"WARC record {event.stored[0].id} is missing from the archive's index"
            self._absent[event.stored[0].id] = Finding(text, event=entry.seq, url=getattr(event, "url", None))

    def finish(self) -> Iterator[Finding]:
        source, covered = self.history.source, Counter[str]()
        yield from self._lost.values()
        yield from self._absent.values()
        for file, start, length in self._spans.values():
            if start > covered[file]:
                yield _unaccounted(file, covered[file], start)
            covered[file] = max(covered[file], start + length)
        for file, size in source.sizes.items():
            if size <= covered[file] or file in source.growing:
                continue
            if file in source.torn:
                text = "a process died after writing these bytes: run `collector resume`, which cuts them off"
                yield Finding(text, file=file, offset=covered[file])
            else:
                yield _unaccounted(file, covered[file], size)

    def _note_lost(self, span: Span, step: Step) -> None:
        file = str(span.file)
        if first := self._lost.get(file):
            self._lost[file] = replace(first, url=None, count=first.count + 1)
        else:
            state = "cut short" if file in self.history.source.sizes else "missing"
            text = f"the WARC file is {state}, so this event's records are lost"
            url = getattr(step.event, "url", None)
            self._lost[file] = Finding(text, event=step.entry.seq, url=url, file=file, offset=span.start)


def _unaccounted(file: str, start: int, end: int) -> Finding:
    return Finding(f"no event accounts for {end - start:,} bytes", file=file, offset=start)
