import re
from pathlib import Path

from collector import Collection

MANUAL = (Path(__file__).parents[1] / "docs" / "python.md").read_text(encoding="utf-8")


def test_a_collection_has_exactly_the_members_that_the_manual_names():
    first_cells = re.findall(r"^\| (`\w+\(.*?) \|", MANUAL, re.MULTILINE)
    methods = {name for cell in first_cells for name in re.findall(r"`(\w+)\(", cell)}
    in_prose = {name for name in ("path", "on_progress", "caller", "workspace") if f"`{name}`" in MANUAL}
    public = {name for name in dir(Collection()) if not name.startswith("_")}
    assert "`close()`" in MANUAL
    assert public == methods | in_prose | {"close"}
