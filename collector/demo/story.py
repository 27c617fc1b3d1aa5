"""What the demo says and does. Each step is a real command, run as the user would type it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from collector.collection import Collection
from collector.demo.sites import STAND_IN_MODEL, Sites, copy_of


class DemoStep(NamedTuple):
    narration: str
    command: tuple[str, ...]
    shown: str = ""  # a pattern for the lines of its output that are worth the room
    is_suggestion: bool = False  # shown at the end, and not run


def story(collection: Collection, sites: Sites) -> Iterator[DemoStep]:
    """Yield the demo's steps. The caller runs each step before it asks for the next."""
    folder = collection.path
    policy = ("--policy", str(sites.policy_file(folder)))
    seeds = (sites.url(name) for name in ("newspaper", "club", "almanac"))
    yield DemoStep(
        "Collect a newspaper, a club whose robots.txt bans us, and an almanac that asks a fee.",
        ("run", *seeds, "--depth", "1", *policy),
        "fetched|denied|refused|records of|restricted",
    )
    news = collection.job().id
    yield DemoStep("", ("records",), "^ID|/news/")

    yield DemoStep(
        "One site tells an AI crawler what it does not tell anyone else.",
        ("compare", sites.url("review"), "--as", "main,claudebot", *policy),
    )

    model = ("--model", STAND_IN_MODEL, "--model-url", sites.model_url)
    schema = ("--schema", str(copy_of("companies.yaml", folder)))
    yield DemoStep(
        "A model's answers are checked. This scripted stand-in invents one company and leaves out another.",
        ("run", sites.url("newspaper", "/news/tidal-turbine.html"), *schema, *model, *policy),
        "rejected|caught",
    )
    record = next(collection.records()).id
    yield DemoStep("", ("trace", record), "^(Values|Rejected|Capture)|Brinewater|Estuary Power|sha256")

    yield DemoStep(
        "Collect a shop, teach it with two rows of a spreadsheet, and extract again from the archive.",
        ("run", sites.url("shop", "/sitemap.xml"), "--schema", "product", *policy),
        "records of",
    )
    examples, learned = copy_of("stock.csv", folder), str(folder / "demo-learned.yaml")
    examples.write_text(examples.read_text("utf-8").replace("SHOP/", sites.url("shop")), "utf-8")
    fields = ("--schema", str(copy_of("stock.yaml", folder)))
    yield DemoStep("", ("learn", *fields, "--examples", str(examples), "--out", learned), "^Learned")
    yield DemoStep("", ("replay", "--schema", learned), "^Filled")

    yield DemoStep(
        "Check all of that offline, against the declared policy.",
        ("audit",),
        "(?i)robots.txt|delay|^Requests|breach|cannot tell",
    )
    yield DemoStep(
        "Release the newspaper's records as a dataset.",
        ("export", str(folder / f"dataset-{news}"), news),
        "masked:|^Wrote",
    )

    yield DemoStep("", ("records",), is_suggestion=True)
    yield DemoStep("", ("log",), is_suggestion=True)
    yield DemoStep("", ("audit", "--html", "audit.html"), is_suggestion=True)
