"""The last layer of the German model: a logistic regression on multilingual BERT's state for each word.

That model is published with no layer for names. Its states tell them apart so well that a hundred
sentences fit one. They are in `german_examples.txt`, model-written, with each name in brackets.
"""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from collector.llm.pretrained.bert import Bert
from collector.llm.pretrained.catalog import HEAD

_EXAMPLES = Path(__file__).with_name("german_examples.txt")
_PENALTY = 3
_NEWTON_STEPS = 8


def write_head(folder: Path) -> None:
    """Fit the German model's last layer, and save its weights followed by its bias.

    Multilingual BERT is published with no layer for names, but its states tell them apart so well that a
    hundred sentences fit a logistic regression. They are in `german_examples.txt`, model-written, with each
    name in brackets.
    """
    bert, states, labels = Bert(folder), [], []
    for line in _EXAMPLES.read_text(encoding="utf-8").splitlines():
        parts = re.split(r"[\[\]]", line)
        in_name = [number % 2 for number, part in enumerate(parts) for _ in part]
        for start, _, rows in bert.by_word("".join(parts)):
            states.append(np.append(rows.mean(axis=0), 1))
            labels.append(in_name[start])
    x, y = np.array(states), np.array(labels)
    weights = np.zeros(x.shape[1])
    for _ in range(_NEWTON_STEPS):
        p = 1 / (1 + np.exp(-x @ weights))
        curvature = (x.T * (p * (1 - p))) @ x + _PENALTY * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, x.T @ (p - y) + _PENALTY * weights)
    np.save(folder / HEAD, weights, allow_pickle=False)
