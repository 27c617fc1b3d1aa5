"""Pictures for tests, the metadata that they can carry, and short ways to collect them."""

import io
import json
import random

from PIL import Image, ImageDraw, ImageFilter

from tests.support.policies import policy
from tests.support.web import reply


def scene(seed, size=(240, 180)):
    """Coloured shapes that no other seed gives."""
    chance, image = random.Random(seed), Image.new("RGB", size, "olive")
    draw = ImageDraw.Draw(image)
    for _ in range(80):
        x, y = chance.uniform(-0.1, 1) * size[0], chance.uniform(-0.1, 1) * size[1]
        box = x, y, x + chance.uniform(0.05, 0.3) * size[0], y + chance.uniform(0.05, 0.3) * size[1]
        chance.choice([draw.ellipse, draw.rectangle])(box, tuple(chance.choices(range(256), k=3)))
    return image.filter(ImageFilter.GaussianBlur(1))


def saved(image, kind="JPEG", **options):
    out = io.BytesIO()
    (image if isinstance(image, Image.Image) else scene(image)).save(out, kind, **options)
    return out.getvalue()


def served(image, headers=None):
    return reply(
        200,
        image if isinstance(image, bytes) else saved(image),
        {"Content-Type": "image/jpeg", **(headers or {})},
    )


def xmp(inside="", attributes=""):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:p="http://ns.useplus.org/ldf/xmp/1.0/" '
        f'xmlns:dc="http://purl.org/dc/elements/1.1/" {attributes}>'
        f"{inside}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def data_mining(code):
    return xmp(f"<p:DataMining>http://ns.useplus.org/ldf/vocab/DMI-{code}</p:DataMining>")


def with_c2pa(jpeg, **uses):
    """Add a training assertion in CBOR, cut across two segments in the middle of a word."""

    def text(words):
        return (bytes([0x60 + len(words)]) if len(words) < 24 else bytes([0x78, len(words)])) + words.encode()

    entries = b"".join(text(f"cawg.{name}") + b"\xa1" + text("use") + text(use) for name, use in uses.items())
    box = b"jumdcawg.training-mining\0cbor\xa1" + text("entries") + bytes([0xA0 + len(uses)]) + entries
    head = (len(box) + 8).to_bytes(4) + b"jumb"
    parts = (b"JP\0\1" + number.to_bytes(4) + head + part for number, part in ((1, box[:-4]), (2, box[-4:])))
    return jpeg[:2] + b"".join(b"\xff\xeb" + (len(part) + 2).to_bytes(2) + part for part in parts) + jpeg[2:]


def collect(collection, seeds, depth=0, **sections):
    return collection.run(seeds, schema="image", depth=depth, policy=policy(**sections))


def list_of(folder, *sites):
    """Write a list of every route of these sites, each with its path for a caption."""
    rows = (
        f"{site.url(path)},The {path[1:]}" for site in sites for path in site.routes if path != "/robots.txt"
    )
    (file := folder / "list.csv").write_text("\n".join(["url,caption", *rows]))
    return file


def by_name(collection):
    return {record.url.rpartition("/")[2]: record.data for record in collection.records()}


def folder_rows(collection, folder, **options):
    """Export as an imagefolder, and return each row by its URL's last part, with its `file` and `split`."""
    collection.export(folder, formats="imagefolder", **options)
    rows = (
        (file.parent, json.loads(line))
        for file in folder.glob("*/metadata.jsonl")
        for line in file.read_bytes().splitlines()
    )
    return {
        row["url"].rpartition("/")[2]: row | {"file": at / row["file_name"], "split": at.name}
        for at, row in rows
    }
