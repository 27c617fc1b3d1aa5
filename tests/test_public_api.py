import re
from pathlib import Path

from collector import Collection

DOCS = Path(__file__).parents[1] / "docs"
# A name here is a promise to users. The reference is generated, so it would take in a new one unnoticed.
PROMISED = {
    *("run", "resume", "refresh", "agent", "survey", "check", "dry_run", "alarms", "accept"),
    *("replay", "estimate", "learn", "records", "changes", "extraction", "trace", "trace_in_bundle"),
    *("jobs", "job", "standing", "log", "model_log", "compare", "audit", "checkpoint", "keys"),
    *("export", "review_sample", "review_score", "judge", "classify", "diagnose", "download"),
    *("withdraw", "preview_withdrawal", "tokens", "issue_token", "revoke_token", "create", "close"),
}


def test_a_collection_has_exactly_the_members_that_the_manual_names():
    guide, reference = ((DOCS / page).read_text("utf-8") for page in ("python.md", "reference/python.md"))
    described = set(re.findall(r"^\| `(\w+)\(.*` \| (?!None )\w", reference, re.MULTILINE))
    in_prose = {name for name in ("path", "on_progress", "caller", "workspace") if f"`{name}`" in guide}
    assert described == PROMISED
    assert {name for name in dir(Collection()) if not name.startswith("_")} == described | in_prose
