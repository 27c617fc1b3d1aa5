from concurrent.futures import ThreadPoolExecutor

import pytest

from collector.dataset.review.verdicts import Verdicts, judge, verdicts_of
from collector.dataset.review.votes import Correction, Place
from collector.dataset.withdraw import withdraw
from collector.errors import DamagedEvidence, NotFound, UsageError
from collector.labels.review.sample import sample
from collector.labels.review.score import score
from collector.options.labels import SampleOptions, ScoreOptions
from collector.options.selection import RecordQuery
from collector.page.blocks import Block, Page
from collector.workspace.search import read_matches
from tests.support.datasets import entry
from tests.support.sheets import label_as_correct

PAGE = Page("https://a.example/0", (Block(0, "🕯 Brass"), Block(1, "lamp, now 24,50 €")))


@pytest.fixture
def record(stocked):
    job = stocked.job([entry(PAGE.url, name="Lamp", price=10)], "product")
    (found,) = read_matches(stocked.workspace, job, RecordQuery(), None)
    return found


@pytest.fixture
def say(stocked, record):
    def given(by, field, verdict, **more):
        judged = judge(stocked.workspace, record.id, field, verdict, by=by, page=lambda _: PAGE, **more)
        return next((each for each in judged if each.field == field), None)

    return given


def confirmed(stocked, record):
    with stocked.workspace.read() as ledger:
        return [values for _, values in Verdicts(stocked.workspace, ledger).confirmed_in(record.job)]


def test_a_selection_is_a_correction_with_its_place(stocked, record, say):
    place = Place(1, 10, 17)
    assert say("one", "price", "wrong", place=place).correction == Correction(24.5, place, "24,50 €")
    assert say("one", "name", "", place=Place(0, 2, 4, 1)).correction.quote == "Brass\nlamp"
    assert stocked.export().rows[0]["data"]["price"] == 24.5
    assert [each.field for each in verdicts_of(stocked.workspace, record.id)] == ["name", "price"]


def test_only_what_people_settled_is_confirmed(stocked, record, say):
    say("one", "name", "wrong")
    say("one", "price", "wrong", correction="5")
    assert confirmed(stocked, record) == [{"price": 5}]
    say("one", "name", "right")
    assert say("two", "price", "correct").outcome == "disputed"
    assert confirmed(stocked, record) == [{"name": "Lamp"}]
    assert stocked.export().rows[0]["data"]["price"] == 10
    assert say("two", "price", None).correction.value == 5
    assert say("one", "price", None) is None
    assert stocked.export().rows[0]["data"]["price"] == 10


def test_a_sheets_verdicts_count_with_the_rest_and_a_models_confirm_nothing(stocked, record, say):
    sheet = stocked.folder / "sheet.csv"
    sample(stocked.workspace, sheet, SampleOptions(fields=("name", "price")))
    label_as_correct(sheet)
    score(stocked.workspace, [sheet], ScoreOptions(labelled_by="model"))
    assert confirmed(stocked, record) == []
    say("one", "price", "wrong")
    score(stocked.workspace, [sheet], ScoreOptions(labelled_by="people"))
    assert confirmed(stocked, record) == [{"name": "Lamp"}]
    assert [vote.by for vote in verdicts_of(stocked.workspace, record.id)[1].votes] == ["one", "sheet.csv"]


def test_people_who_judge_at_once_are_all_counted(stocked, record, say):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda name: say(name, "price", "correct"), "abcd"))
    assert sorted(vote.by for vote in verdicts_of(stocked.workspace, record.id)[0].votes) == list("abcd")


@pytest.mark.parametrize(
    ("given", "more", "message"),
    [
        (("one", "price", "wrong"), {"correction": "-5"}, "breaks the schema"),
        (("one", "price", "correct"), {"correction": "5"}, "is wrong, not correct"),
        (("one", "price", ""), {}, "no verdict"),
        (("one", "cost", "wrong"), {}, "no field 'cost'"),
        ((" ", "price", "wrong"), {}, "name the person"),
        (("one", "name", "wrong"), {"place": Place(1, 0, 99)}, "no text at that place"),
        (("one", "name", "wrong"), {"place": Place(-1, 0, 2)}, "no text at that place"),
        (("one", "name", "wrong"), {"place": Place(1, 3, 1)}, "no text at that place"),
    ],
)
def test_a_bad_verdict_is_not_kept(stocked, record, say, given, more, message):
    with pytest.raises(UsageError, match=message):
        say(*given, **more)
    assert verdicts_of(stocked.workspace, record.id) == []


def test_verdicts_are_private_checked_and_erased(stocked, record, say):
    say("labeller-one", "name", "wrong", correction="Lantern")
    private = stocked.workspace.path / "private" / "reviews.jsonl"
    assert all(b"labeller-one" not in file.read_bytes() for file in stocked.workspace.path.glob("ledger*"))
    private.write_text(private.read_text().replace("labeller-one", "labeller-two"))
    with pytest.raises(DamagedEvidence, match="lacks a line"):
        verdicts_of(stocked.workspace, record.id)
    assert say("one", "name", "correct").outcome == "correct"
    withdraw(stocked.workspace, "a.example", "Asked to.", erase=True)
    assert private.read_text() == ""
    with pytest.raises(NotFound):
        say("one", "name", "correct")
