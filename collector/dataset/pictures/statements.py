"""What the datasheet says of pictures: how they were changed, and what became of their links."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from collector.dataset.markdown import table
from collector.dataset.source import JobSelection
from collector.options.release import ExportOptions
from collector.workspace.picture_links import FATES, LinkRot, link_endings, link_rot
from collector.workspace.view import View

FACES = "Faces are not blurred, and words or number plates inside a picture are not masked."


def links_of(view: View, source: JobSelection) -> LinkRot:
    """Count what became of the jobs' links to pictures."""
    endings = (link_endings(view.ledger, part.job.id, part.extraction.id) for part in source.parts)
    rot = link_rot(chain.from_iterable(endings), view.is_withdrawn)
    return LinkRot(rot.total, {view.people.text(host): counts for host, counts in rot.hosts.items()})


def pictures_section(links: LinkRot, options: ExportOptions) -> Iterator[str]:
    """Yield the datasheet's section on pictures."""
    size = f"shrunk to at most {options.resize:,} pixels a side" if options.resize else "kept at their size"
    yield "## The pictures"
    yield (
        f"They were turned upright and {size}. Each keeps its creator, rights and opt-outs as its file "
        f"stated them, and loses all other metadata, such as the place and the camera. {FACES} `url` and "
        "`sha256` name the bytes as they were served, so the rows are also a pinned list of links."
    )
    near = "kept in one split" if options.keep_near_duplicates else "dropped"
    yield (
        f"Near-copies were found by their pixels, and {near}. Captions play no part in that. A copy that is "
        "turned, recoloured, or cropped by much more than a tenth is missed, and may lie in another split."
    )
    if links.total:
        yield (
            "This is what became of the links, once for each job and identity. A file that proved damaged "
            "only when it was decoded counts as collected here, and is in `dropped.csv`."
        )
        hosts = {"All hosts": links.total, **links.hosts}
        rows = ((host, *(counts.get(fate, 0) for fate in FATES)) for host, counts in hosts.items())
        yield table(("Host", *map(str.capitalize, FATES)), rows, "`manifest.json`")
