"""Grow trees with LightGBM, and turn them into the form that the package runs."""

from __future__ import annotations

from typing import Any

import lightgbm

from collector.page.reader.model import MOST_LEAVES, Array, Forest, Tree

_SETTINGS = {
    "objective": "cross_entropy",
    "num_leaves": MOST_LEAVES,
    "max_bin": 63,
    "lambda_l2": 20,
    "min_data_in_leaf": 60,
    "feature_fraction": 0.25,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}


def grow(names: list[str], rows: Array, labels: Array, weights: Array | None, **settings: Any) -> Forest:
    """Return trees fitted to rows of features. They name only the features that they test."""
    data = lightgbm.Dataset(rows, labels, weight=weights)
    dumped = lightgbm.train(_SETTINGS | settings, data).dump_model()
    used: dict[str, int] = {}

    def add(node: dict[str, Any], tree: Tree) -> int:
        """Add a node and all below it to the tree, and return a bit for each of its leaves."""
        if "leaf_value" in node:
            tree.leaves.append(round(node["leaf_value"], 4))
            return 1 << len(tree.leaves) - 1
        left, right = add(node["left_child"], tree), add(node["right_child"], tree)
        tree.features.append(used.setdefault(names[node["split_feature"]], len(used)))
        tree.thresholds.append(float(f"{node['threshold']:.6g}"))
        tree.left_leaves.append(left)
        return left | right

    trees = [Tree([], [], [], []) for _ in dumped["tree_info"]]
    for each, tree in zip(dumped["tree_info"], trees, strict=True):
        add(each["tree_structure"], tree)
    return Forest(list(used) or names[:1], trees)
