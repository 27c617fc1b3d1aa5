"""What a model is shown for a schema, and when it is asked a second time."""

import json

import pytest

from collector.cli.report import print_extraction
from tests.support.captures import ORIGIN
from tests.support.models import CLAUDE, said
from tests.support.web import html

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
NAMES = {"type": "array", "items": TEXT}
ADDRESS = TEXT | {"format": "uri"}
PROSE = [
    f"In week {n} the crew of the lifeboat trained in the bay, and the coxswain said that it had gone well."
    for n in range(12)
]
SUMMARY = "A year of training for the lifeboat's crew."
LINKED = {"@type": "NewsArticle", "description": SUMMARY, "url": f"{ORIGIN}/a"}
LINKED |= dict.fromkeys(("datePublished", "dateModified"), "2026-03-03")
MENU = "".join(f'<li><a href="/section/{n}">Section {n}</a></li>' for n in range(30))
STORY = (
    f'<html><head><meta name="description" content="{SUMMARY}"><meta name="robots" content="all">'
    f'<meta property="og:description" content="{SUMMARY}"><meta name="twitter:title" content="{PROSE[0]}">'
    f'<script type="application/ld+json">{json.dumps(LINKED)}</script></head>'
    f"<body><nav><ul>{MENU}</ul></nav><article><h1>Lifeboat news</h1>"
    f"{''.join(f'<p>{line}</p>' for line in PROSE)}</article><footer>Printed by Quayside Press</footer>"
)
SHOP = html(
    body="<ul>"
    + "".join(
        f'<li><img src="/img/{name}.jpg" alt="{name}"><b>{name}</b> '
        f'<s>£9</s> £4 <a href="/p/{name}">More</a></li>'
        for name in ("rope", "buoy")
    )
    + '</ul><p hidden><a href="/unseen">Unseen</a></p><p>The manual is at https://boats.example/manual/2.</p>'
)


def test_metadata_is_said_once_and_menus_are_left_out(job, model):
    job.add(STORY)
    job.extract(model=CLAUDE, completeness=False)
    page = model.calls[0].page
    assert (page.count(SUMMARY), page.count(PROSE[0])) == (1, 1)
    assert "datePublished: 2026-03-03" in page and "dateModified: 2026-03-03" in page
    assert not any(noise in page for noise in ("robots", "https:", "Section 3\n"))
    assert "Section 29" in page and "Quayside Press" in page


@pytest.mark.parametrize("fields", [{"topics": NAMES}, {"first": TEXT | {"description": "In the menu."}}])
def test_menus_stay_for_a_field_that_could_want_them(job, model, fields):
    job.add(STORY)
    job.extract(job.schema(fields), model=CLAUDE, completeness=False)
    assert "Section 3\n" in model.calls[0].page


def test_the_instructions_explain_every_mark_and_allow_conversion(job, model):
    job.add(SHOP)
    job.extract(job.schema({"url": ADDRESS, "text": TEXT | {"x-blocks": True}}), model=CLAUDE)
    call = model.calls[0]
    labels = [line[1:].partition("]")[0] for line in call.page.split("\n") if line.startswith("[")]
    marks = {word for label in labels for word in label.split() if not word.isdecimal()} - {"heading"}
    instructions = call.body["system"][0]["text"]
    assert marks == {"meta", "main", "struck", "link"}
    assert all(f'"{mark}"' in instructions for mark in marks) and "Convert the value" in instructions


@pytest.mark.parametrize(
    ("fields", "links", "images"),
    [
        ({"name": TEXT, "address": TEXT | {"description": "The shop's postal address."}}, False, False),
        ({"more": ADDRESS}, True, False),
        ({"detailsUrl": TEXT}, True, False),
        ({"more": TEXT | {"description": "The address of the product's page."}}, True, False),
        ({"photo": TEXT}, False, True),
    ],
)
def test_addresses_are_shown_when_a_field_asks_for_one(job, model, fields, links, images):
    job.add(SHOP)
    job.extract(job.schema(fields), model=CLAUDE, completeness=False)
    page = model.calls[0].page
    assert (f"More: {ORIGIN}/p/rope" in page, f"rope: {ORIGIN}/img/rope.jpg" in page) == (links, images)
    assert "unseen" not in page


def test_an_address_must_be_the_page_s_own(job, model):
    job.add(SHOP)
    manual = "https://boats.example/manual/2"
    given = [f"{ORIGIN}/p/rope", "/p/buoy", manual, manual[:-2], f"{ORIGIN}/p/oar", f"{ORIGIN}/unseen"]
    model.script = {"links": [said(address, manual if "boats" in address else "More") for address in given]}
    job.extract(job.schema({"links": {"type": "array", "items": ADDRESS}}), model=CLAUDE, completeness=False)
    assert job.record.data == {"links": [f"{ORIGIN}/p/rope", f"{ORIGIN}/p/buoy", manual]}
    assert [(r.value, r.reason) for r in job.record.rejected] == [
        (a, "address-not-on-page") for a in given[3:]
    ]


def test_a_record_among_many_is_quoted_once_and_its_values_are_still_checked(job, model):
    job.add(SHOP)
    rows = [
        {"record_quotes": ["rope £9 £4"], "name": "rope", "price": 4, "url": f"{ORIGIN}/p/rope"},
        {"record_quotes": ["£9 £4", "buoy"], "name": "buoy", "price": 5, "image": f"{ORIGIN}/img/buoy.jpg"},
        {"name": "oar"},
    ]
    model.script = {"records": rows}
    fields = {"name": TEXT, "price": NUMBER, "url": ADDRESS, "image": ADDRESS}
    job.extract(job.schema(fields, x_records="many"), model=CLAUDE, completeness=False)
    rope, buoy, oar = job.records
    assert rope.data == {"name": "rope", "price": 4, "url": f"{ORIGIN}/p/rope"}
    assert buoy.data == {"name": "buoy", "image": f"{ORIGIN}/img/buoy.jpg"}
    assert rope.evidence["url"].blocks == rope.evidence["price"].blocks != buoy.evidence["name"].blocks
    assert [r.reason for r in buoy.rejected + oar.rejected] == ["value-not-in-quote", "no-quote"]
    assert '"quote"' not in json.dumps(model.calls[0].schema)


@pytest.mark.parametrize(
    ("answer", "passes"),
    [
        ({}, 1),
        ({"printer": []}, 2),
        ({"boat": {}}, 2),
        ({"printer": said("Quayside Press", "Typeset by Quayside Press")}, 2),
        ({"text": {"first": 31, "last": 40}}, 2),
    ],
)
def test_the_completeness_pass_is_skipped_where_it_can_add_nothing(job, model, answer, passes):
    job.add(STORY)
    whole = {"printer": said("Quayside Press"), "boat": {"place": said("bay", "in the bay")}}
    model.script = whole | {"text": {"first": 31, "last": 42}} | answer
    fields = {"printer": TEXT, "boat": {"type": "object", "properties": {"place": TEXT}}}
    job.extract(job.schema(fields | {"text": TEXT | {"x-blocks": True}}), model=CLAUDE)
    assert len(model.calls) == passes
    if "text" in answer:
        assert PROSE[11] in model.calls[1].page and PROSE[5] not in model.calls[1].page


def test_the_completeness_pass_is_told_what_was_rejected_and_can_mend_it(job, model):
    job.add(STORY)
    model.script = lambda call: {"printer": said("Quayside Press", None if call.is_check else "Printed by")}
    job.extract(job.schema({"printer": TEXT}), model=CLAUDE)
    assert '- printer "Quayside Press", quoting "Printed by": the quote does not state' in model.calls[1].user
    assert (job.record.status, job.record.data) == ("complete", {"printer": "Quayside Press"})


def test_the_completeness_pass_sees_only_the_rows_that_gave_no_whole_record(job, model):
    cells = [("Boat", "Crew"), ("Tern", 14), ("Skua", 15), ("Gull", 16)]
    job.add(html(body=f"<table>{''.join(f'<tr><td>{a}</td><td>{b}</td></tr>' for a, b in cells)}</table>"))
    tern, skua, gull = ({"record_quotes": f"{a} | {b}", "boat": a, "crew": b} for a, b in cells[1:])
    model.script = lambda call: {"records": [skua, gull] if call.is_check else [tern, skua | {"crew": []}]}
    job.extract(job.schema({"boat": TEXT, "crew": NUMBER}, x_records="many"), model=CLAUDE)
    assert [tuple(record.data.values()) for record in job.records] == cells[1:]
    assert "Tern" not in model.calls[1].user and "Boat | Crew" in model.calls[1].page


def test_a_run_says_what_to_set_for_a_field_that_is_always_rejected(job, model, capsys, tmp_path):
    job.add(*(html(body=f"<p>Bulletin number {n}.</p>") for n in range(4)))
    model.script = lambda call: {
        "title": said("Harbour news" if "number 0" in call.page else "Lifeboat news"),
        "summary": said("News of a boat.", "Lifeboat news"),
    }
    summary = job.extract(job.schema({"title": TEXT, "summary": TEXT}), model=CLAUDE, completeness=False)
    assert [(each.field, each.rejected, each.offered) for each in summary.rejected_fields] == [
        ("summary", 4, 4)
    ]
    print_extraction(summary, tmp_path)
    assert "x-derived: true" in capsys.readouterr().out
    derived = job.schema({"title": TEXT, "summary": TEXT | {"x-derived": True}})
    assert job.extract(derived, model=CLAUDE, completeness=False).rejected_fields == ()
