"""Tell whether two pictures are copies of one another, by their pixels.

A hash of each of several crops finds the pairs that are worth a look. The two sketches of such a pair are
then laid over one another and compared, since a hash alone confuses pictures that share a layout.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.float32]

SIDE, COLOUR_SIDE = 64, 32  # of a sketch
HASH_WORDS = 4  # of 64 bits
# A view is where along each axis a copy may have been cut from, as a start and a length.
_STRETCHES = [(0.0, 1.0), (0.0, 0.9), (0.025, 0.9), (0.05, 0.9), (0.075, 0.9), (0.1, 0.9)]
_CROPS = [*product(_STRETCHES, repeat=2), ((0.025, 0.95),) * 2, ((0.075, 0.85),) * 2, ((0.1, 0.8),) * 2]
VIEWS = 2 * len(_CROPS)  # the second half are mirrored, and the first of all is the whole picture
SKETCH = np.dtype(
    [
        ("hashes", np.uint64, (VIEWS, HASH_WORDS)),
        ("grey", np.float16, (SIDE, SIDE)),
        ("colour", np.uint8, (2, COLOUR_SIDE, COLOUR_SIDE)),
    ]
)

_WAVES = 16  # along each axis
_MARGIN_TOLERANCE = 20  # grey levels by which a plain margin may vary
_MOST_MARGINS = 2  # a border round a product on white
_NOISE = 2.0  # grey levels of detail that recompression can make or take
_FAINT = 0.5  # grey levels of detail below which contrast is not raised
_CELLS = 8
_LEAST_CORRELATION = 0.2  # before alignment. It only saves work.
_MOST_DIFFERENCE = 0.03  # in the cells that are left when a mark's have been set aside
_MARK_CELLS = (2, 6)  # down and across
_FEWEST_CELLS, _LEAST_ENERGY = 6, 0.03
_MOST_TINT = 14  # levels of blue or red by which a cell may differ
# A cell has changed if it differs by the first, or is crisp and stands out from the other crisp cells.
_CHANGED, _EDITED, _STANDS_OUT = 0.12, 0.01, 20
_CRISP = 20  # the energy of a cell with edges or letters
_MOST_OWN_DETAIL = 0.3  # the share of a cell's detail that the unmarked picture alone may have


def sketches(picture: Image.Image) -> bytes:
    """Return a `SKETCH` of an upright RGB picture, and one of what lies inside each of its plain margins.

    A picture that is all of one colour has none.
    """
    small = picture.reduce(factor) if (factor := max(picture.size) // 256) > 1 else picture
    grey, found = small.convert("L"), []
    for box in _framings(np.asarray(grey)):
        sketch = np.zeros((), SKETCH)
        # Whole grey levels would lose the faint detail of a sky.
        sketch["grey"] = (
            np.asarray(grey.convert("F").resize((SIDE, SIDE), Image.Resampling.BILINEAR, box)) - 128
        )
        colour = small.resize((COLOUR_SIDE, COLOUR_SIDE), Image.Resampling.BILINEAR, box, 2).convert("YCbCr")
        sketch["colour"] = np.asarray(colour).transpose(2, 0, 1)[1:]
        detail = _detail(sketch["grey"].astype(np.float32))
        if np.abs(detail).max() > _FAINT:
            sketch["hashes"] = _hashes(detail)
            found.append(sketch.tobytes())
    return b"".join(found)


def is_copy(whole: np.void, cut_from: np.void, view: int) -> bool:
    """Return whether one sketch shows what another does in about this view."""
    source, colour = cut_from["grey"].astype(np.float32), cut_from["colour"].astype(np.float32)
    down, across = _CROPS[view % len(_CROPS)]
    if view >= len(_CROPS):
        source, colour, across = source[:, ::-1], colour[..., ::-1], (1 - sum(across), across[1])
    target = _detail(whole["grey"].astype(np.float32))
    place = np.array([down, across])
    for _ in range(3):
        seen = _detail(_cropped(source, place))
        if _correlation(seen, target) < _LEAST_CORRELATION:
            return False
        place = _aligned(seen, target, place)
    seen = _detail(_cropped(source, place))
    tints = (np.abs(_by_cell(each)) for each in _cropped(colour, place) - whole["colour"])
    difference, unmarked = _difference(seen, target)
    is_alike = difference <= _MOST_DIFFERENCE and all(each[unmarked].max() <= _MOST_TINT for each in tints)
    return is_alike and not _is_edited(seen, target)


def _framings(grey: NDArray[np.uint8]) -> Iterator[tuple[int, int, int, int]]:
    """Yield the box of the whole picture, and then of what each plain margin surrounds."""
    left, top, (bottom, right) = 0, 0, grey.shape
    yield left, top, right, bottom
    for _ in range(_MOST_MARGINS):
        inside = grey[top:bottom, left:right]
        corners = inside[[0, 0, -1, -1], [0, -1, 0, -1]].astype(np.int16)
        if np.ptp(corners) > _MARGIN_TOLERANCE:
            return
        differs = np.abs(inside - corners.mean(dtype=np.float32)) > _MARGIN_TOLERANCE
        rows, columns = (np.flatnonzero(differs.mean(axis) > 0.02) for axis in (1, 0))
        if min(len(rows), len(columns)) < 16 or (len(rows), len(columns)) == inside.shape:
            return
        # One more pixel goes, in which the margin and the picture have blended.
        box = left + columns[0] + 1, top + rows[0] + 1, left + columns[-1], top + rows[-1]
        left, top, right, bottom = map(int, box)
        yield left, top, right, bottom


def _blur(sigma: float) -> Floats:
    weights = np.exp(-0.5 * (np.subtract.outer(_PIXELS, _PIXELS) / sigma) ** 2)
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)


def _waves(start: float, length: float) -> Floats:
    """Return sine waves that fill one stretch of an axis, and fade towards its ends."""
    along = ((_PIXELS + 0.5) / SIDE - start) / length
    fading = np.sqrt(np.sin(np.pi * along.clip(0, 1)).clip(0))
    return np.asarray(np.sin(np.pi * np.outer(np.arange(2, _WAVES + 2), along)) * fading, np.float32)


_PIXELS = np.arange(SIDE, dtype=np.float32)
_FINE, _COARSE, _AROUND = _blur(0.8), _blur(3), _blur(5)
_DISTINCT = list(dict.fromkeys(down for down, _ in _CROPS))
_ALL_WAVES = np.concatenate([_waves(*stretch) for stretch in _DISTINCT])
_DOWN, _ACROSS = np.array([list(map(_DISTINCT.index, crop)) for crop in _CROPS]).T
_MIRRORED = np.resize(np.array([-1, 1], np.float32), _WAVES)  # every other wave changes its sign
_COARSEST_FIRST = np.argsort(np.hypot(*np.indices((_WAVES, _WAVES))).ravel(), kind="stable")
_INNER = slice(3, -3)  # the edge depends on what was cut off


def _detail(grey: Floats) -> Floats:
    return _FINE @ grey @ _FINE.T - _COARSE @ grey @ _COARSE.T


def _hashes(detail: Floats) -> NDArray[np.uint64]:
    """Hash each view. Contrast is evened out first, so that no one strong edge or mark decides the bits."""
    even = detail / np.sqrt(_AROUND @ detail**2 @ _AROUND.T + _FAINT**2)
    every = (_ALL_WAVES @ even @ _ALL_WAVES.T).reshape(len(_DISTINCT), _WAVES, -1, _WAVES)
    strengths = every[_DOWN, :, _ACROSS]
    signs = np.concatenate([strengths, strengths * _MIRRORED]) > 0
    return np.packbits(signs.reshape(VIEWS, -1).take(_COARSEST_FIRST, 1), axis=1).view(np.uint64)


def _cropped(planes: Floats, place: NDArray[np.float64]) -> Floats:
    """Return a part of a sketch, stretched to the size of the whole."""
    side = planes.shape[-1]
    pixels = _PIXELS[:side]
    centres = (place[:, :1] * side + place[:, 1:] * (pixels + 0.5) - 0.5).clip(0, side - 1)
    down, across = (1 - np.abs(centres[..., None].astype(np.float32) - pixels)).clip(0)
    return np.asarray(down @ planes @ across.T, np.float32)


def _correlation(one: Floats, other: Floats) -> float:
    """Return how well two sketches' details agree, with strong details counting little more than weak."""
    usual = min(np.abs(one).mean(), np.abs(other).mean()) + 0.01
    one, other = (np.tanh(each[_INNER, _INNER] / usual) for each in (one, other))
    return float(np.vdot(one, other) / np.sqrt(np.vdot(one, one) * np.vdot(other, other) + 1e-9))


def _aligned(seen: Floats, target: Floats, place: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return a better place for the crop, by one step of Lucas and Kanade's method."""
    along = (_PIXELS + 0.5) / SIDE
    down, across = np.gradient(seen)
    slopes = np.stack([down, down * along[:, None], across, across * along])[:, _INNER, _INNER].reshape(4, -1)
    error = (target - seen)[_INNER, _INNER].ravel()
    weighted = slopes / (1 + (error / (2 * _NOISE)) ** 2)  # so that a mark does not pull the rest
    step = np.linalg.solve(weighted @ slopes.T + np.eye(4), weighted @ error)
    return np.asarray(place + step.reshape(2, 2) * place[:, 1:] / SIDE, np.float64)


def _difference(one: Floats, other: Floats) -> tuple[float, NDArray[np.bool_]]:
    """Return how much two aligned sketches differ, from 0 to about 1, and the cells that were compared.

    The strip of cells that differs most is left out, since a mark may lie there.
    """
    energy = _by_cell(one**2 + other**2)
    differences = _by_cell((one - other) ** 2) / (energy + _NOISE**2)
    strips = sliding_window_view(differences, _MARK_CELLS).sum((2, 3))
    top, left = np.unravel_index(strips.argmax(), strips.shape)
    unmarked = np.ones((_CELLS, _CELLS), np.bool_)
    unmarked[top : top + _MARK_CELLS[0], left : left + _MARK_CELLS[1]] = False
    shows = unmarked & (energy >= min(_NOISE**2, energy[unmarked].mean()))
    if shows.sum() < _FEWEST_CELLS or energy[shows].mean() < _LEAST_ENERGY:  # all that they show lies there
        shows, unmarked = energy >= energy.mean(), np.ones_like(unmarked)
    return float(differences[shows].mean()), unmarked


def _is_edited(one: Floats, other: Floats) -> bool:
    """Return whether two sketches that are much alike differ as two states of one window do.

    Resizing and recompressing touch all edges alike. A mark adds detail to one picture, on one line or along
    the bottom. So changes on several lines tell, and so does detail of its own in each picture.
    """
    energy = _by_cell(one**2 + other**2)
    differences, added = (
        _by_cell(each) / (energy + _NOISE**2) for each in ((one - other) ** 2, one**2 - other**2)
    )
    changed, crisp = differences > _CHANGED, energy > _CRISP
    added = added[:-1][changed[:-1]]
    if crisp.sum() >= _FEWEST_CELLS:
        changed |= crisp & (differences > _EDITED + _STANDS_OUT * np.median(differences[crisp]))
    rows = np.flatnonzero(changed[:-1].any(1))
    is_spread = len(rows) > 0 and np.ptp(rows) >= _MARK_CELLS[0]
    return bool(is_spread or min(added.max(initial=0), -added.min(initial=0)) >= _MOST_OWN_DETAIL)


def _by_cell(values: Floats) -> Floats:
    """Return the mean of each cell of a square, without its outermost sixteenth."""
    edge = len(values) // 16
    inner = values[edge:-edge, edge:-edge]
    cells = np.linspace(0, len(inner), _CELLS, endpoint=False).astype(int)
    sums = np.add.reduceat(np.add.reduceat(inner, cells, 0), cells, 1)
    return np.asarray(sums / (len(inner) / _CELLS) ** 2, np.float32)
