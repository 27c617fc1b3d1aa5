"""From a list of 3,000 photographs on 50 hosts to WebDataset shards of 256 pixels, against img2dataset.

The pictures are collages of the photographs on this machine, such as those of Debian's mate-backgrounds.
COLLECTOR_BENCH_PHOTOS names another folder.

`python -m benchmarks.pictures COUNT...` takes that many small pictures instead, to show how memory grows.
"""

import os
import random
import sys
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

from PIL import Image

from benchmarks import sites
from benchmarks.measure import COLLECTOR, measure
from benchmarks.ratios import Comparison

PICTURES, HOSTS = 3000, 50
PHOTOS = Path(os.environ.get("COLLECTOR_BENCH_PHOTOS", "/usr/share/backgrounds"))
PEER = (
    "from img2dataset import download\n"
    "download({list!r}, input_format='csv', caption_col='caption', output_folder='out', image_size=256,"
    " output_format='webdataset', resize_mode='keep_ratio_largest', processes_count=2, thread_count=1,"
    " number_sample_per_shard=1500)"
)


def write_pictures(folder, seed, count=PICTURES, shrink=1):
    """Write JPEGs of 640 to 1,200 pixels over `shrink`, each of four parts of photographs.

    One in five is progressive.
    """
    chance, photos = random.Random(seed), []
    for file in sorted(file for file in PHOTOS.rglob("*.jpg") if file.stat().st_size > 150_000):
        with Image.open(file) as photo:
            photo.draft("RGB", (1600, 1000))
            photos.append(photo.convert("RGB"))
    if not (photos := [photo for photo in photos if min(photo.size) >= 1000]):
        raise SystemExit(f"{PHOTOS} holds no large photograph")
    photos = [photo.reduce(shrink) for photo in photos]
    (folder / "www").mkdir(parents=True)
    for number in range(count):
        width, height = chance.randint(320, 600) // shrink, chance.randint(240, 400) // shrink
        collage = Image.new("RGB", (2 * width, 2 * height))
        for place in ((0, 0), (width, 0), (0, height), (width, height)):
            photo = chance.choice(photos)
            left, top = chance.randrange(photo.width - width), chance.randrange(photo.height - height)
            collage.paste(photo.crop((left, top, left + width, top + height)), place)
        collage.save(folder / "www" / f"{number}.jpg", quality=85, progressive=number % 5 == 0)


def samples_in(folder):
    count = 0
    for shard in folder.rglob("*.tar"):
        with tarfile.open(shard) as tar:
            count += sum(name.endswith(".jpg") for name in tar.getnames())
    return count


def write_list(file, origins, count):
    rows = (
        f"{origins[n % HOSTS]}/{n}.jpg,A collage of four photographs with the number {n}"
        for n in range(count)
    )
    file.write_text("\n".join(["url,caption", *rows]))
    return file


def to_shards(listed, policy, at):
    run = measure(*COLLECTOR, "run", listed, "--schema", "image", "--policy", policy, cwd=at)
    return run, measure(*COLLECTOR, "export", "ours", "--format", "webdataset", "--resize", 256, cwd=at)


def against_img2dataset(bench, folder):
    write_pictures(folder, bench.seed)
    policy, ours, theirs = sites.write_policy(folder), [], []
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or the peer would ask the internet for its own version
    with sites.nginx(folder, sites.addresses(HOSTS)) as origins:
        listed = write_list(folder / "list.csv", origins, PICTURES)
        for _ in range(bench.rounds):
            with tempfile.TemporaryDirectory() as name:
                at = Path(name)
                theirs.append(measure(bench.peer_python, "-c", PEER.format(list=str(listed)), cwd=at))
                run, export = to_shards(listed, policy, at)
                if min(made := [samples_in(at / side) for side in ("ours", "out")]) < 0.99 * PICTURES:
                    raise SystemExit(f"of {PICTURES} pictures, we and img2dataset wrote {made}")
                seconds, cpu = run.seconds + export.seconds, run.cpu_seconds + export.cpu_seconds
                ours.append(
                    replace(
                        run, seconds=seconds, cpu_seconds=cpu, megabytes=max(run.megabytes, export.megabytes)
                    )
                )
    yield Comparison("3,000 pictures, from a list to shards", "img2dataset", ours, theirs)


def at_scale(counts, folder):
    write_pictures(folder, 1, max(counts), shrink=6)
    with sites.nginx(folder, sites.addresses(HOSTS)) as origins:
        for count in counts:
            (at := folder / str(count)).mkdir()
            costs = to_shards(write_list(at / "list.csv", origins, count), sites.write_policy(folder), at)
            for step, cost in zip(("run", "export"), costs, strict=True):
                print(f"{count:,}, {step}: {cost.cpu_seconds:.0f} CPU s, {cost.megabytes:.0f} MB", flush=True)
            print(f"{samples_in(at / 'ours'):,} samples", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        at_scale(list(map(int, sys.argv[1:])), Path(name))
