"""Running an audit in a test, and changing a ledger behind the collector's back."""

import asyncio
import gzip
import hashlib
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

from collector.audit.run import audit_files, audit_workspace
from collector.options.audit import AuditOptions
from collector.workspace.core import Workspace

PAYWALL = '<script type="application/ld+json">{"@type": "NewsArticle", "isAccessibleForFree": false}</script>'


def audit(subject, **options):
    """`subject` is a workspace, its folder, or an archive's file."""
    path = subject.path if isinstance(subject, Workspace) else Path(subject)
    if path.is_file():
        return asyncio.run(audit_files([str(path)], AuditOptions(**options), lambda _: None))
    return asyncio.run(audit_workspace(path, AuditOptions(**options), lambda _: None))


def failing(report):
    """The names of the checks that found something."""
    return {finding.check for finding in report.findings}


def only(report, check):
    """The one finding, which must be this check's."""
    assert [finding.check for finding in report.findings] == [check], list(map(str, report.findings))
    return report.findings[0]


def members(file):
    with zipfile.ZipFile(file) as package:
        return {name: package.read(name) for name in package.namelist()}


def everything_in(file):
    return b"".join(
        gzip.decompress(data) if name.endswith(".gz") else data for name, data in members(file).items()
    )


def repack(file, name, change):
    """Change one member, and mend the manifest as a forger would."""
    contents = members(file)
    changed = change(contents[name])
    for listing in ("datapackage.json", "datapackage-digest.json"):
        hashes = [hashlib.sha256(data).hexdigest().encode() for data in (contents[name], changed)]
        contents[name], name, changed = changed, listing, contents[listing].replace(*hashes)
    contents[name] = changed
    with zipfile.ZipFile(file, "w") as package:
        for each, data in contents.items():
            package.writestr(each, data)


def tamper(folder, script):
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as database:
        database.executescript(script)
