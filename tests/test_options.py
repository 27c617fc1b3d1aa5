"""An option is declared once, and every interface takes it from there."""

import re
from typing import get_args

import pytest
import typer
from starlette.datastructures import FormData
from typer.testing import CliRunner

from collector.cli.options import DEFAULT_WORKSPACE, WorkspaceOption, with_options
from collector.dataset.formats import FORMATS
from collector.errors import UsageError
from collector.extract.settings import ExtractionSettings
from collector.options.base import File, Texts, option
from collector.options.collect import RunOptions
from collector.options.extract import ExtractionOptions
from collector.options.release import FormatName
from collector.web import inputs
from collector.web.inputs import options_in, validated
from collector.web.offer import Offer
from collector.web.rendering import TEMPLATES
from tests.support.service import serving


class Extended(RunOptions):
    width: int = option(3, "How wide.", "N", ge=1, le=9)
    tags: Texts = option((), "What to tag it with.", "TAG")
    polish: bool = option(True, "Polish it.")
    notes: File | None = option(None, "Where the notes are.", "FILE")
    hook: str | None = option(None, "Your own code.", "MODULE:FUNCTION", local=True)


def test_one_declaration_gives_a_flag():
    app, seen = typer.Typer(rich_markup_mode=None), []

    @app.command()
    @with_options(Extended)
    def run(workspace: WorkspaceOption = DEFAULT_WORKSPACE, **options):
        seen.append(Extended(**options))

    words = ["--width", "7", "--tags", "a,b", "--tags", "c", "--no-polish", "--hook", "mine:read"]
    assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    assert seen == [Extended(width=7, tags=["a,b", "c"], polish=False, hook="mine:read")]
    assert "How wide.  [default: 3; 1<=x<=9]" in CliRunner().invoke(app, ["--help"]).stdout


def test_one_declaration_gives_a_key_and_a_forms_field_unless_it_is_local():
    @inputs.with_options(Extended)
    class Body(inputs.Input):
        pass

    assert Body(width=7, tags=["a"]).options == {"width": 7, "tags": ["a"]}
    for refused in ({"width": 10}, {"notes": "notes.txt"}, {"hook": "mine:read"}):
        with pytest.raises(UsageError, match=next(iter(refused))):
            validated(Body, refused)

    parts = TEMPLATES.get_template("parts.html").module
    shown = {name: parts.option(each, {"tags": ["<a>"]}) for name, each in Body.offered.items()}
    assert all(f'name="{name}"' in field for name, field in shown.items())
    assert 'max="9"' in shown["width"] and "&lt;a&gt;" in shown["tags"] and "checked" in shown["polish"]
    sent = FormData({"width": "7", "tags": "a\r\n\r\n b", "extract": "on", "learn": "no", "runs": ""})
    expected = {"width": 7, "tags": ["a", "b"], "polish": False, "learn": False}
    assert validated(Body, options_in(sent, Body)).options == expected


def test_the_api_takes_nothing_that_names_a_file_or_unmasks():
    bodies = (inputs.NewJob, inputs.Replay, inputs.NewRefresh, inputs.NewExport, inputs.NewAudit)
    offered = {name: each for body in bodies for name, each in body.offered.items()}
    assert not offered.keys() & {"policy", "schema", "model", "model_url", "keep_personal", "all_versions"}
    assert [name for name, each in offered.items() if re.match("FILE|DIR|MODULE", each.metavar or "")] == []


def test_an_error_names_the_option_as_each_interface_spells_it(cli, collection):
    assert "--only-new cannot go with --full" in cli("refresh", "--only-new", "--full", expect=2).stderr
    assert "--runs needs --model" in cli("run", "http://a.localhost/", "--runs", "3", expect=2).stderr
    refused = cli("export", "out", "--format", "parquet", "--no-parquet", expect=2)
    assert "--no-parquet contradicts --format parquet" in refused.stderr
    with pytest.raises(UsageError, match="`only_new` cannot go with `full`"):
        collection.refresh(only_new=True, full=True)
    with pytest.raises(UsageError, match="there is no option called detph"):
        collection.run("http://a.localhost/", detph=None)


@pytest.mark.parametrize("price", [(float("nan"), 1), (-1, 1), "1", "one,two", 3])
def test_a_price_is_two_amounts(price):
    assert ExtractionOptions(price="$0.15, 0.60").price == (0.15, 0.6)
    with pytest.raises(UsageError, match="`price`"):
        ExtractionOptions(price=price)


def test_a_limit_is_the_same_in_every_interface(cli, collection):
    url = "http://a.localhost/"
    assert "25" in cli("run", url, "--runs", "26", expect=2).stderr
    with pytest.raises(UsageError, match="`runs` must be at most 25"):
        collection.run(url, runs=26)
    with serving(collection, Offer.load((), (), (), {})) as api:
        assert re.match("runs: .* 25$", api.order("/jobs", 422, seeds=[url], runs=26)["error"])


def test_the_declarations_agree_with_the_code_that_uses_them():
    assert set(get_args(FormatName)) == FORMATS.keys()
    assert ExtractionOptions.declared().keys() == set(ExtractionSettings.__struct_fields__)
