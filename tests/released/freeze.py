"""Freeze a small workspace made by this version: python -m tests.released.freeze

Run it for each release that changes a stored format. Never remake or edit an earlier version's file.
"""

import os
import shutil
import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

from collector.collection import Collection
from collector.demo.sites import serving
from tests.extract.test_health import Shop, with_list_price
from tests.support import archives, pictures
from tests.support.agents import follow, steer
from tests.support.command import Command
from tests.support.crawls import capture_files
from tests.support.models import StandIn
from tests.support.policies import policy_file
from tests.support.sheets import label_as_correct
from tests.support.web import Web, page


def fill(cli):
    """The demo's jobs, and one of each other kind of work."""
    cli("demo", "-w", "collection")
    add_other_sources(cli.folder)
    browser = {"browser": {"token": "DemoBot", "client": "browser"}}
    declared = policy_file(cli.folder / "policy.yaml", identities={"main": {"token": "DemoBot"}, **browser})
    model = StandIn()
    steer(model, lambda turn: follow(turn.having("/about"), goal_met=True))
    with serving() as sites, Collection(cli.folder / "collection") as collection:
        collection.agent(
            "Who runs it", sites.url("shop"), policy=declared, model="scripted", model_url=model.url
        )
        collection.run(sites.url("shop", "/help.html"), policy=declared, identities="browser")
        collection.replay(shutil.copy(capture_files(collection)[-1], cli.folder), policy=declared)
        collection.survey(sites.url("shop"), policy=declared)
        collection.run(sites.url("newspaper"), policy=declared, depth=1)
        collection.refresh(full=True)
        records = [record for record in collection.records() if "/news/" in record.url]
        collection.judge(records[0].id, "title", "correct", by="model")
        rows = (f"{record.url},{'nature' if 'avocets' in record.url else 'works'}\n" for record in records)
        (cli.folder / "labels.csv").write_text("".join(["url,topic\n", *rows]))
        collection.classify("topic", labels=cli.folder / "labels.csv", labelled_by="model")
        collection.issue_token("board")
        collection.withdraw(person="Business Desk", reason="They asked")
        collection.review_sample(cli.folder / "review.csv", size=2)
        label_as_correct(cli.folder / "review.csv")
        collection.review_score(cli.folder / "review.csv", labelled_by="model")
        collection.withdraw("newspaper.localhost/news/avocets.html", reason="The editor asked", erase=True)
    model.close()


def add_other_sources(folder):
    """Add jobs of posts, of pictures and from an archive, and a refresh whose alarm was accepted."""
    web = Web()
    _, entry = archives.wayback(web, [archives.story("http://paper.localhost/a")])
    declared = policy_file(folder / "other.json", archives={"attic": entry})
    posts = "".join(
        f"<div class=post><div><b class=author>{name}</b> <i>2026-03-0{day} 09:15</i></div>"
        f"<div class=text>We moored at berth {day} all winter, and the lines held well.</div></div>"
        for day, name in enumerate(("kelp77", "tern_3", "oldsalt"), 1)
    )
    site = web.site({"/thread": page(title="Moorings", body=posts), "/1.jpg": pictures.served(1)})
    shop = Shop(web, folder)
    with Collection(folder / "collection") as collection:
        collection.run(site.url("/thread"), policy=declared, schema="post")
        collection.run(site.url("/1.jpg"), policy=declared, schema="image")
        collection.run("http://paper.localhost/*", policy=declared, archive="attic")
        shop.run(collection)
        shop.price = with_list_price
        assert not collection.refresh().complete
        collection.accept()
    web.close()


def freeze(cli, target):
    kept = cli.folder / "kept"
    kept.mkdir()
    (kept / "checkpoint.txt").write_text(cli("checkpoint").stdout)
    (kept / "key.txt").write_text(cli("checkpoint", "--public-key").stdout)
    (kept / "log.jsonl").write_text(cli("log", "--json").stdout)
    for job in cli.rows("jobs"):
        (kept / f"{job['id']}.records.jsonl").write_text(cli("records", job["id"], "--json").stdout)
    cli("audit", "--bundle", kept / "bundle.wacz")
    shutil.rmtree(next((cli.folder / "collection").glob("dataset-*")))
    with zipfile.ZipFile(target, "x", zipfile.ZIP_LZMA) as archive:
        for file in (*(cli.folder / "collection").rglob("*"), *kept.iterdir()):
            archive.write(file, file.relative_to(cli.folder))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CONFIG_HOME"] = f"{folder}/config"  # a key of its own, which is thrown away
        cli = Command(Path(folder))
        fill(cli)
        freeze(cli, Path(__file__).with_name(f"workspace-{version('collector')}.zip"))
