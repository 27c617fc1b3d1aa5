"""Which models there are, and where they are kept."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from collector.errors import MissingExtra, UsageError

WEIGHTS, VOCABULARY = "model.safetensors", "vocab.txt"  # as published
GRAPH, HEAD, CHECKSUMS = "model.onnx", "head.npy", "SHA256SUMS"  # as made here
# Logits for each token, logits for the text, or each token's state, for a head that is fitted here.
Output = Literal["tokens", "text", "states"]


@dataclass(frozen=True)
class PublishedFile:
    """One file of a model, as its publisher has it."""

    name: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Pretrained:
    """A BERT-base model on the Hugging Face Hub."""

    purpose: str  # what `collector download` calls it
    language: str
    repository: str
    revision: str
    licence: str
    files: tuple[PublishedFile, ...]
    lower_case: bool = False
    output: Output = "tokens"
    layers: int = 12

    @property
    def name(self) -> str:
        return f"{self.repository}@{self.revision[:7]}"

    @property
    def folder(self) -> Path:
        return models_folder() / self.name.replace("/", "--")


ENGLISH_NAMES = Pretrained(
    "names",
    "en",
    "dslim/bert-base-NER",
    "d1a3e8f13f8c3566299d95fcfc9a8d2382a9affc",
    "MIT",
    (
        PublishedFile(WEIGHTS, 433292294, "b04492186cfb45a64908487a17a9f8d6ddec3a403ef39db5bca688f0fa702a34"),
        PublishedFile(VOCABULARY, 213450, "eeaa9875b23b04b4c54ef759d03db9d1ba1554838f8fb26c5d96fa551df93d02"),
    ),
)
GERMAN_NAMES = Pretrained(
    "names",
    "de",
    "google-bert/bert-base-multilingual-cased",
    "3f076fdb1ab68d5b2880cb87a0886f315b8146f8",
    "Apache-2.0",
    (
        PublishedFile(WEIGHTS, 714290682, "876f584f15ebf14887dec17539c114bb99a032e96b9e72507a51c41e205337fc"),
        PublishedFile(VOCABULARY, 995526, "fe0fda7c425b48c516fc8f160d594c8022a0808447475c1a7c6d6479763f310c"),
    ),
    output="states",
    layers=7,  # the later ones tell names no better
)
TOXICITY = Pretrained(
    "toxicity",
    "en",
    "unitary/toxic-bert",
    "4d6c22e74ba2fdd26bc4f7238f50766b045a0d94",
    "Apache-2.0",
    (
        PublishedFile(WEIGHTS, 437975136, "2c272885d24138df70bff1b3cd944a999bd6b41dad33209730aa8ba074f6ad09"),
        PublishedFile(VOCABULARY, 231508, "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3"),
    ),
    lower_case=True,
    output="text",
)
MODELS = (ENGLISH_NAMES, GERMAN_NAMES, TOXICITY)


def models_folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "collector" / "models"
    return Path(os.environ.get("COLLECTOR_MODELS") or cache).expanduser().absolute()


def check_extra() -> None:
    if not all(map(find_spec, ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers"))):
        raise MissingExtra("names", "A pretrained model")


def installed(model: Pretrained) -> Path:
    """Return a model's folder, after checking its files. A damaged model would answer with nonsense."""
    check_extra()
    if not is_whole(model.folder):
        state = "is damaged" if model.folder.exists() else "is not"
        raise UsageError(
            f"the model {model.repository} {state} in {models_folder()}: "
            f"run `collector download {model.purpose}`"
        )
    return model.folder


def is_whole(folder: Path) -> bool:
    """Return whether a folder holds a converted model that matches its checksums."""
    try:
        return (folder / CHECKSUMS).read_bytes() == checksums(folder)
    except FileNotFoundError:
        return False


def checksums(folder: Path) -> bytes:
    files = [folder / GRAPH, folder / VOCABULARY, *folder.glob(HEAD)]
    return "".join(f"{sha256_of(file)}  {file.name}\n" for file in files).encode()


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
