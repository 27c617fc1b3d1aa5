import hashlib
import json

import pytest
from ruamel.yaml import YAML

from collector.cli.release import print_export
from collector.dataset import export as exporting
from collector.dataset.export import export
from collector.errors import CollectorError, ConfigError, MissingExtra, UsageError
from collector.ledger import codec
from collector.ledger.checkpoint import Checkpoint
from collector.ledger.events import JobResumed
from collector.ledger.records import Content
from collector.options.release import ExportOptions
from collector.values import Signal
from tests.support.datasets import Output, altered, entry, prose, read_csv, sites
from tests.support.policies import policy

A = "https://a.example"
KEY = "ghp_" + "q7Zp2Xv9Lm4Tn8Rk3Wd6Yb1Hc5Jf0Gs2Va8U"
ENGLISH = "The lifeboat crew trained in the outer bay on Saturday, towing a disabled trawler to its berth."
GERMAN = "Die Besatzung des Rettungsboots übte am Samstag in der Bucht und schleppte einen Kutter zum Hafen."


def licensed(*names):
    return [Signal("licence", name, "page markup") for name in names]


def test_a_row_keeps_its_provenance_and_the_manifest_accounts_for_everything(stocked):
    empty = (f"{A}/empty", (), Content(status="empty"))
    stocked.job([entry("https://www.a.example/1", licensed("CC-BY-4.0"), title="Tides"), *sites(2, 3), empty])
    out = stocked.export()
    row = next(row for row in out.rows if row["site"] == "a.example")
    assert row["data"] == {"title": "Tides", "author": None, "date": None, "text": None}
    assert (row["url"], row["identity"], row["licence"]) == ("https://www.a.example/1", "main", "CC-BY-4.0")
    assert row["evidence"] == [{"field": "title", "quote": "Tides", "method": "markup"}]
    manifest = out.manifest
    written = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in out.folder.iterdir()}
    assert manifest["files"] == {name: sha for name, sha in written.items() if name != "manifest.json"}
    assert manifest["gates"]["records"] == {"received": 8, "dropped": 1, "reasons": {"empty": 1}}
    assert manifest["counts"]["licence"] == {"unknown": 6, "CC-BY-4.0": 1}
    assert manifest["counts"]["split"] == {split: len(rows) for split, rows in out.splits.items()}
    assert manifest["policy_sha256"] == policy().sha256
    assert Checkpoint.parse(manifest["checkpoint"]).size > 8
    assert "6 of 7 rows state no licence, so the dataset is not cleared for redistribution" in out.datasheet
    described = json.loads((out.folder / "croissant.json").read_bytes())["distribution"]
    assert {each["contentUrl"]: each["sha256"] for each in described}.items() <= written.items()


def test_standing_facts_are_left_to_the_datasheet_and_warnings_are_printed(stocked, capsys):
    stocked.job(sites(2, 3))
    out = stocked.export(keep_personal=True)
    print_export(out.report)
    printed = capsys.readouterr().out
    for fact in ("state no licence", "Personal details were kept"):
        assert fact in out.datasheet and fact in " ".join(out.report.notes) and fact not in printed
    print_export(stocked.export(min_words=10_000).report)
    assert "No row passed the gates" in capsys.readouterr().out


def test_the_same_inputs_give_the_same_bytes(stocked):
    text = prose("shared", 200)
    copies = [entry(f"https://site{n}.example/copy", text=altered(text, n % 7)) for n in range(12)]
    stocked.job([*sites(12, 3), *copies])
    first, second = stocked.export(parquet=True), stocked.export(parquet=True)
    assert first.manifest["files"] == second.manifest["files"]
    assert "train.parquet" in first.manifest["files"]


def test_parquet_holds_the_same_rows_whatever_the_schemas_shape(stocked):
    parquet = pytest.importorskip("pyarrow.parquet")
    offer = {"type": "object", "properties": {"price": {"type": "number"}, "new": {"type": "boolean"}}}
    schema = stocked.schema({"offers": {"type": "array", "items": offer}, "grade": {"enum": ["A", "B", 3]}})
    stocked.job([entry(f"{A}/1", offers=[{"price": 2}, {"new": True}]), entry(f"{A}/2", grade=3)], schema)
    out = stocked.export(parquet=True, split=(1, 0, 0))
    assert parquet.read_table(out.folder / "train.parquet").to_pylist() == out.rows
    assert out.rows[0]["data"]["offers"] == [{"price": 2.0, "new": None}, {"price": None, "new": True}]
    assert out.manifest["counts"]["enum"] == {"offers.new": {"true": 1}, "grade": {"3": 1}}


def test_croissant_quotes_field_names_and_leaves_out_what_its_reader_would_misread(stocked):
    offers = {"type": "array", "items": {"type": "object", "properties": {"price": {"type": "number"}}}}
    schema = stocked.schema({"maker's name": {"type": "string"}, "offers": offers})
    stocked.job([entry(f"{A}/1", **{"maker's name": "Truemark"})], schema)
    (records,) = json.loads((stocked.export().folder / "croissant.json").read_bytes())["recordSet"]
    (data,) = (field for field in records["field"] if field["@id"].endswith("/data"))
    assert [part["source"]["transform"]["jsonPath"] for part in data["subField"]] == [r"'maker\'s name'"]


def test_without_the_extra_a_default_export_works_and_the_rest_says_what_to_install(stocked, monkeypatch):
    monkeypatch.setattr("collector.dataset.formats.find_spec", lambda _: None)
    monkeypatch.setattr("collector.dataset.language.identifier", lambda: None)
    stocked.job([entry(f"{A}/1", text=ENGLISH)])
    out = stocked.export(formats=())
    assert out.rows[0]["language"] == "unknown"
    assert not list(out.folder.glob("*.parquet"))
    assert "Languages were not identified" in out.datasheet
    assert all(lack in " ".join(out.report.notes) for lack in ("Languages were not", "Parquet was not"))
    for options in (
        {"parquet": True},
        {"formats": "parquet"},
        {"split_by": "language"},
        {"languages": ("en",)},
    ):
        with pytest.raises(MissingExtra):
            stocked.export(**options)


def test_the_allow_list_needs_every_claimed_licence(stocked):
    claims = {"open": ["CC-BY-4.0"], "mixed": ["CC-BY-4.0", "CC-BY-NC-4.0"], "silent": []}
    stocked.job(
        [entry(f"{A}/{name}", licensed(*names)) for name, names in claims.items()], licences=["CC-BY-4.0"]
    )
    out = stocked.export()
    assert list(out.split_of) == [f"{A}/open"]
    assert out.reasons == {f"{A}/mixed": "licence", f"{A}/silent": "licence"}
    assert "not cleared" not in out.datasheet
    assert YAML().load(out.datasheet.split("---\n")[1])["license"] == ["cc-by-4.0"]


def test_signals_count_for_the_exports_purpose_and_as_last_seen(stocked):
    noai = [Signal("noai", "noai", "meta robots")]
    first = stocked.job([entry(f"{A}/early", noai), entry(f"{A}/late"), entry(f"{A}/never")])
    stocked.job([entry(f"{A}/late", noai)])
    assert len(stocked.export(jobs=(first,)).rows) == 3
    training = stocked.export(jobs=(first,), policy=policy(purpose="ai-train"))
    assert training.reasons == {f"{A}/early": "noai", f"{A}/late": "noai"}
    waived = stocked.export(
        jobs=(first,), policy=policy(purpose="ai-train", waive={"noai": "We have a deal."})
    )
    assert "| noai | We have a deal. | 2 |" in waived.datasheet


def test_details_and_keys_reach_no_file_of_the_export(stocked):
    text = f"Ask jane@example.org on +44 20 7946 0958. The token is {KEY}."
    personal = entry(
        f"{A}/u?e=jane%40example.org",
        quotes={"title": "ToolHandlers, Tel. 555 0132"},
        title="ToolHandlers",
        text=text,
    )
    stocked.job([personal, entry(f"{A}/copy?e=joe@example.org", title="ToolHandlers", text=text)])
    out = stocked.export()
    (row,) = out.rows
    assert (row["url"], row["evidence"][0]["quote"]) == (f"{A}/u?e=[EMAIL]", "ToolHandlers, Tel. [PHONE]")
    assert row["data"]["text"] == "Ask [EMAIL] on [PHONE]. The token is [API_KEY]."
    assert not any(
        each in out.everything for each in (b"jane", b"joe@", b"7946 0958", KEY.encode(), b"github")
    )
    assert {each["kind"] for each in read_csv(out.folder / "masked.csv")} == {"email", "phone"}
    private = stocked.workspace.path / "private" / "found-keys.jsonl"
    assert out.report.found_keys == str(private)
    assert json.loads(private.read_text().splitlines()[0])["issuer"] == "github"
    assert KEY not in private.read_text()
    assert private.stat().st_mode & 0o077 == 0

    kept = stocked.export(keep_personal=True)
    assert kept.rows[0]["data"]["text"] == text.replace(KEY, "[API_KEY]")
    assert "Personal details were kept on request" in kept.datasheet


def test_a_number_that_is_labelled_once_is_masked_wherever_it_is_repeated(stocked):
    text = "The desk (5550132) has moved. Phone: 555 0132. It took 5550133 fares."
    quotes = {"tags": "Ask jane@example.org"}  # of the list as a whole
    schema = stocked.schema(
        {name: {"type": "string"} for name in ("title", "text")}
        | {"tags": {"type": "array", "items": {"type": "string"}}}
    )
    stocked.job([entry(f"{A}/desk/5550132", quotes=quotes, title="555-0132", text=text, tags=["x"])], schema)
    out = stocked.export()
    assert (
        out.rows[0]["data"]["text"] == "The desk ([PHONE]) has moved. Phone: [PHONE]. It took 5550133 fares."
    )
    assert (out.rows[0]["url"], out.rows[0]["data"]["title"]) == (f"{A}/desk/[PHONE]", "[PHONE]")
    assert b"jane" not in out.everything
    assert out.manifest["masked"] == {"phone": 4, "email": 1}


def test_each_filter_says_whom_it_excluded(stocked, tmp_path):
    (tmp_path / "words.csv").write_text("Word;\r\nCASINO;\r\nfree   spins;\r\n", encoding="utf-16")
    texts = {
        "https://de.example/1": GERMAN,
        f"{A}/short": "The harbourmaster's announcement disappointed everybody yesterday.",
        f"{A}/loop": "The crew trained in the bay. " * 8,
        f"{A}/ad": f"{ENGLISH} Get your Free Spins!",
        f"{A}/kept": f"{ENGLISH} Casinos are occasional.",
    }
    stocked.job([entry(url, text=text) for url, text in texts.items()])
    filters = {
        "languages": ("EN-gb",),
        "min_words": 10,
        "max_repetition": 0.3,
        "word_list": tmp_path / "words.csv",
    }
    out = stocked.export(**filters)
    assert list(out.reasons.values()) == ["language", "length", "repetition", "word-list"]
    assert list(out.split_of) == [f"{A}/kept"]
    assert out.manifest["filters"]["language"]["sites"] == {"de.example": {"excluded": 1, "of": 1}}
    assert out.manifest["filters"]["length"]["languages"] == {"en": {"excluded": 1, "of": 4}}
    assert out.report.samples["language"][0].excerpt == GERMAN
    assert b"Rettungsboot" not in out.everything


def test_duplicates_go_and_the_first_copy_stays(stocked):
    text, chinese = prose("story", 300), "".join(chr(0x4E00 + n * 7) for n in range(300))
    texts = [text, text, altered(text, 1).upper(), altered(text, 25), chinese, f"转载{chinese}"]
    stocked.job([entry(f"{A}/{n}", text=each) for n, each in enumerate(texts)])
    assert stocked.export().reasons == {f"{A}/1": "exact", f"{A}/2": "near", f"{A}/5": "near"}
    assert stocked.export(keep_near_duplicates=True).reasons == {f"{A}/1": "exact"}


def test_short_records_that_differ_in_one_value_are_not_duplicates(stocked):
    rows = [entry(f"{A}/{n}", name="Brass deck lamp", price=10 + n, currency="EUR") for n in range(30)]
    stocked.job([*rows, entry(f"{A}/minus", price=-5), entry(f"{A}/plus", price=5)], "product")
    assert len(stocked.export().rows) == 32


def test_the_datasheet_marks_what_is_unanswered_and_keeps_text_as_text(stocked):
    about = {"Legal-Basis": "Article 3 <script>|", "funding": "None"}
    stocked.job([entry(f"{A}/1", text="Line\u2028break\x85here")], name='no: "x"\n---\n', about=about)
    out = stocked.export()
    assert out.rows[0]["data"]["text"] == "Line\u2028break\x85here"
    assert r"**Legal basis:** Article 3 \<script\>\|" in out.datasheet
    assert "**Ethics approval:** *Unanswered.*" in out.datasheet
    assert "**Funding:** None" in out.datasheet
    card = YAML().load(out.datasheet.split("---\n")[1])
    assert card["pretty_name"] == 'no: "x"\n---'
    assert card["configs"][0]["data_files"] == [{"split": "train", "path": "train.jsonl"}]


def test_only_an_untouched_export_of_ours_is_replaced(stocked, tmp_path):
    stocked.job(sites(1, 3))
    folder = stocked.export(parquet=True).folder
    again = stocked.export(folder)
    assert again.report.replaced
    assert not list(folder.glob("*.parquet"))
    (folder / "README.md").write_text("Mine now")
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "manifest.json").write_text('{"export": "theirs", "files": {}}')
    for taken in (folder, tmp_path / "other", stocked.workspace.path, folder / "README.md"):
        with pytest.raises(UsageError):
            stocked.export(taken)
    assert Output(folder).datasheet == "Mine now"


def test_a_failed_export_leaves_the_earlier_one_whole(stocked, tmp_path, monkeypatch):
    stocked.job(sites(1, 3))
    earlier = stocked.export()

    def disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(exporting, "datasheet", disk_full)
    for folder in (earlier.folder, tmp_path / "new"):
        with pytest.raises(CollectorError, match="No space"):
            stocked.export(folder)
    assert Output(earlier.folder).everything == earlier.everything
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": (80, 20)}, "80/10/10"),
        ({"split": (80, -10, 30)}, "80/10/10"),
        ({"split_by": "autor"}, "no field 'autor'"),
        ({"languages": ("english",)}, "codes such as"),
        ({"max_repetition": 30}, "`max_repetition` must be at most 1"),
        ({"min_words": 9, "max_words": 3}, "`min_words` cannot be above `max_words`"),
    ],
)
def test_a_bad_request_is_refused_before_any_site_is_asked(stocked, tmp_path, options, message):
    stocked.job(sites(1, 1))
    with pytest.raises(UsageError, match=message):
        export(stocked.workspace, tmp_path / "out", ExportOptions(**options), recheck=pytest.fail)
    assert not (tmp_path / "out").exists()


def test_an_empty_word_list_is_refused(stocked, tmp_path):
    stocked.job(sites(1, 1))
    (tmp_path / "words.txt").write_text("# to do\n")
    with pytest.raises(ConfigError, match="empty"):
        stocked.export(word_list=tmp_path / "words.txt")


def test_jobs_with_different_schemas_do_not_mix(stocked):
    stocked.job(sites(1, 1))
    stocked.job([entry(f"{A}/1", name="Lamp")], "product")
    with pytest.raises(UsageError, match="different schemas"):
        stocked.export()
    assert stocked.export(jobs=()).rows[0]["data"]["name"] == "Lamp"


def test_an_unfinished_job_makes_an_incomplete_export(stocked, cli):
    stocked.log(JobResumed(job=stocked.job([entry(f"{A}/1", title="Tides")])))
    assert "is unfinished" in cli("export", "out", "--no-parquet", expect=3).stdout
    assert "is unfinished" in Output(stocked.folder / "out").datasheet


def test_many_jobs_over_the_same_pages_read_no_more_events_for_each(stocked, monkeypatch):
    decoded, decode = [], codec.decode
    monkeypatch.setattr(codec, "decode", lambda body: decoded.append(body) or decode(body))
    costs = []
    for jobs in (range(6), range(6, 24)):
        for job in jobs:
            stocked.job([entry(f"{A}/{n}", text=prose(f"{job} {n}")) for n in range(5)])
        decoded.clear()
        assert len(stocked.export(all_versions=True).rows) == 5 * jobs.stop
        costs.append(len(decoded) / jobs.stop)
    assert costs[1] < 1.2 * costs[0]


def test_a_late_opt_out_binds_every_earlier_capture_of_a_page_that_was_captured_often(stocked):
    for job in range(6):
        signals = [Signal("tdm-reservation", "1", "header")] if job == 5 else []
        stocked.job([entry(f"{A}/{n}", signals if n else (), text=prose(f"{job} {n}")) for n in range(2)])
    assert [row["url"] for row in stocked.export(all_versions=True).rows] == [f"{A}/0"] * 6
