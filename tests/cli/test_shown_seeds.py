import pytest

from collector.errors import ConfigError
from collector.queries import Queries
from tests.support.agents import command
from tests.support.policies import policy, policy_file
from tests.support.web import page

KEY = "ghp_" + "tern5B8cD" * 4


def test_a_bad_seed_is_quoted_without_its_key(collection, tmp_path):
    (tmp_path / "seeds.txt").write_text(f"ftp://files.localhost/?token={KEY}")
    with pytest.raises(ConfigError, match=r"token=\[API_KEY\]"):
        collection.run(tmp_path / "seeds.txt")


def test_seeds_that_differ_in_a_key_have_a_row_each(web, collection, tmp_path):
    seeds = [web.site().url(f"/?token={KEY}")]
    seeds.append(seeds[0][:-1] + "E")
    shown = command(collection, "check", *seeds, "--policy", policy_file(tmp_path / "policy.json"))
    assert [line.count("yes") for line in shown.splitlines()] == [0, 1, 1]


def test_a_records_page_has_no_email_address_in_its_url(web, collection):
    site = web.site({"/": page()})
    collection.run(site.url("/?to=al%40bo.org"), policy=policy())
    assert Queries(collection).page(next(collection.records()).id).url == site.url("/?to=[EMAIL]")
