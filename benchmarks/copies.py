"""How well near-copies of pictures are found, and how many distinct pictures are taken for copies.

Each picture below FOLDER gets a copy of each kind, and each kind is searched by itself among all the
originals. With --tiles, photographs are cut into tiles first. Files with the same name count as one picture.
"""

import argparse
import io
import random
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps, ImageStat

from collector.dataset.pictures.index import CopyIndex
from collector.page.pictures.likeness import sketches
from collector.page.pictures.pixels import rewrite

TILE, SMALLEST = 800, 128


def shrunk(picture, chance):
    scale = chance.uniform(0.35, 0.6)
    return picture.resize((round(picture.width * scale), round(picture.height * scale)))


def cropped(picture, chance):
    left, top = chance.uniform(0, 0.1), chance.uniform(0, 0.1)
    width, height = picture.size
    return picture.crop((left * width, top * height, (left + 0.9) * width, (top + 0.9) * height))


def bordered(picture, chance):
    width = round(picture.width * chance.uniform(0.02, 0.06))
    return ImageOps.expand(picture, width, chance.choice(["white", "black", "grey"]))


def marked(picture, chance):
    copy, font = picture.copy(), ImageFont.load_default(max(10, min(picture.size) // 16))
    place, anchor = chance.choice([(0.03, "ld"), (0.97, "rd")])
    where = place * copy.width, 0.97 * copy.height
    ImageDraw.Draw(copy).text(where, "example.org 2027", "white", font, anchor, stroke_width=1, stroke_fill=0)
    return copy


KINDS = {
    "shrunk": shrunk,
    "recompressed": lambda picture, _: picture,
    "mirrored": lambda picture, _: ImageOps.mirror(picture),
    "cropped": cropped,
    "bordered": bordered,
    "marked": marked,
}


def jpeg(picture, quality=90):
    out = io.BytesIO()
    picture.save(out, "JPEG", quality=quality)
    return out.getvalue()


def originals(folders, tiles):
    """Yield the name and pixels of each picture that is neither tiny nor nearly blank."""
    files = {file.name: file for folder in folders for file in sorted(folder.rglob("*"))}
    for name, file in files.items():
        if file.suffix in (".jpg", ".png"):
            _, whole = rewrite(file.read_bytes(), None if not tiles else 3200, only_jpeg=True, mask=str)
            if file.suffix == ".jpg":  # its pixels may have been decoded small
                whole = ImageOps.contain(
                    Image.open(file).convert("RGB"), (3200, 3200) if tiles else (TILE, TILE)
                )
            corners = (
                (x, y)
                for x in range(0, whole.width - TILE + 1, TILE)
                for y in range(0, whole.height - 599, 600)
            )
            parts = [whole.crop((x, y, x + TILE, y + 600)) for x, y in corners] if tiles else [whole]
            for number, part in enumerate(parts):
                if min(part.size) >= SMALLEST and ImageStat.Stat(part.convert("L")).stddev[0] > 5:
                    yield f"{name}#{number}", part


def sketched(data):
    return sketches(rewrite(data, 256, only_jpeg=True, mask=str)[1])


def pairs_among(every):
    with tempfile.TemporaryFile() as file:
        index = CopyIndex(file)
        for number, each in enumerate(every):
            index.add(number, each)
        return index.pairs()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--tiles", action="store_true")
    parser.add_argument("--seed", type=int, default=random.randrange(10_000))
    given = parser.parse_args()
    chance, names, own, copies = random.Random(given.seed), [], [], {kind: [] for kind in KINDS}
    for name, picture in originals(given.folders, given.tiles):
        names.append(name)
        own.append(sketched(jpeg(picture)))
        for kind, change in KINDS.items():
            quality = chance.randint(25, 50) if kind == "recompressed" else 90
            copies[kind].append(sketched(jpeg(change(picture, chance), quality)))
    count, false = len(own), sorted(pairs_among(own))
    print(f"{count} pictures, seed {given.seed}. Taken for a copy of another: {len({b for _, b in false})}")
    print(*(f"  {names[a]} and {names[b]}" for a, b in false), sep="\n")
    for kind, made in copies.items():
        pairs = pairs_among([*own, *made])
        print(f"{kind}: found {sum((n, count + n) in pairs for n in range(count))} of {count}")


if __name__ == "__main__":
    main()
