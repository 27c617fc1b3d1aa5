import shutil
from html import escape
from types import SimpleNamespace

import pytest

from collector.collection import Collection
from collector.demo import sites as demo
from collector.demo.sites import STAND_IN_MODEL
from collector.web.offer import Offer
from tests.support import shop
from tests.support.browsing import browser, tab  # noqa: F401
from tests.support.chromium import chromium  # noqa: F401
from tests.support.policies import policy_file
from tests.support.service import serving
from tests.support.web import Web, page, reply, text

MARKUP = "<img src=x onerror=alert(1)>"
KEY = "ghp_" + "aB3dE6gH9" * 4
IDENTITIES = {"main": {"token": "HarbourBot"}, "other": {"token": "HarbourBot", "user_agent": "HarbourBot/2"}}


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """Two finished jobs: the demo's story with its scripted model, and a site fetched as two identities."""
    folder, web = tmp_path_factory.mktemp("web"), Web()
    policy = policy_file(folder / "policy.json", name="harbour", identities=IDENTITIES)

    def cloaked(hit):
        extra = f"<p>Only for you {escape(MARKUP)} {KEY}</p>" * ("/2" in hit.headers["user-agent"])
        return page(body=extra)

    site = web.site(
        {
            "/robots.txt": text("User-agent: *\nDisallow: /private"),
            "/": page(
                *("/cloaked", "/private", "/fee"),
                title=escape(MARKUP),
                body=f"<script>alert(1)</script><p>The crew keeps its key {KEY} on the harbour wall.</p>",
            ),
            "/cloaked": cloaked,
            "/fee": reply(402),
        }
    )
    with pytest.MonkeyPatch.context() as patch, Collection(folder / "collection") as collection:
        patch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
        with demo.serving() as sites:
            story = collection.run(
                sites.url("newspaper", "/news/tidal-turbine.html"),
                policy=policy_file(folder / "other.json", name="not-installed"),
                schema=demo.copy_of("companies.yaml", folder),
                model=STAND_IN_MODEL,
                model_url=sites.model_url,
            )
        pair = collection.run(site.url(), policy=policy, depth=1, identities=list(IDENTITIES))
        records = {"story": next(collection.records(story.job)), "front": next(collection.records(pair.job))}
    web.close()
    offer = Offer.load([str(policy)], (), (), {})
    return SimpleNamespace(
        path=folder / "collection",
        offer=offer,
        site=site,
        story=story.job,
        pair=pair.job,
        records=records,
        markup=MARKUP,
        key=KEY,
    )


@pytest.fixture(scope="session")
def reader(made):
    """A service for the tests that change nothing."""
    with (
        Collection(made.path) as collection,
        serving(collection, made.offer, names=["team.example"]) as caller,
    ):
        yield caller


@pytest.fixture(scope="session")
def _crawled_shop(tmp_path_factory):
    folder, web = tmp_path_factory.mktemp("shop"), Web()
    policy, site = policy_file(folder / "policy.json", name="harbour", identities=IDENTITIES), shop.shop(web)
    with pytest.MonkeyPatch.context() as patch, Collection(folder / "collection") as collection:
        patch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
        options = {"depth": 1, "skip": "/basket*", "identities": list(IDENTITIES)}
        job = collection.run(site.url(), policy=policy, schema=shop.schema_file(folder), **options).job
    yield folder, site, job, Offer.load([str(policy)], (), (), {})
    web.close()


@pytest.fixture
def chandlery(_crawled_shop, collection, monkeypatch):
    """A service over a copy of the shop's crawl, which `collection` opens too."""
    folder, site, job, offer = _crawled_shop
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
    shutil.copytree(folder / "collection", collection.path)
    with serving(collection, offer) as caller:
        caller.site, caller.job = site, f"/jobs/{job}"
        yield caller


@pytest.fixture
def writer(made, collection):
    """A service over a copy, which `collection` opens too."""
    shutil.copytree(made.path, collection.path)
    with serving(collection, made.offer) as caller:
        yield caller
