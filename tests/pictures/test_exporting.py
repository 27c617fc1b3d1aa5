"""Pictures leave upright, without private metadata and without their copies, in each format."""

import csv
import gzip
import hashlib
import io
import json
import random
import tarfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageDraw, ImageOps

from benchmarks.copies import KINDS, pairs_among, sketched
from collector.errors import UsageError
from collector.page.pictures.files import stated_rights
from tests.support.audits import audit, failing
from tests.support.pictures import (
    collect,
    data_mining,
    folder_rows,
    list_of,
    saved,
    scene,
    served,
    with_c2pa,
    xmp,
)
from tests.support.policies import policy
from tests.support.web import page, reply

# Noise, signed by c2pa-python 0.38 with a throwaway key, to forbid training. The GIF's is compressed.
SIGNED = Path(__file__).with_name("c2pa")


def dropped(folder):
    with (folder / "dropped.csv").open() as file:
        return {row["url"].rpartition("/")[2]: row["reason"] for row in csv.DictReader(file)}


def from_camera(seed, orientation):
    exif = Image.Exif()
    exif.update(
        {
            0x0112: orientation,
            0x013B: "Zoë Marsh".encode(),
            0x0110: "SecretCam",
            0x8825: {1: "N", 2: (51.0, 2.0, 3.0)},
        }
    )
    packet = xmp(
        "<dc:rights><rdf:Alt><rdf:li>© Marsh &amp; Co</rdf:li></rdf:Alt></dc:rights>"
        "<dc:coverage>SecretTown</dc:coverage>"
    )
    jpeg = saved(seed, exif=exif, xmp=packet, comment="Adobe SecretNote", progressive=True)
    with_thumbnail = jpeg[:4] + (16 + 12).to_bytes(2) + jpeg[6:18] + b"\x02\x02SecretPixels" + jpeg[20:]
    return with_thumbnail + b"SecretTail"


@pytest.mark.parametrize("resize", [None, 100])
def test_pictures_are_upright_and_keep_only_their_credits(collection, web, tmp_path, resize):
    files = {"turned": from_camera(1, 6), "level": from_camera(2, 1)}
    collect(
        collection, list_of(tmp_path, web.site({f"/{name}": served(data) for name, data in files.items()}))
    )
    rows = folder_rows(collection, tmp_path / "out", resize=resize)
    assert rows.keys() == files.keys()
    for name, row in rows.items():
        data, upright = row["file"].read_bytes(), ImageOps.exif_transpose(Image.open(io.BytesIO(files[name])))
        written = Image.open(io.BytesIO(data))
        assert (
            written.size
            == (row["width"], row["height"])
            == ImageOps.contain(upright, (resize or 240,) * 2).size
        )
        assert (row["original_width"], row["original_height"]) == upright.size
        coarse = (each.resize((6, 6)).tobytes() for each in (written, upright))
        assert max(abs(a - b) for a, b in zip(*coarse, strict=True)) < 10
        assert b"Secret" not in data and set(written.getexif()) == {0x013B, 0x8298}
        assert (row["creator"], row["rights"]) == (
            "Zoë Marsh",
            "© Marsh & Co",
        ) and "Zoë".encode() in written.info["xmp"]
        assert row["sha256"] == hashlib.sha256(files[name]).hexdigest()
    if not resize:
        assert Image.open(rows["level"]["file"]).tobytes() == Image.open(io.BytesIO(files["level"])).tobytes()


@pytest.mark.parametrize("resize", [None, 20])
def test_an_exported_file_still_states_its_opt_outs(collection, web, tmp_path, resize):
    reserved = xmp(attributes='xmlns:tdm="http://www.w3.org/ns/tdmrep/" tdm:reservation="1"')
    files = {file.name: file.read_bytes() for file in SIGNED.glob("signed.*")} | {
        "tdm": saved(1, xmp=reserved),
        "both": with_c2pa(saved(2, xmp=data_mining("ALLOWED")), ai_generative_training="notAllowed"),
        "inference": with_c2pa(saved(3), ai_training="notAllowed", ai_inference="notAllowed"),
    }
    site = web.site({f"/{name}": served(data) for name, data in files.items()})
    collect(collection, list_of(tmp_path, site), waive={"tdm-reservation": "The law allows it."})
    rows = folder_rows(collection, tmp_path / "out", resize=resize)
    assert {name: stated_rights(row["file"].read_bytes()) for name, row in rows.items()} == {
        **{
            f"signed.{kind}": (("data-mining", "prohibited-aimltraining"),)
            for kind in ("jpeg", "png", "webp", "gif")
        },
        "tdm": (("tdm-reservation", "1"),),
        "both": (("data-mining", "prohibited-genaimltraining"),),
        "inference": (("data-mining", "prohibited-seeconstraint"),),
    }
    assert b"no-ai-training, no-ai-inference" in Image.open(rows["inference"]["file"]).info["xmp"]


def test_every_format_holds_the_same_pictures(collection, web, tmp_path):
    clear = scene(2).convert("RGBA")
    clear.paste((0, 0, 0, 0), (0, 0, 40, 40))
    site = web.site(
        {
            "/1": served(1),
            "/2": served(saved(clear, "PNG")),
            "/3": served(saved(scene(3).convert("CMYK"))),
            "/4": served(saved(4, "GIF")),
        }
    )
    rows = [
        {"url": site.url(f"/{n}"), "caption": "Ask ana@harbour-mail.org" if n > 1 else None, "score": n / 2}
        for n in (1, 2, 3, 4)
    ]
    (tmp_path / "list.jsonl").write_text("\n".join(map(json.dumps, rows)))
    collect(collection, tmp_path / "list.jsonl")
    out = tmp_path / "out"
    report = collection.export(out, formats="webdataset,parquet", split="100/0/0", shard_rows=3, resize=64)
    parts = {}
    for shard in ("00000.tar", "00001.tar"):
        with tarfile.open(out / "train" / shard) as tar:
            parts |= {member.name: tar.extractfile(member).read() for member in tar}
    table = [row for file in sorted(out.glob("train*.parquet")) for row in pq.read_table(file).to_pylist()]
    assert report.complete and len(table) == 4
    assert list(parts) == [f"{row['id']}.{suffix}" for row in table for suffix in ("jpg", "txt", "json")]
    assert [parts[f"{row['id']}.txt"] for row in table] == [b"", *[b"Ask [EMAIL]"] * 3]
    assert [json.loads(parts[f"{row['id']}.json"])["score"] for row in table] == [0.5, 1, 1.5, 2]
    assert all(row["image"]["bytes"] == parts[f"{row['id']}.jpg"] for row in table)
    assert min(Image.open(io.BytesIO(table[1]["image"]["bytes"])).getpixel((2, 2))) > 245
    sheet = (out / "README.md").read_text()
    assert (
        "Faces are not blurred" in sheet and "dtype: image" in sheet.replace('"', "") and "All hosts" in sheet
    )
    assert Image.open(folder_rows(collection, out)["2"]["file"]).mode == "RGBA"
    assert not failing(audit(collection.workspace))


def test_a_file_that_fails_when_decoded_costs_only_its_row(collection, web, tmp_path, real_workers):
    png = saved(2, "PNG")
    collect(
        collection,
        list_of(tmp_path, web.site({"/a": served(1), "/b": served(png[:200] + bytes(900) + png[1100:])})),
    )
    assert set(folder_rows(collection, tmp_path / "out")) == {"a"}
    assert dropped(tmp_path / "out") == {"b": "bad-picture"}


def screenshot(seed):
    image, chance = Image.new("RGB", (480, 360), "white"), random.Random(seed)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 480, 40), "navy")
    draw.rectangle((0, 40, 90, 360), "silver")
    for top in range(60, 340, 20):
        draw.text(
            (110, top),
            " ".join(
                "".join(chance.choices("harbourlight", k=chance.randint(2, 9)))
                for _ in range(chance.randint(2, 9))
            ),
            "black",
        )
    return image


def test_two_states_of_one_window_are_no_copies():
    def state(*boxes):
        window = screenshot(1)
        for x, y in boxes:
            ImageDraw.Draw(window).rectangle((x, y, x + 14, y + 14), "black")
        return sketched(saved(window, "PNG"))

    plain, marked, far_apart = state(), state((410, 290)), state((410, 60), (410, 290))
    assert pairs_among([plain, marked]) and not pairs_among([plain, far_apart])
    assert not pairs_among([marked, state((410, 235))])


def test_a_bar_along_the_bottom_and_a_logo_are_only_marks():
    marked = scene(1, (480, 360))
    ImageDraw.Draw(marked).rectangle((0, 338, 480, 360), "dimgrey")
    ImageDraw.Draw(marked).text((400, 30), "LOGO", "white", font_size=20)
    assert pairs_among([sketched(saved(each)) for each in (scene(1, (480, 360)), marked)])


def product(colour):
    image = Image.new("RGB", (300, 300), "white")
    ImageDraw.Draw(image).polygon(
        [(60, 80), (240, 70), (200, 140), (210, 250), (90, 240), (100, 140)], colour
    )
    return image


def test_copies_are_dropped_or_kept_in_one_split(collection, web, tmp_path):
    original, chance = scene(1, (480, 360)), random.Random(1)
    copies = {kind: saved(change(original, chance), quality=40) for kind, change in KINDS.items()}
    others = {
        "s1": screenshot(1),
        "s2": screenshot(2),
        "red": product((200, 60, 60)),
        "blue": product((70, 100, 220)),
        "other": 2,
    }
    files = {"shrunk": copies["shrunk"], "original": original, **copies, "same": original, **others}
    site = web.site({f"/{name}": served(each) for name, each in files.items()})
    (tmp_path / "list.csv").write_text(
        "\n".join(["url,caption", *(f"{site.url(path)},Alike" for path in site.routes)])
    )
    collect(collection, tmp_path / "list.csv")
    rows = folder_rows(collection, tmp_path / "all", keep_near_duplicates=True, split="34/33/33")
    assert (
        set(rows) == set(files) - {"same"}
        and len({rows[name]["split"] for name in ("original", *KINDS)}) == 1
    )
    assert set(folder_rows(collection, tmp_path / "out")) == {"original", *others}
    assert dropped(tmp_path / "out") == dict.fromkeys(KINDS, "near") | {"same": "exact"}
    collection.withdraw(site.url("/original"), reason="Asked")
    assert set(folder_rows(collection, tmp_path / "out")) == set(others)


def test_a_copy_of_a_withdrawn_seed_stays_out(collection, web, tmp_path):
    site = web.site({"/a": served(1), "/small": served(scene(1).resize((160, 120))), "/b": served(2)})
    collect(collection, [site.url(path) for path in site.routes])
    collection.withdraw(site.url("/a"), reason="Asked")
    assert set(folder_rows(collection, tmp_path / "out")) == {"b"}


def test_a_withdrawn_person_leaves_the_credits_and_then_the_archive(collection, web, tmp_path):
    collect(collection, list_of(tmp_path, web.site({"/a": served(from_camera(1, 1)), "/b": served(2)})))
    assert len(collection.withdraw(person="Zoë Marsh").places) == 1
    row = folder_rows(collection, tmp_path / "out")["a"]
    assert "Zoë" not in row["creator"] and "Zoë".encode() not in row["file"].read_bytes()
    collection.withdraw(person="Zoë Marsh", erase=True)
    archived = (gzip.decompress(file.read_bytes()) for file in (collection.path / "warc").glob("*.gz"))
    assert "Zoë".encode() not in b"".join(archived)
    assert set(folder_rows(collection, tmp_path / "out")) == {"b"} and not failing(
        audit(collection.workspace)
    )


def test_an_export_for_training_obeys_what_research_could_ignore(collection, web, tmp_path):
    site = web.site(
        {
            "/1": page(head='<meta name="robots" content="noimageai">', body='<img src="/a.jpg">'),
            "/2": page(head='<meta name="robots" content="noarchive">', body='<img src="/b.jpg">'),
            "/3": page(body='<img src="/c.jpg"><img src="/gone.jpg">'),
            "/gone.jpg": reply(404),
            **{f"/{name}.jpg": served(ord(name)) for name in "abc"},
        }
    )
    collect(collection, [site.url(f"/{number}") for number in (1, 2, 3)])
    assert set(folder_rows(collection, tmp_path / "out")) == {"a.jpg", "c.jpg"}
    assert set(folder_rows(collection, tmp_path / "out", policy=policy(purpose="ai-train"))) == {"c.jpg"}
    assert dropped(tmp_path / "out") == {"a.jpg": "noimageai", "b.jpg": "noarchive"}
    links = json.loads((tmp_path / "out/manifest.json").read_text())["links"]
    assert links["hosts"] == {site.host: {"collected": 3, "dead": 1}}


@pytest.mark.parametrize("options", [{"formats": "webdataset"}, {"resize": 256}])
def test_text_cannot_be_exported_as_pictures(collection, web, tmp_path, options):
    collection.run(web.site({"/": page()}).url(), policy=policy())
    with pytest.raises(UsageError, match="image"):
        collection.export(tmp_path / "out", **options)


def test_the_index_pairs_each_picture_with_its_crop_and_no_other():
    chance, scenes = random.Random(2), [scene(seed) for seed in range(20)]
    crops = [KINDS["cropped"](each, chance) for each in scenes]
    assert pairs_among([sketched(saved(each)) for each in scenes + crops]) == {(n, n + 20) for n in range(20)}
