"""The service's queries give the same on both databases."""

import hashlib

from collector.collection import Collection
from collector.queries import Queries
from collector.results import RecordQuery
from tests.support import shop
from tests.support.policies import policy


def test_records_the_log_and_counts_are_searched(workspace, web, tmp_path):
    site = shop.shop(web)
    with Collection(workspace.path) as collection:
        # Without a cluster's workers, this process collects into its database and bucket.
        collection.create().workspace.cluster_id = None
        job = collection.run(site.url(), policy=policy(), depth=1, schema=shop.schema_file(tmp_path)).job
        found = Queries(collection).find_records(job, RecordQuery(search="KELPSTONE", sort="-price"), limit=2)
        assert ([each.data["name"] for each in found.items], found.total) == (["Galley stove", "Écope"], 4)
        assert (
            "".join(Queries(collection).download_records(job, "csv", by="Board").lines).count("[EMAIL]") == 7
        )
        assert {row.url for row in collection.log(text="DISALLOW")} == {
            site.url(f"/private/{n}") for n in "ab"
        }
        assert [row.status for row in collection.log(host=site.url("/gone"), outcome="failed")] == [404]
        stands = collection.standing(job)
        for of, tallies in (("urls", stands.urls), ("pages", stands.pages)):
            opened = [
                Queries(collection).urls(job, of, outcome=t.outcome, reason=t.reason or "none")
                for t in tallies
            ]
            assert [len(each.items) for each in opened] == [each.count for each in tallies]
        assert [each.url for each in Queries(collection).overview(job).seeds.items] == [site.url()]
        secret = collection.issue_token("Reviewer A")
        assert [each.sha256 for each in collection.tokens()] == [hashlib.sha256(secret.encode()).hexdigest()]
