"""Schemathesis against the real server. `COLLECTOR_TEST_EXAMPLES=200` makes it search for longer."""

import os

import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from collector.web import api, operations
from tests.support.service import TOKEN

EXAMPLES = int(os.environ.get("COLLECTOR_TEST_EXAMPLES", 3))


def test_the_api_keeps_to_its_description(writer, made, monkeypatch):
    writer.service.runner.max_jobs = 0  # so that no invented seed is ever asked for
    monkeypatch.setattr(operations, "MOST_RUNNING", 0)  # each takes a process, and other tests run them

    # A string can fit the description and still be no URL, no host or no name on offer.
    accepted = {"expected-statuses": ["2xx", "404", "409", "422", "429"]}
    config = schemathesis.Config.from_dict(
        {"base-url": writer.url, "checks": {"positive_data_acceptance": accepted}}
    )
    schema = schemathesis.openapi.from_dict(writer.read("/openapi.json"), config=config)
    schema.validate()
    real = {"job": made.pair, "record": made.records["story"].id, "kind": "csv", "file": "report.html"}
    real |= {"survey": "none", "name": "nobody"}
    headers, statuses = {"Authorization": f"Bearer {TOKEN}"}, {}

    def check(case):
        statuses.setdefault(case.operation.label, set()).add(
            case.call_and_validate(headers=headers).status_code
        )

    for operation in (result.ok() for result in schema.get_all_operations()):
        names = {name: value for name, value in real.items() if f"{{{name}}}" in operation.path}
        check(operation.Case(path_parameters=names))
        cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)
        quick = settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
        quick(given(cases)(check))()
    assert len(statuses) == sum(route.include_in_schema for route in api.router.routes)
    never = {label for label, seen in statuses.items() if label.startswith("GET") and 200 not in seen}
    assert {label.rpartition("/")[2] for label in never} == {
        "{survey}",
        "{file}",
        "export.zip",
        "thumbnail",
        "learned.yaml",
    }
