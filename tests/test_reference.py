"""The generated pages of docs/reference/ say what the code says, and the code describes every name."""

import ast
import re
from pathlib import Path

import pytest

import collector
from collector.ledger.records import FLAGS
from collector.policy import declared
from tools import reference


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_page_is_not_stale(name):
    is_current = (reference.FOLDER / name).read_text("utf-8") == reference.written(name)
    assert is_current, f"docs/reference/{name} is stale: run `make reference`"


def test_every_policy_key_has_a_meaning():
    fields = (each for section in declared.Section.__subclasses__() for each in section.model_fields.items())
    keys = {name: field for name, field in fields if not field.description}
    assert [name for name, field in keys.items() if not isinstance(field.default, declared.Section)] == []


def flags_set_by(node):
    """The texts that a statement or a call puts under the name `flags`."""
    if isinstance(node, ast.keyword) and node.arg == "flags":
        value = node.value
    elif isinstance(node, ast.Assign | ast.AugAssign):
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        if getattr(target, "id", getattr(target, "attr", None)) != "flags":
            return []
        value = node.value
    else:
        return []
    value = value.left if isinstance(value, ast.BinOp) else value
    parts = getattr(value, "keys", None) or getattr(value, "elts", ())
    return [part.value for part in parts if isinstance(part, ast.Constant)]


def test_every_flag_that_the_source_spells_out_has_a_meaning():
    root = Path(collector.__file__).parent
    texts = (file.read_text() for part in ("page", "extract") for file in (root / part).rglob("*.py"))
    nodes = (node for text in texts if re.search(r"\bflags\b", text) for node in ast.walk(ast.parse(text)))
    raised = {flag for node in nodes for flag in flags_set_by(node)}
    assert {"not-found", "more-to-load", "pdf-pages-damaged"} <= raised
    assert raised - FLAGS.keys() == set()
