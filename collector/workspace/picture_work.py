"""Decoding an archived picture, for an export or a thumbnail. It runs in worker processes."""

from __future__ import annotations

from typing import NamedTuple

from collector.page.pictures.likeness import sketches
from collector.page.pictures.pixels import Rewritten, as_thumbnail, rewrite
from collector.workspace.sealed import SealedCapture

THUMBNAIL_PIXELS = 320
_MOST_BYTES = 1_000_000_000  # the job's own limit was applied when it was fetched


class PictureOptions(NamedTuple):
    """How pictures are written."""

    longest: int | None = None
    only_jpeg: bool = True
    personal: bool = True  # whether personal details are masked in the credits


def prepared(sealed: SealedCapture, options: PictureOptions) -> tuple[Rewritten, bytes]:
    """Return a picture as it may be handed on, and the sketches by which its copies are found."""
    document = sealed.open().as_served(_MOST_BYTES)

    def masked(text: str) -> str:
        if not text:
            return text
        from collector.privacy.masking import mask  # slow to import, and most pictures name nobody

        return mask(document.mask(text) if document.mask else text, personal=options.personal)

    rewritten, pixels = rewrite(document.data, options.longest, only_jpeg=options.only_jpeg, mask=masked)
    return rewritten, sketches(pixels)


def thumbnail(sealed: SealedCapture) -> bytes:
    """Return a small JPEG of a picture, which holds none of the site's own bytes."""
    return as_thumbnail(sealed.open().as_served(_MOST_BYTES).data, THUMBNAIL_PIXELS)


def sketches_of(sealed: SealedCapture, _url: str) -> bytes:
    """Return only the sketches of a picture."""
    return prepared(sealed, PictureOptions(THUMBNAIL_PIXELS))[1]
