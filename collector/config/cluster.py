"""The environment variables that put a cluster in the place of ./collection."""

from __future__ import annotations

import importlib.util
import os
from dataclasses import dataclass, field

from collector.errors import MissingExtra, UsageError

DATABASE, ARCHIVE, TEMPORAL = "COLLECTOR_DATABASE_URL", "COLLECTOR_ARCHIVE_URL", "TEMPORAL_ADDRESS"
# Without keys, the S3 client would look for some at a cloud's metadata address.
NEEDED = (DATABASE, ARCHIVE, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", TEMPORAL)


@dataclass(frozen=True)
class Cluster:
    """Where a cluster keeps its database and its archive."""

    database_url: str = field(repr=False)
    archive_url: str


def cluster_settings() -> Cluster | None:
    """Return the cluster that the environment names, or None on one machine.

    No message quotes a value, since it may hold a password.
    """
    database, archive = os.environ.get(DATABASE, "").strip(), os.environ.get(ARCHIVE, "").strip()
    if not (database or archive):
        return None
    if missing := [name for name in NEEDED if not os.environ.get(name, "").strip()]:
        raise UsageError(
            f"{DATABASE if database else ARCHIVE} is set, so a cluster needs {', '.join(missing)} too"
        )
    if not database.startswith(("postgresql://", "postgres://")) or database.count("@") > 1:
        raise UsageError(
            f"{DATABASE} must look like postgresql://USER:PASSWORD@HOST/DATABASE, "
            "with %40 for an @ in the password"
        )
    if not archive.startswith("s3://") or "@" in archive or not archive[len("s3://") :].strip("/"):
        raise UsageError(f"{ARCHIVE} must look like s3://BUCKET or s3://BUCKET/PREFIX")
    if not all(map(importlib.util.find_spec, ("obstore", "psycopg", "temporalio"))):
        raise MissingExtra("cluster", "a cluster")
    return Cluster(database, archive.rstrip("/"))
