"""Makes the thumbnail of a picture's record."""

from __future__ import annotations

from collector.errors import NotFound
from collector.ledger.events import Answer
from collector.ledger.records import PICTURE
from collector.page.pictures import require_pillow
from collector.tasks import wait
from collector.workspace.core import Workspace
from collector.workspace.view import View


def thumbnail_of(workspace: Workspace, name: str) -> bytes:
    """Return a small JPEG of a record's picture. Raises `NotFound` if it has none, or was withdrawn."""
    with workspace.read() as ledger:
        view = View(workspace, ledger)
        record = view.record(name)
        if PICTURE not in record.flags or (capture := ledger.find(Answer, record.request)) is None:
            raise NotFound(f"record {record.id} is no picture", "`collector run --schema image` makes those")
        sealed = view.capture(capture)
    require_pillow()
    from collector.workspace.picture_work import thumbnail  # it needs the extra

    return wait(workspace.workers.run(thumbnail, sealed))
