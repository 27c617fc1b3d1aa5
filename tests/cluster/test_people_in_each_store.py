from collector.collection import Collection
from tests.support.datasets import Stocked, entry, prose


def test_pseudonyms_are_stable_and_a_person_is_withdrawn_and_erased(workspace, tmp_path):
    stocked, text = Stocked(tmp_path), {"type": "string"}
    schema = stocked.schema({"who": text | {"x-personal": True}, "text": text})
    said = {"Ada Ruiz": prose(1), "Tobiah Quennell": f"Ada Ruiz is right. {prose(2)}", "Marisol": prose(3)}
    stocked.job([entry(f"https://a.example/{len(who)}", who=who, text=said[who]) for who in said], schema)
    before = {row["data"]["who"] for row in stocked.export().rows}
    with Collection(tmp_path / "collection") as collection:
        done = collection.withdraw(person="ruiz, ada")
        assert (done.records_dropped, done.records_masked, len(done.exports)) == (1, 1, 1)
        after = stocked.export()
        assert {row["data"]["who"] for row in after.rows} < before and b"Ruiz" not in after.everything
        assert collection.withdraw(person="Ada Ruiz", erase=True).held.records == 2
        left = list(collection.records())
        assert [record.data["who"] for record in left] == ["Tobiah Quennell", "Marisol"]
        assert "Ruiz" not in repr(left)
    stocked.workspace.close()
