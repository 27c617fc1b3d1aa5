import json
import random

import pytest

from collector.errors import UsageError
from tests.support.datasets import entry, prose
from tests.support.labels import KINDS, first, kinds, labels_file, pages_of, text_of


def export(folder, rows):
    """Each row is a URL, a text and a kind."""
    folder.mkdir()
    lines = (
        json.dumps({"id": url, "url": url, "data": {"text": text, "kind": kind}}) for url, text, kind in rows
    )
    (folder / "train.jsonl").write_text("\n".join(lines))
    return folder


def rows_of(truth, more=""):
    return [(url, text_of(kind, url) + more, kind) for url, kind in truth.items()]


def test_an_ordinary_field_of_a_real_export(stocked, cli, tmp_path):
    truth = kinds()
    wrong = dict.fromkeys(list(truth)[:30:6], "<b>news")
    schema = stocked.schema({"text": {"type": "string"}, "kind": {"type": "string"}})
    stocked.job(
        [
            entry(url, text=text, kind=wrong.get(url, kind.replace("news", "<b>news")))
            for url, text, kind in rows_of(truth)
        ],
        schema,
    )
    stocked.export(tmp_path / "out")
    (found,) = cli.rows("diagnose", "out", "--label", "kind", "--html", "page.html", "-w", "nowhere")
    assert found["accuracy"]["random"] == found["accuracy"]["by_site"] == round(115 / 120, 4)
    assert {each["url"] for each in found["suspects"]} == wrong.keys() and found["shift"] is None
    curve = found["learning_curve"]
    assert [point["rows"] for point in curve] == [6, 12, 24, 48, 96] and curve[0]["accuracy"] < curve[-1][
        "accuracy"
    ]
    assert found["shortcut"]["found"] is False
    page = (tmp_path / "page.html").read_text()
    assert page.count("<circle") == 5 and "&lt;b&gt;news" in page and "<b>news" not in page
    assert "No sign of it" in cli("diagnose", "out", "--label", "kind").stdout


def test_the_field_is_not_read_as_text(collection, tmp_path):
    rows = [(url, prose(url), kind) for url, kind in kinds().items()]
    assert collection.diagnose(export(tmp_path / "a", rows), "kind").accuracy.random < 0.5


@pytest.mark.parametrize("footer", ["brand{}", ""])
def test_a_label_that_only_the_site_predicts(collection, tmp_path, footer):
    rows = [
        (f"https://s{s}.example/{p}", f"{prose((s * 99 + p), 8)} {footer.format(chr(97 + s))}", "ab"[s % 2])
        for s in range(10)
        for p in range(12)
    ]
    found = collection.diagnose(export(tmp_path / "a", rows), "kind")
    assert found.shortcut.found and found.findings["Does it learn the site?"].startswith(
        "Yes: the site is a shortcut"
    )
    assert found.shortcut.sites_per_class == {"a": 5, "b": 5}
    if footer:
        assert found.accuracy.random > 0.9 > 0.6 > found.accuracy.by_site
        assert {f"brand{each}" for each in "abcdefghij"} <= set(found.shortcut.words)


def test_whom_it_fails(collection, tmp_path):
    hard = [(url, f"{prose(url)} refugees", kind) for url, kind in kinds(5, 6, first=50).items()]
    found = collection.diagnose(export(tmp_path / "a", rows_of(kinds()) + hard), "kind")
    (group,) = (each for each in found.by_group if each.by == "identity term")
    assert (group.group, group.rows, group.worse) == ("refugee", 30, True)
    assert group.interval[0] < group.accuracy < group.interval[1] < 0.7
    assert not any(each.worse for each in found.by_group if each.group == "site1.example")


def test_how_another_collection_differs(collection, tmp_path):
    here, others = export(tmp_path / "here", rows_of(kinds())), kinds(first=20)
    skewed = dict(zip(others, random.Random(0).choices(KINDS, (8, 1, 1), k=120), strict=True))

    def against(name, rows):
        return collection.diagnose(
            here, "kind", against=export(tmp_path / name, rows), html=tmp_path / "p.html"
        ).shift

    assert against("alike", rows_of(others)).shifted is False
    inputs = against("inputs", rows_of(others, " cookie banner"))
    assert inputs.kind == "inputs" and set(inputs.words["there"][:2]) == {"cookie", "banner"}
    labels = against("labels", rows_of(skewed))
    assert labels.kind == "labels" and labels.accuracy["as_is"] == 1 and labels.effective_rows < 100
    blind = against("blind", [(url, text, None) for url, text, _ in rows_of(skewed)])
    assert blind.shares_estimated and not blind.accuracy
    assert blind.shares["forum"] == pytest.approx(labels.shares["forum"], abs=0.03)
    assert against("few", rows_of(first(others, 9))).shifted is None


def test_a_classifiers_guesses_are_not_taken_for_the_truth(stocked, collection, tmp_path):
    stocked.job(pages_of(kinds()))
    for count, rows, words in ((12, 12, "too few"), (48, 48, "The 72 that a classifier")):
        collection.classify("kind", labels=labels_file(tmp_path / "labels.csv", first(kinds(), count)))
        collection.export(tmp_path / "out", formats="parquet")
        found = collection.diagnose(tmp_path / "out", "kind")
        assert found.rows == rows and words in found.findings["Can it be learned?"]
        assert (found.accuracy.tested, found.labelled_by) == (rows, {"people": rows})
    collection.export(tmp_path / "guesses", where="kind.by=classifier")
    with pytest.raises(UsageError, match="only a classifier's guess"):
        collection.diagnose(tmp_path / "guesses", "kind")
    assert collection.diagnose(tmp_path / "out", "kind", against=tmp_path / "guesses").shift.shares_estimated


def test_a_copy_on_another_site_is_not_taught_and_tested(collection, tmp_path):
    noise = random.Random(0).choices("ab", k=60)
    rows = [
        (f"https://{mirror}{n}.example/", f"{prose(n, 120)} {mirror}", noise[n])
        for n in range(60)
        for mirror in ("one", "two", "three")
    ]
    accuracy = collection.diagnose(export(tmp_path / "a", rows), "kind").accuracy
    assert max(accuracy.random, accuracy.by_site) < 0.7
    mirrors = [(f"https://{text.split()[-1]}.example/{url[8:]}", text, kind) for url, text, kind in rows]
    assert collection.diagnose(export(tmp_path / "b", mirrors), "kind").accuracy.by_site is None


def test_a_models_labels_are_called_a_models(stocked, collection, tmp_path):
    stocked.job(pages_of(kinds(2)))
    collection.classify("kind", labels=labels_file(tmp_path / "labels.csv", kinds(2)), labelled_by="model")
    assert "A model or rules gave 12 of the labels" in stocked.export(diagnose="kind").datasheet


def test_a_score_on_a_handful_of_rows_of_one_site(collection, tmp_path):
    folder = export(tmp_path / "a", [(f"https://a.example/{n}", prose(n), n / 2) for n in range(3)])
    found = collection.diagnose(folder, "kind", against=folder, html=tmp_path / "p.html")
    assert (found.accuracy.by_site, found.accuracy.too_few, found.shortcut.found) == (None, True, None)


def test_what_cannot_be_diagnosed(collection, tmp_path):
    folder = export(tmp_path / "a", [(url, prose(url), "shop") for url in kinds()])
    for place, label, cause in [
        (tmp_path, "kind", "holds no export"),
        (folder, "topic", "the fields are text, kind"),
        (folder, "kind", "nothing to learn"),
    ]:
        with pytest.raises(UsageError, match=cause):
            collection.diagnose(place, label)
    (folder / "test.jsonl").write_text('\n{"id": ')
    with pytest.raises(UsageError, match=r"test\.jsonl, line 2"):
        collection.diagnose(folder, "kind")


def test_classify_and_diagnose_agree_about_the_same_labels(stocked, collection, tmp_path):
    truth, draw = kinds(sites=25, pages=4), random.Random(1)
    pages = [entry(url, text=f"{prose(url)} {text_of(kind, url)[-12:]}") for url, kind in truth.items()]
    draw.shuffle(pages)
    stocked.job(pages)
    noisy = {url: draw.choice(KINDS) if draw.random() < 0.2 else kind for url, kind in truth.items()}
    taught = collection.classify(
        "kind", labels=labels_file(tmp_path / "labels.csv", noisy), labelled_by="people"
    )
    stocked.export(tmp_path / "out")
    assert collection.diagnose(tmp_path / "out", label="kind").accuracy == taught.accuracy
    assert 0.3 < taught.accuracy.by_site < 0.95
