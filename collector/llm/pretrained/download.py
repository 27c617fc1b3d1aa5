"""Gets a model's pinned files from its publisher or a folder, checks them, and converts them."""

from __future__ import annotations

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from collector.errors import CollectorError, OptionError, UsageError
from collector.llm.pretrained import catalog
from collector.llm.pretrained.catalog import Pretrained, PublishedFile
from collector.values import OnProgress, Progress


@dataclass(frozen=True)
class Download:
    """A model that `collector download` installed, or found already there."""

    model: str
    language: str
    revision: str
    licence: str
    folder: str
    was_there: bool


def download(
    purpose: str, languages: tuple[str, ...], source: Path | None, report: OnProgress
) -> list[Download]:
    """Install the missing models for a purpose. With a `source` folder, nothing is sent."""
    offered = {each.language: each for each in catalog.MODELS if each.purpose == purpose.strip().lower()}
    if not offered:
        purposes = " or ".join(dict.fromkeys(each.purpose for each in catalog.MODELS))
        raise UsageError(f"there is no model for {purpose!r}: choose {purposes}")
    wanted = list(dict.fromkeys(map(str.lower, languages)) or offered)
    if unknown := [code for code in wanted if code not in offered]:
        raise UsageError(f"there is no such model for {unknown[0]!r}, only for {' and '.join(offered)}")
    catalog.check_extra()
    models = [offered[code] for code in wanted]
    missing = [model for model in models if not catalog.is_whole(model.folder)]
    # All are looked for before any is installed, so that a missing one is reported at once.
    folders = [source and _folder_of(model, source) for model in missing]
    for model, folder in zip(missing, folders, strict=True):
        _install(model, folder, report)
    return [
        Download(m.repository, m.language, m.revision, m.licence, str(m.folder), was_there=m not in missing)
        for m in models
    ]


def _folder_of(model: Pretrained, source: Path) -> Path:
    """Find a model's files in the source or a folder under it, by the size of its weights."""
    weights, vocabulary = model.files
    for path in source.rglob(weights.name):
        if (
            path.is_file()
            and path.stat().st_size == weights.size
            and (path.parent / vocabulary.name).is_file()
        ):
            return path.parent
    raise OptionError(
        f"{source} does not hold {weights.name} and {vocabulary.name} of {model.name}, "
        f"the model for {model.language}: add them, or choose others with `languages`"
    )


def _install(model: Pretrained, source: Path | None, report: OnProgress) -> None:
    from collector.llm.pretrained.convert import write_graph, write_head

    model.folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=model.folder.parent, prefix=".download-") as temporary:
        files = {}
        for file in model.files:
            path = source / file.name if source else _fetch(model, file, Path(temporary), report)
            if catalog.sha256_of(path) != file.sha256:
                raise CollectorError(f"{file.name} is not the file of {model.name}: its SHA-256 differs")
            files[file.name] = path
        report(Progress(f"Converting {model.repository}", 0))
        (draft := Path(temporary, "converted")).mkdir()
        write_graph(model, files[catalog.WEIGHTS], draft / catalog.GRAPH)
        shutil.copyfile(files[catalog.VOCABULARY], draft / catalog.VOCABULARY)
        if model.output == "states":
            write_head(draft)
        (draft / catalog.CHECKSUMS).write_bytes(catalog.checksums(draft))
        if not catalog.is_whole(model.folder):  # else another download was quicker
            shutil.rmtree(model.folder, ignore_errors=True)
            draft.rename(model.folder)


def _fetch(model: Pretrained, file: PublishedFile, folder: Path, report: OnProgress) -> Path:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        received = 0.0

        def __init__(self, *_: object, **__: object) -> None:
            super().__init__(disable=True)

        def update(self, n: float = 1) -> None:
            self.received += n
            report(Progress(f"Megabytes of {model.repository}", int(self.received / 1e6), file.size // 10**6))

    try:
        return Path(
            hf_hub_download(
                model.repository,
                file.name,
                revision=model.revision,
                local_dir=folder,
                token=False,
                tqdm_class=Bar,
            )
        )
    except Exception as error:  # the client's errors share no base
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise CollectorError(
            f"cannot download {model.name} ({cause}). With its files in a folder, add --from FOLDER"
        ) from None
