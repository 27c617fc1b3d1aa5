"""The only test that calls Anthropic's API, capped at five cents. Set COLLECTOR_TEST_REAL_API=1."""

import os

import pytest

from tests.support.models import CLAUDE
from tests.support.policies import policy
from tests.support.web import html

pytestmark = pytest.mark.skipif(
    not os.environ.get("COLLECTOR_TEST_REAL_API"),
    reason="set COLLECTOR_TEST_REAL_API=1 and ANTHROPIC_API_KEY",
)


def test_claude_fills_a_schema_with_evidence(job):
    job.add(html(body="<p>On 3 March 2026 Brightwater Marine and Northern Rope each gave £2,500.</p>"))
    fields = {
        "day": {"type": "string", "format": "date", "description": "The day of the gifts."},
        "gift": {"type": "number", "description": "What each company gave, in pounds."},
        "companies": {"type": "array", "items": {"type": "string"}, "description": "Every company named."},
        "captain": {"type": "string", "description": "The name of the lifeboat's captain."},
    }
    summary = job.extract(job.schema(fields), model=CLAUDE, under=policy(limits={"model_dollars": 0.05}))
    assert summary.complete, summary
    assert job.record.data == {
        "day": "2026-03-03",
        "gift": 2500,
        "companies": ["Brightwater Marine", "Northern Rope"],
    }
    assert 0 < summary.model_use.dollars < 0.05
