"""With a tiny BERT of random weights, served as the Hub serves files."""

import hashlib
import itertools
from dataclasses import replace

import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import save

from collector.errors import CollectorError, UsageError
from collector.llm.pretrained import catalog, toxicity
from collector.llm.pretrained.bert import WINDOW, windows
from tests.support.web import reply

WIDTH = 24
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "calm", "sea"]


def weights():
    draw, layer = np.random.default_rng(0), "bert.encoder.layer.0"
    tables = {"word": len(WORDS), "position": 512, "token_type": 2}
    shapes = {f"bert.embeddings.{name}_embeddings.weight": (rows, WIDTH) for name, rows in tables.items()}
    dense = [f"{layer}.attention.self.{name}" for name in ("query", "key", "value")]
    dense += [f"{layer}.{name}.dense" for name in ("attention.output", "intermediate", "output")]
    for name in (*dense, "bert.pooler.dense", "classifier"):
        shapes |= {f"{name}.weight": (WIDTH, WIDTH), f"{name}.bias": (WIDTH,)}
    for name in ("bert.embeddings", f"{layer}.attention.output", f"{layer}.output"):
        shapes |= {f"{name}.LayerNorm.{part}": (WIDTH,) for part in ("weight", "bias")}
    return save({name: draw.normal(size=shape).astype(np.float32) for name, shape in shapes.items()})


FILES = {catalog.WEIGHTS: weights(), catalog.VOCABULARY: "\n".join(WORDS).encode()}


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    files = (
        catalog.PublishedFile(n, len(data), hashlib.sha256(data).hexdigest()) for n, data in FILES.items()
    )
    tiny = replace(catalog.TOXICITY, files=tuple(files), layers=1)
    monkeypatch.setattr(catalog, "MODELS", (tiny,))
    monkeypatch.setenv("COLLECTOR_MODELS", str(tmp_path / "models"))
    return tiny


@pytest.fixture
def hub(web, tiny, monkeypatch):
    served = dict(FILES)

    def answer(hit):
        data = served[hit.path.removeprefix(f"/{tiny.repository}/resolve/{tiny.revision}/")]
        return reply(
            200, data, headers={"X-Repo-Commit": tiny.revision, "ETag": hashlib.sha256(data).hexdigest()}
        )

    site = web.site({"*": answer})
    template = f"http://127.0.0.1:{site.port}/" + "{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{site.port}")
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)  # it was imported before our package
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    site.served = served
    return site


def test_it_is_fetched_once_works_and_is_mended(collection, hub, tiny):
    assert [each.was_there for each in collection.download("toxicity")] == [False]
    hits = len(hub.hits)
    assert collection.download("toxicity")[0].was_there
    calm, sea, empty = toxicity.toxicity(["calm", "sea " * 600, ""], collection.create().workspace.workers)
    assert (0 < calm < 1, calm != sea, empty) == (True, True, 0)
    assert len(hub.hits) == hits
    (tiny.folder / catalog.GRAPH).write_bytes(b"cut")
    assert not collection.download("toxicity")[0].was_there
    assert list(catalog.models_folder().iterdir()) == [catalog.installed(tiny)]


def test_another_file_is_refused_and_nothing_stays(collection, hub):
    hub.served[catalog.VOCABULARY] = FILES[catalog.VOCABULARY].upper()
    with pytest.raises(CollectorError, match=r"vocab\.txt is not the file of"):
        collection.download("toxicity")
    assert not list(catalog.models_folder().iterdir())


def test_a_folder_can_be_given(collection, hub, tiny, tmp_path):
    (clone := tmp_path / "files" / "clone").mkdir(parents=True)
    with pytest.raises(UsageError, match=r"does not hold model\.safetensors"):
        collection.download("toxicity", source=clone.parent)
    for name, data in FILES.items():
        (clone / name).write_bytes(data)
    collection.download("toxicity", source=clone.parent)
    assert catalog.installed(tiny)
    assert not hub.hits


def test_an_unknown_model_or_language_is_named(cli):
    assert "choose names or toxicity" in cli("download", "faces", expect=2).stderr
    assert "only for en and de" in cli("download", "names", "--language", "fr", expect=2).stderr


def test_windows_cover_every_token_and_share_the_overlap():
    for length in range(1, 2000):
        parts = list(windows(length, 32))
        assert (parts[0].start, parts[-1].stop) == (0, length)
        assert all(part.stop - part.start <= WINDOW for part in parts)
        assert all(one.stop - other.start == 32 for one, other in itertools.pairwise(parts))
