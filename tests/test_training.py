"""The command that trains the reader, and the trees as the package runs them."""

import gzip
import json
import random
import sys

import lightgbm
import numpy as np
import pytest

from collector.page.parse import Parsed
from collector.page.read import read_document
from collector.page.reader.model import load_model
from tests.page.written_pages import STORY, document
from training import trees
from training.__main__ import admit, main
from training.made_sites import Material
from training.make_pages import save
from training.pages import find_pages
from training.small_pages import small_page
from training.text import train_text


def test_the_package_runs_trees_as_lightgbm_does():
    chance = np.random.default_rng(0)
    rows = chance.integers(0, 20, (3000, 4)).astype(np.float32)
    labels = (rows[:, 0] * rows[:, 1] + chance.normal(0, 30, 3000) > 9 * rows[:, 3]).astype(float)
    settings = {"num_iterations": 10, "feature_fraction": 1}
    forest = trees.grow(list("abcd"), rows, labels, None, **settings)
    theirs = lightgbm.train(trees._SETTINGS | settings, lightgbm.Dataset(rows, labels)).predict(rows)
    assert max(len(tree.leaves) for tree in forest.trees) > 10
    assert forest.chances(dict(zip("abcd", rows.T, strict=True)), 3000) == pytest.approx(theirs, abs=0.001)


def test_training_is_seeded_leaves_out_opt_outs_and_keeps_no_word(tmp_path, monkeypatch, capsys):
    material = Material(random.Random(0), STORY, ["Herring season", "Moorings and fees"], ["dredge --all"])
    pages = [small_page(material, number) for number in range(18)]
    pages[0] = (b"<meta name=robots content=noai>" + pages[0][0], pages[0][1])
    save(tmp_path / "pages", pages)
    for name in ("one", "two"):
        monkeypatch.setattr(sys, "argv", ["training", str(tmp_path), "--out", str(tmp_path / name)])
        main()
    said, stored = capsys.readouterr().out, (tmp_path / "one").read_bytes()
    assert "1 of 18 pages opt out" in said and "| pages | 17 |" in said
    assert stored == (tmp_path / "two").read_bytes()
    assert "herring" not in json.dumps(json.loads(gzip.decompress(stored))).lower()
    source = f"<nav><a href=/>Home</a></nav><h1>Tides</h1><div><p>{STORY[0]}</div><div><p>{STORY[1]}</div>"
    reading = read_document(Parsed(document(source)), model=load_model(tmp_path / "one").blocks)
    assert [block.content for block in reading.page.blocks][2:] == [True, True]


def test_only_pages_with_a_labelled_text_set_the_confidence(tmp_path):
    material = Material(random.Random(0), STORY, ["Herring season", "Moorings and fees"], ["dredge --all"])
    easy = [small_page(material, number) for number in range(12)]
    plain = f"<h1>Tides</h1><p>{STORY[0]}".encode()
    labels = [STORY[0], STORY[1], "Quite another text, which the page has never had at all"]
    web = [(plain, {"url": "https://a.example/", "site": text, "text": text}) for text in labels]
    save(tmp_path, easy + web)
    blocks, _ = train_text([example for _, example in admit(find_pages([tmp_path]))], seed=0)
    assert blocks.text.plain_confidence == (1 + 1) / (3 + 2)  # one right and one wrong are assumed
