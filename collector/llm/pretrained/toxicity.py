"""How toxic an English text is, by unitary/toxic-bert."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import count
from pathlib import Path

from collector.llm.pretrained.bert import in_workers, loaded, windows
from collector.llm.pretrained.catalog import TOXICITY, installed
from collector.tasks import wait
from collector.values import OnProgress, Progress
from collector.workspace.workers import Workers

_TOXIC = 0  # the first of the model's six labels


def toxicity(texts: Sequence[str], workers: Workers, report: OnProgress = lambda _: None) -> list[float]:
    """Score each text from 0 to 1. A long text gets the score of its worst passage."""
    work, done = partial(_score, installed(TOXICITY)), count(1)
    return wait(
        in_workers(workers, work, texts, lambda: report(Progress("Scoring toxicity", next(done), len(texts))))
    )


def _score(folder: Path, text: str) -> float:
    bert = loaded(folder, TOXICITY.lower_case)
    ids = bert.tokenizer.encode(text, add_special_tokens=False).ids
    logits = (float(bert.run(ids[window])[0, _TOXIC]) for window in windows(len(ids), overlap=16))
    return 1 / (1 + math.exp(-max(logits, default=-math.inf)))
