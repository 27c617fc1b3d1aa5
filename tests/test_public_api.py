import re
from pathlib import Path

from collector import Collection

DOCS = Path(__file__).parents[1] / "docs"


def test_a_collection_has_exactly_the_members_that_the_manual_names():
    guide, reference = ((DOCS / page).read_text("utf-8") for page in ("python.md", "reference/python.md"))
    described = set(re.findall(r"^\| `(\w+)\(.*` \| (?!None )\w", reference, re.MULTILINE))
    in_prose = {name for name in ("path", "on_progress", "caller", "workspace") if f"`{name}`" in guide}
    assert {name for name in dir(Collection()) if not name.startswith("_")} == described | in_prose
