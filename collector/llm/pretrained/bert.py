"""Runs a converted model on one core. The callers spread their texts over worker processes."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from collector.errors import CollectorError, UnreadablePage
from collector.llm.pretrained.catalog import GRAPH, VOCABULARY
from collector.page.time_limit import renew
from collector.tasks import together
from collector.workspace.workers import Workers, cores

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Item = TypeVar("Item")
Result = TypeVar("Result")

WINDOW = 192  # tokens. Attention costs more in a longer one, and gains nothing.
_OVERLAP = 32


class Bert:
    """A converted model and its tokenizer."""

    def __init__(self, folder: Path, lower_case: bool = False) -> None:
        import onnxruntime
        from tokenizers import BertWordPieceTokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(folder / GRAPH, options, ["CPUExecutionProvider"])
        self.tokenizer = BertWordPieceTokenizer(str(folder / VOCABULARY), lowercase=lower_case)
        self._first, self._last = map(self.tokenizer.token_to_id, ("[CLS]", "[SEP]"))

    def run(self, ids: Sequence[int]) -> NDArray[np.float32]:
        """Return the model's output for one window of tokens.

        Windows are not batched: rounding spans a whole batch, so each text would sway the others' scores.
        """
        import numpy as np

        renew()
        marked = np.array([[self._first, *ids, self._last]], np.int64)
        places = np.arange(marked.size, dtype=np.int64)[None]
        return np.asarray(self._session.run(None, {"ids": marked, "places": places})[0][0])

    def by_word(self, text: str) -> Iterator[tuple[int, int, NDArray[np.float32]]]:
        """Yield the start and end of each word or sign, and the output for each of its tokens."""
        import numpy as np

        encoding = self.tokenizer.encode(text, add_special_tokens=False)
        ids, offsets, words = encoding.ids, encoding.offsets, encoding.word_ids

        def outputs() -> Iterator[NDArray[np.float32]]:
            for window in windows(len(ids), _OVERLAP):  # neighbours each give half of what they share
                head, tail = (_OVERLAP // 2 * inner for inner in (window.start > 0, window.stop < len(ids)))
                yield from self.run(ids[window])[1 + head : -1 - tail]

        for _, group in groupby(zip(words, offsets, outputs(), strict=True), itemgetter(0)):
            _, spans, rows = zip(*group, strict=True)
            yield spans[0][0], spans[-1][1], np.array(rows)


@cache
def loaded(folder: Path, lower_case: bool = False) -> Bert:
    return Bert(folder, lower_case)


def windows(length: int, overlap: int) -> Iterator[slice]:
    """Yield as few windows as cover the tokens, all of about one size so that the last is not tiny."""
    count = max(1, math.ceil((length - overlap) / (WINDOW - overlap)))
    step = (length - overlap) / count
    for number in range(count if length else 0):
        yield slice(round(number * step), round((number + 1) * step) + overlap)


async def in_workers(
    workers: Workers, work: Callable[[Item], Result], items: Sequence[Item], on_done: Callable[[], None]
) -> list[Result]:
    """Run `work` on each item in the worker processes, and return the results in order."""
    turns = asyncio.Semaphore(2 * cores())

    async def one(item: Item) -> Result:
        async with turns:
            result = await workers.run(work, item)
        on_done()
        return result

    try:
        return await together(map(one, items))
    except UnreadablePage as error:
        raise CollectorError(f"the pretrained model failed ({error})") from None
