from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.dataset.splits import Splitter, by_hash, by_time
from collector.errors import CollectorError, UsageError
from tests.support.datasets import altered, entry, prose, sites

SHARES = {"train": 0.8, "validation": 0.1, "test": 0.1}


@pytest.fixture(autouse=True)
def no_language(monkeypatch):
    monkeypatch.setattr("collector.dataset.language.identifier", lambda: None)


def homes(out, value=lambda row: row["site"]):
    found = {}
    for split, rows in out.splits.items():
        for row in rows:
            found.setdefault(value(row), set()).add(split)
    return found


def test_sites_stay_whole_and_rows_keep_their_splits_as_the_collection_grows(stocked):
    stocked.job(sites(10, 2))
    first = stocked.export()
    assert all(first.splits.values())
    stocked.job(sites(40, 2, first=2))
    grown = stocked.export()
    assert first.split_of.items() <= grown.split_of.items()
    assert all(len(splits) == 1 for splits in homes(grown).values())
    assert homes(first).items() <= homes(stocked.export(jobs=())).items()
    assert stocked.export(seed=1).split_of != grown.split_of


def test_too_few_sites_fall_back_to_families_and_those_rows_still_keep_their_splits(stocked):
    stocked.job(sites(2, 20))
    first = stocked.export()
    assert all(first.splits.values())
    assert "too few groups to split by site (2, where 10 are needed)" in first.datasheet
    stocked.job(sites(20, 3, first=20))
    grown = stocked.export()
    assert first.split_of.items() <= grown.split_of.items()
    assert {site for site, splits in homes(grown).items() if len(splits) > 1} <= set(homes(first))
    assert "An earlier export had too few groups" in grown.datasheet


@pytest.mark.parametrize("site_count", [2, 20])
def test_near_copies_never_straddle_a_split(stocked, site_count):
    story = prose("syndicated", 200)
    copies = [
        entry(f"https://site{n % site_count}.example/c{n}", text=f"{story} {prose(n, 38)}") for n in range(20)
    ]
    stocked.job([*sites(site_count, 5), *copies])
    out = stocked.export()
    assert len({split for url, split in out.split_of.items() if "/c" in url}) == 1
    assert ("near-copy" in out.reasons.values()) == (site_count == 20)


def test_a_new_near_copy_gives_way_to_a_row_that_was_exported_before(stocked):
    stocked.job(sites(12, 1))
    later = stocked.job(sites(12, 2, first=1))
    first = stocked.export(jobs=(later,))
    held_out = first.splits["test"][0]
    trained = first.splits["train"][0]["site"]
    stocked.job([entry(f"https://{trained}/new", text=altered(held_out["data"]["text"], 1))])
    out = stocked.export(keep_near_duplicates=True)
    assert out.reasons == {f"https://{trained}/new": "near-copy"}
    assert first.split_of.items() <= out.split_of.items()


def test_by_time_the_past_trains_and_the_future_tests(stocked):
    def days(numbers):
        return [entry(f"https://a.example/{n}", date=f"2026-03-{n:02}", text=prose(n)) for n in numbers]

    stocked.job([*days(range(1, 21)), entry("https://a.example/undated")])
    out = stocked.export(split_by="time")
    assert [out.split_of[f"https://a.example/{n}"] for n in (1, 16, 17, 18, 19, 20)] == [
        *("train", "train", "validation", "validation", "test", "test")
    ]
    assert "Rows with no time are split by near-duplicate family: 1." in out.datasheet
    stocked.job(days([25]))
    assert stocked.export(split_by="time").split_of == {**out.split_of, "https://a.example/25": "test"}


def test_by_any_field(stocked):
    stocked.job(
        [entry(f"https://a.example/{n}", author=f"Writer {n % 15}", text=prose(n)) for n in range(60)]
    )
    found = homes(stocked.export(split_by="author"), lambda row: row["data"]["author"])
    assert [len(splits) for splits in found.values()] == [1] * 15


@pytest.mark.parametrize(("pages", "fault"), [(sites(10, 2), "the site of"), (None, "near-copy")])
def test_the_export_catches_its_own_leak(stocked, tmp_path, monkeypatch, pages, fault):
    text, split = prose("story", 200), Splitter.split

    def leaky(self, rows, *found):
        splitting = split(self, rows, *found)
        rows[0].split, rows[1].split = "train", "test"
        return splitting

    monkeypatch.setattr(Splitter, "split", leaky)
    stocked.job(pages or [entry(f"https://a.example/{n}", text=altered(text, n)) for n in range(2)])
    with pytest.raises(CollectorError, match=fault):
        stocked.export(tmp_path / "out", keep_near_duplicates=True)
    assert not (tmp_path / "out").exists()


def placed_by_hash(groups, seed):
    split_of = by_hash(groups.items(), Counter(), SHARES, seed)
    return {group: split_of(group) for group in groups}


@given(st.lists(st.integers(1, 5000), min_size=3, max_size=25), st.integers(0, 9))
def test_no_split_is_left_empty(sizes, seed):
    groups = {f"{number:02}": size for number, size in enumerate(sizes)}
    assert set(placed_by_hash(groups, seed).values()) == set(SHARES)
    in_time = list(by_time(groups, {}, SHARES).values())
    assert in_time == sorted(in_time, key=list(SHARES).index)
    assert set(in_time) == set(SHARES)


def test_many_groups_are_placed_by_their_names_alone():
    few, many = ({f"site{n}": 1 for n in range(count)} for count in (300, 3000))
    splits = placed_by_hash(many, 0)
    assert placed_by_hash(few, 0).items() <= splits.items()
    assert Counter(splits.values())["train"] == pytest.approx(2400, abs=70)


def blog(posts, footer=""):
    """Each post, and archive pages that repeat three posts' openings and are not flagged."""
    texts = [[prose(f"{n} {k}", 70) for k in range(3)] for n in range(posts)]
    pages = [entry(f"https://a.example/{n}", text="\n".join([*each, footer])) for n, each in enumerate(texts)]
    excerpts = [f"Read on. {' '.join(each[0].split()[:55]).upper()} […]" for each in texts]
    return pages, ["\n".join([*excerpts[n : n + 3], footer]) for n in range(0, posts, 3)]


def test_rows_that_share_a_paragraph_share_a_split_and_boilerplate_binds_none(stocked):
    posts, archives = blog(30, footer=prose("footer"))
    stocked.job(posts + [entry(f"https://a.example/page/{n}", text=each) for n, each in enumerate(archives)])
    out = stocked.export()
    assert all(out.splits.values()) and not out.dropped
    for n in range(30):
        assert out.split_of[f"https://a.example/{n}"] == out.split_of[f"https://a.example/page/{n // 3}"]
    splitting = out.manifest["splitting"]
    assert (splitting["shared_passages"], splitting["boilerplate_passages"]) == (30, 1)


def test_a_listing_that_would_carry_stories_across_splits_gives_way(stocked):
    posts, archives = blog(30)
    stocked.job([entry("https://a.example/", flags=("listing",), text="\n".join(archives)), *posts])
    out = stocked.export(keep_listings=True)
    assert all(out.splits.values())
    assert out.reasons == {"https://a.example/": "shared-paragraph"}


def test_a_paragraph_that_sites_in_two_splits_quote_stays_in_one(stocked):
    quoted = [
        entry(f"https://site{n}.example/q", text=f"{prose(n, 300)}\n{prose('speech')}") for n in range(12)
    ]
    stocked.job([*sites(12, 2), *quoted])
    out = stocked.export()
    assert len({split for url, split in out.split_of.items() if url.endswith("/q")}) == 1
    assert set(out.reasons.values()) == {"shared-paragraph"}
    assert "share a long paragraph with another split" in out.datasheet


def test_the_check_of_the_files_sees_a_shared_paragraph(stocked, monkeypatch):
    monkeypatch.setattr(Splitter, "_drop_sharers", lambda *_: None)
    stocked.job([entry(f"https://site{n}.example/", text=f"{prose(n, 300)}\n{prose(-1)}") for n in range(12)])
    with pytest.raises(CollectorError, match="a long paragraph of record"):
        stocked.export()


def test_a_split_that_was_asked_for_is_not_set_aside(stocked, tmp_path):
    stocked.job([entry(f"https://a.example/{n}", author=f"Writer {n % 4}", text=prose(n)) for n in range(40)])
    for by, cause in {"author": "needs 10 groups", "site": "needs 10 groups", "time": "no row has"}.items():
        with pytest.raises(UsageError, match=cause):
            stocked.export(tmp_path / "refused", split_by=by)
    assert not (tmp_path / "refused").exists()
    found = homes(stocked.export(split_by="author", split="1/1/1"), lambda row: row["data"]["author"])
    assert [len(splits) for splits in found.values()] == [1] * 4

    assert "too few groups" in stocked.export().datasheet
    stocked.job(sites(12, 2))
    with pytest.raises(UsageError, match="splits afresh"):
        stocked.export(split_by="site")
    assert len(homes(stocked.export(split_by="site", seed=1), lambda row: row["site"])["a.example"]) == 1


def test_dates_that_an_earlier_version_left_in_words_are_not_compared(stocked):
    schema = stocked.schema({"date": {"type": "string", "format": "date-time"}})
    stocked.job([entry("https://a.example/", date="Sat, 01 Mar 2025 22:00:00 +0000")], schema)
    for options in ({"split_by": "time"}, {"where": "date>=2025-05"}):
        with pytest.raises(UsageError, match="collector replay"):
            stocked.export(**options)


@pytest.mark.parametrize("kind", ["integer", "number"])
def test_a_long_integer_keeps_its_digits_in_a_filter_and_in_the_files(stocked, kind):
    posts = [1234567890123456788 + n for n in range(3)]
    schema = stocked.schema({"post": {"type": kind}, "text": {"type": "string"}})
    stocked.job(
        [entry(f"https://a.example/{n}", post=post, text=prose(n)) for n, post in enumerate(posts)], schema
    )
    out = stocked.export(where=f"post!={posts[1]}")
    assert sorted(row["data"]["post"] for row in out.rows) == [posts[0], posts[2]]
