"""Decode a picture, and write it anew: upright, at the size wanted, with only its credits and opt-outs."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from html import escape
from typing import Any, NamedTuple

from lxml import etree
from PIL import ExifTags, Image, ImageCms, ImageFile, IptcImagePlugin, PngImagePlugin, UnidentifiedImageError

from collector.errors import UnreadablePage
from collector.page.pictures import MOST_PIXELS
from collector.page.pictures.files import bare_jpeg, is_cut, picture_format, stated_rights

QUALITY = 95
_SMALLEST_DECODED = 256  # on the longer side, which is enough to find copies by
_LONGEST_JPEG_SIDE = 65_500
_LONGEST_CREDIT = 1000
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_DC, _PLUS = "http://purl.org/dc/elements/1.1/", "http://ns.useplus.org/ldf/"
_TDM = "http://www.w3.org/ns/tdmrep/"
# IPTC's nearest value for each entry of C2PA. It has none for inference, so the constraint is spelled out.
_AS_IPTC = {
    "no-data-mining": "prohibited",
    "no-ai-inference": "prohibited-seeconstraint",
    "no-ai-training": "prohibited-aimltraining",
    "no-ai-generative-training": "prohibited-genaimltraining",
}
# Each of IPTC's values here forbids more than the one before, and any other forbids all mining.
_MILDEST_FIRST = (
    *("allowed", "unspecified"),
    *("prohibited-genaimltraining", "prohibited-aimltraining", "prohibited-exceptsearchengineindexing"),
)
_CONTROL = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]+")


class Header(NamedTuple):
    """A picture's format, and its size when upright."""

    format: str
    width: int
    height: int


class Rewritten(NamedTuple):
    """A picture as it is handed on."""

    data: bytes
    suffix: str  # jpg or png
    width: int
    height: int
    creator: str
    rights: str
    served_pixels: int


def read_header(data: bytes) -> Header:
    """Return what a picture's header says. Raises `UnreadablePage` with the reason if it is unusable."""
    with _opened(data) as image:
        if is_cut(data):
            raise UnreadablePage("cut-picture", "the end of the file is missing")
        width, height = image.size[::-1] if _orientation(image) > 4 else image.size
        return Header(picture_format(data) or "", width, height)


def read_credits(data: bytes) -> tuple[str, ...]:
    """Return the creator and the rights that a picture states, or nothing if its header is unreadable."""
    with suppress(UnreadablePage), _opened(data) as image:
        return _credits(image)
    return ()


def rewrite(
    data: bytes, longest: int | None, *, only_jpeg: bool, mask: Callable[[str], str]
) -> tuple[Rewritten, Image.Image]:
    """Return a picture as it may be handed on, and its pixels on white. It is decoded once.

    A JPEG that needs neither shrinking nor turning keeps its coded pixels, and so loses nothing.
    """
    with _opened(data) as image:
        kind, turn, size = picture_format(data), _TURNS.get(_orientation(image)), image.size
        creator, rights = (
            mask(_CONTROL.sub(" ", each).strip())[:_LONGEST_CREDIT] for each in _credits(image)
        )
        xmp, exif = _xmp(creator, rights, stated_rights(data)), _exif(creator, rights)
        wanted, served = _within(size, longest or _LONGEST_JPEG_SIDE), size[0] * size[1]
        if kind == "jpeg" and wanted == size and turn is None and image.mode in ("RGB", "L"):
            pixels = _decoded(image, _within(size, _SMALLEST_DECODED))
            return Rewritten(
                _with_credits(bare_jpeg(data), xmp, exif), "jpg", *size, creator, rights, served
            ), pixels
        profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA", "P") else None
        pixels = _decoded(image, wanted)
    if turn is not None:
        pixels = pixels.transpose(turn)
    flat, out = _on_white(pixels), io.BytesIO()
    pixels.info, flat.info = {}, {}  # Pillow would pass a comment on
    if only_jpeg or kind in ("jpeg", "avif") or (kind == "webp" and pixels.mode != "RGBA"):
        flat.save(out, "JPEG", quality=QUALITY, icc_profile=profile)
        return Rewritten(
            _with_credits(out.getvalue(), xmp, exif), "jpg", *flat.size, creator, rights, served
        ), flat
    notes = PngImagePlugin.PngInfo()
    if xmp:
        notes.add_itxt("XML:com.adobe.xmp", xmp.decode())
    pixels.save(out, "PNG", pnginfo=notes, icc_profile=profile, exif=exif)
    return Rewritten(out.getvalue(), "png", *flat.size, creator, rights, served), flat


def as_thumbnail(data: bytes, longest: int) -> bytes:
    """Return a small, upright JPEG that is made from the pixels alone."""
    with _opened(data) as image:
        turn = _TURNS.get(_orientation(image))
        flat = _on_white(_decoded(image, _within(image.size, longest)))
    flat.info, out = {}, io.BytesIO()
    (flat if turn is None else flat.transpose(turn)).save(out, "JPEG", quality=80)
    return out.getvalue()


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    """Open a picture by its header alone, and turn whatever a bad file raises into `UnreadablePage`."""
    if (kind := picture_format(data)) is None:
        raise UnreadablePage("not-a-picture", "it is no JPEG, PNG, GIF, WebP, AVIF, BMP or TIFF")
    too_many = UnreadablePage("too-many-pixels", f"it has more than {MOST_PIXELS:,} pixels")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data), formats=[kind]) as image:
            if image.width * image.height > MOST_PIXELS:
                raise too_many
            yield image
    except Image.DecompressionBombError:
        raise too_many from None
    except UnidentifiedImageError:
        raise UnreadablePage(
            "cut-picture" if is_cut(data) else "bad-picture", "its header is unreadable"
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise UnreadablePage(
            "cut-picture" if "truncated" in str(error) else "bad-picture", str(error)
        ) from None


def _exif_of(image: Image.Image) -> Image.Exif:
    """Return a picture's EXIF, or an empty one if it is damaged. A PNG's own method would decode it."""
    with suppress(Exception):
        return Image.Image.getexif(image)
    return Image.Exif()


def _orientation(image: Image.Image) -> int:
    """Return the EXIF orientation that is still to be applied. Pillow turns a TIFF by itself."""
    stated = _exif_of(image).get(ExifTags.Base.Orientation)
    return stated if isinstance(stated, int) and stated in _TURNS and image.format != "TIFF" else 1


def _within(size: tuple[int, int], longest: int) -> tuple[int, int]:
    scale = min(1, longest / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _decoded(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Return a picture's first frame in RGB or RGBA. A JPEG is decoded at no more than the size needs."""
    drafted = image.draft(None, size)
    image.load()
    if image.mode.startswith("I"):  # sixteen bits of grey, which a plain conversion would clip
        image = image.point(lambda value: value / 256)
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with suppress(ImageCms.PyCMSError, OSError):
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    mode = "RGBA" if image.has_transparency_data else "RGB"
    plain = image if image.mode == mode else image.convert(mode)
    return plain.resize(size, Image.Resampling.BILINEAR, drafted[1] if drafted else None)


def _on_white(image: Image.Image) -> Image.Image:
    if image.mode != "RGBA":
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def _credits(image: Image.Image) -> tuple[str, str]:
    """Return a picture's creator and rights from its XMP, or else from EXIF, IPTC or a PNG's text."""
    exif, iptc = _exif_of(image), dict[Any, Any]()
    if isinstance(image, ImageFile.ImageFile) and "photoshop" in image.info:
        with suppress(Exception):
            iptc = IptcImagePlugin.getiptcinfo(image) or {}
    xmp, info = _parsed_xmp(image.info.get("xmp")), image.info
    creators = _in_xmp(xmp, "creator"), exif.get(ExifTags.Base.Artist), iptc.get((2, 80)), info.get("Author")
    rights = (
        _in_xmp(xmp, "rights"),
        exif.get(ExifTags.Base.Copyright),
        iptc.get((2, 116)),
        info.get("Copyright"),
    )
    return _text(next(filter(None, creators), "")), _text(next(filter(None, rights), ""))


def _text(value: object) -> str:
    """Return a credit as text. EXIF is read as Latin-1, although most cameras write UTF-8."""
    if isinstance(value, list):
        return "; ".join(map(_text, value))
    with suppress(UnicodeError):
        return (value if isinstance(value, bytes) else str(value).encode("latin-1")).decode()
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _parsed_xmp(packet: object) -> etree._Element | None:
    if isinstance(packet, bytes):
        with suppress(etree.XMLSyntaxError):
            return etree.fromstring(packet, etree.XMLParser(recover=True, resolve_entities=False))
    return None


def _in_xmp(xmp: etree._Element | None, name: str) -> list[str]:
    if xmp is None:
        return []
    key = f"{{{_DC}}}{name}"
    texts = [str(text) for element in xmp.iter(key) for text in element.itertext()]
    texts += (element.get(key, "") for element in xmp.iter("{*}Description"))
    return list(dict.fromkeys(filter(None, map(str.strip, texts))))


def _xmp(creator: str, rights: str, stated: tuple[tuple[str, str], ...]) -> bytes:
    parts = [
        creator and f"<dc:creator><rdf:Seq><rdf:li>{escape(creator)}</rdf:li></rdf:Seq></dc:creator>",
        rights and f"<dc:rights>{_in_any_language(rights)}</dc:rights>",
        *_opt_outs(stated),
    ]
    if not any(parts):
        return b""
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description rdf:about="" xmlns:dc="{_DC}" xmlns:plus="{_PLUS}xmp/1.0/">'
        f"{''.join(filter(None, parts))}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def _opt_outs(stated: tuple[tuple[str, str], ...]) -> Iterator[str]:
    """Yield the XMP properties that repeat what a file said of its use.

    A C2PA manifest is void once the bytes change, so its meaning goes into IPTC's one value.
    """
    in_c2pa = [value for name, value in stated if name == "c2pa"]
    codes = {value for name, value in stated if name == "data-mining"} | {_AS_IPTC[each] for each in in_c2pa}
    if codes:
        total = sorted(codes.difference(_MILDEST_FIRST))
        strictest = total[0] if total else max(codes, key=_MILDEST_FIRST.index)
        yield f"<plus:DataMining>{_PLUS}vocab/DMI-{strictest.upper()}</plus:DataMining>"
    if in_c2pa:
        words = _in_any_language(f"The original's C2PA manifest states: {', '.join(in_c2pa)}")
        yield f"<plus:OtherConstraints>{words}</plus:OtherConstraints>"
    if ("tdm-reservation", "1") in stated:
        yield f'<tdm:reservation xmlns:tdm="{_TDM}">1</tdm:reservation>'


def _in_any_language(text: str) -> str:
    return f'<rdf:Alt><rdf:li xml:lang="x-default">{escape(text)}</rdf:li></rdf:Alt>'


def _exif(creator: str, rights: str) -> bytes:
    exif = Image.Exif()
    for tag, text in ((ExifTags.Base.Artist, creator), (ExifTags.Base.Copyright, rights)):
        if text:
            exif[tag] = text.encode()
    return exif.tobytes() if exif else b""


def _with_credits(jpeg: bytes, xmp: bytes, exif: bytes) -> bytes:
    """Put EXIF and XMP into a JPEG that has none, behind its JFIF segment if it starts with one."""
    at = 4 + int.from_bytes(jpeg[4:6]) if jpeg.startswith(b"\xff\xe0", 2) else 2
    payloads = filter(None, (exif, xmp and b"http://ns.adobe.com/xap/1.0/\0" + xmp))
    segments = (b"\xff\xe1" + (len(payload) + 2).to_bytes(2) + payload for payload in payloads)
    return b"".join((jpeg[:at], *segments, jpeg[at:]))
