"""Times and long numbers say what the page says, whichever way they were found."""

import json

import pytest

from collector.dataset.columns import Column
from collector.dataset.review.values import typed
from tests.support.models import CLAUDE, said
from tests.support.web import html, reply

MOMENT = {"type": "string", "format": "date-time"}
WRITTEN = {
    "Sat, 01 Mar 2025 22:00:00 +0000": "2025-03-01T22:00:00+00:00",
    "Sat, 01 Mar 2025 22:00:00 GMT": "2025-03-01T22:00:00+00:00",
    "March 19, 2025, 11:39 p.m.": "2025-03-19T23:39:00",
    "March 19, 2025, noon": "2025-03-19T12:00:00",
    "March 19, 2025 at 12:05 AM EDT": "2025-03-19T00:05:00-04:00",
    "March 19, 2025, 7:30 pm CST": "2025-03-19T19:30:00",
    "11:39 PM · Mar 19, 2025": "2025-03-19T23:39:00",
    "19 March 2025, 10:00-12:00": "2025-03-19T10:00:00",
    "19 March 2025, 7-9 pm": "2025-03-19T19:00:00",
    "19 March 2025, 11:00–1:00 pm GMT+2": "2025-03-19T11:00:00+02:00",
    "Wed Mar 19 10:00:00 -0500 2025": "2025-03-19T10:00:00-05:00",
    "19.03.2025 um 14:30 Uhr": "2025-03-19T14:30:00",
    "19.03.25": "2025-03-19",
    "2025年3月19日 下午3:05": "2025-03-19T15:05:00",
    "2025-03-19 14:30:07": "2025-03-19T14:30:07",
    "2025-03-19T14:30:07.250Z": "2025-03-19T14:30:07.250Z",
    "2025-03-19T14:30:07+0530": "2025-03-19T14:30:07+05:30",
    "19 March 2025": "2025-03-19",
    "19 March 2025, and the next boat leaves at 10:15": "2025-03-19",
    "some time ago": None,
}


def as_json(text):
    return reply(200, text, {"Content-Type": "application/json"})


@pytest.mark.parametrize("way", ["x-css", "x-json"])
def test_a_date_time_is_iso_text_with_an_offset_only_if_stated(job, way):
    for text in WRITTEN:
        job.add(html(body=f"<p class=on>{text}</p>") if way == "x-css" else as_json(json.dumps({"on": text})))
    job.extract(job.schema({"on": MOMENT | {way: ".on" if way == "x-css" else "$.on"}}))
    assert dict(zip(WRITTEN, (record.data.get("on") for record in job.records), strict=True)) == WRITTEN
    assert job.records[-1].status == "rejected"


def test_the_embedded_reader_keeps_the_time_of_publication(job):
    job.add(html(head='<meta property="article:published_time" content="2025-03-19 14:30:00 +0100">'))
    job.extract(job.schema({"date": MOMENT}))
    assert job.record.data == {"date": "2025-03-19T14:30:00+01:00"}


@pytest.mark.parametrize(
    ("form", "quote", "answer", "kept"),
    [
        ("date-time", "March 19, 2025, 7:30 pm", "2025-03-19T19:30:00+00:00", "2025-03-19T19:30:00"),
        (None, "March 19, 2025, 7:30 pm", "2025-03-19T19:30:00Z", "2025-03-19T19:30:00"),
        ("date-time", "March 19, 2025, 7:30 pm CDT", "2025-03-19T19:30:00Z", "2025-03-19T19:30:00-05:00"),
        ("date-time", "March 19, 2025", "2025-03-19T00:00:00Z", "2025-03-19"),
        ("date-time", "2025-03-19T19:30:00+01:00", "2025-03-19T18:30:00Z", "2025-03-19T19:30:00+01:00"),
        ("time", "7:30 pm", "19:30:00+00:00", "19:30:00"),
    ],
)
def test_a_model_cannot_add_a_zone(job, model, form, quote, answer, kept):
    job.add(html(body=f"<p>The concert starts {quote} in Chicago.</p>"))
    model.script = {"starts": said(answer, quote)}
    job.extract(job.schema({"starts": {"type": "string"} | ({"format": form} if form else {})}), model=CLAUDE)
    assert (job.record.data, job.record.status) == ({"starts": kept}, "complete")


@pytest.mark.parametrize(
    ("kind", "written", "value"),
    [
        ("number", "1e400", None),
        ("number", "1e-400", None),
        ("number", '"1e400"', None),
        ("integer", "1e400", None),
        ("number", "0.0", 0),
        ("integer", "1234567890123456789", 1234567890123456789),
        ("integer", "1234567890123456789.0", 1234567890123456789),
        ("integer", '"1234567890123456789"', 1234567890123456789),
        ("integer", '"123456789012345678901234567891"', None),
    ],
)
def test_a_number_is_kept_exactly_or_rejected(job, kind, written, value):
    job.add(as_json(f'{{"n": {written}}}'))
    job.extract(job.schema({"n": {"type": kind, "x-json": "$.n"}}))
    assert (job.record.data.get("n"), bool(job.record.rejected)) == (value, value is None)


def test_a_correction_is_read_in_the_same_way():
    moment = Column("on", format="date-time")
    assert typed("March 19, 2025, 11:39 p.m.", moment) == "2025-03-19T23:39:00"
    assert typed("2025-03-19 23:39 +01:00", moment) == "2025-03-19T23:39:00+01:00"
    assert typed("1234567890123456789", Column("n", "number")) == 1234567890123456789
    numbers = Column("n", "array", parts=(Column("n", "number"),))
    for text, column in [("03/04/2025 10:00", moment), ("[1e400]", numbers), ('["\\ud83d"]', numbers)]:
        with pytest.raises(ValueError, match="write"):
            typed(text, column)
