"""Auditing a workspace, a bundle, or other tools' archives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec

from collector.audit.access_log import AccessLog
from collector.audit.bundle import is_bundle, open_bundle
from collector.audit.bundling import Bundler
from collector.audit.checks import CONFORMANCE, INTEGRITY
from collector.audit.checks.answers import Answers
from collector.audit.checks.base import Check
from collector.audit.checks.budgets import Budgets
from collector.audit.checks.headers import DeclaredHeaders
from collector.audit.checks.ledger import Checkpoints, EventOrder
from collector.audit.checks.server_log import ServerLog
from collector.audit.checks.tables import Tables
from collector.audit.findings import AuditedSite, Finding, Findings
from collector.audit.history import History, Step
from collector.audit.outside import audit_archives
from collector.audit.report import AuditReport, CheckResult
from collector.audit.scan import LedgerPass
from collector.audit.sources import EvidenceSource, snapshot
from collector.audit.traffic import TrafficSummary
from collector.config.text_file import read_text
from collector.errors import ConfigError, OptionError, StorageError, UsageError
from collector.ledger.checkpoint import MOST_BYTES, Checkpoint, PublicKey
from collector.options.audit import AuditOptions
from collector.output import write_page
from collector.values import OnProgress
from collector.workspace import scans
from collector.workspace.core import LEDGER, Workspace
from collector.workspace.importing import archives_named
from collector.workspace.people import WithdrawnPeople, withdrawn_people
from collector.workspace.workers import Workers

T = TypeVar("T")

_NOBODY = WithdrawnPeople()
_FOR_ONE_SITE = ", as far as this site's events show"


async def audit_workspace(
    path: Path, options: AuditOptions, on_progress: OnProgress, withheld: Sequence[str] = ()
) -> AuditReport:
    """Audit a workspace. The pages at the `withheld` URLs stay out of a bundle.

    It opens the workspace itself, because a ledger that cannot be opened is a finding too.
    """
    people = _NOBODY
    try:
        with closing(Workspace(path)) as workspace, snapshot(workspace, _named_site(options)) as source:
            with workspace.read() as ledger:
                people = withdrawn_people(workspace, ledger)
            report = await _audit(source, workspace.workers, options, on_progress, people, withheld)
    except StorageError as error:
        if not scans.is_damage(error):
            raise
        text = str(error).replace(str(path), path.name)
        finding = Finding(text, check=EventOrder.name, file=LEDGER, kind="damage")
        result = CheckResult(1, EventOrder.name, EventOrder.title, (finding,))
        report = AuditReport(path.resolve().name, (result,), TrafficSummary(None), events=0)
    return _published(report, options, people)


async def audit_files(names: Sequence[str], options: AuditOptions, on_progress: OnProgress) -> AuditReport:
    """Audit one bundle, or any number of WARC and WACZ files and folders of them."""
    for name in names:
        if (Path(name).expanduser() / LEDGER).exists():  # as archives, it would pass with its ledger unread
            raise UsageError(f"{name} is a workspace: name it with -w")
    if options.bundle:
        raise OptionError("`bundle` packs a workspace, and cannot go with an archive")
    if bundles := [name for name in names if is_bundle(Path(name))]:
        if len(names) > 1:
            raise UsageError(f"{bundles[0]} is a bundle: audit it by itself")
        with open_bundle(Path(bundles[0])) as source, closing(Workers()) as workers:
            return _published(await _audit(source, workers, options, on_progress), options)
    paths = archives_named(names)
    if not paths:
        raise UsageError(f"there is no file {names[0]}. To audit a workspace, name it with -w")
    if options.checkpoint or options.key or options.server_log:
        raise OptionError("`checkpoint`, `key` and `server_log` need a ledger, and these archives hold none")
    return _published(await audit_archives(paths, options.policy, _named_site(options), on_progress), options)


async def _audit(
    source: EvidenceSource,
    workers: Workers,
    options: AuditOptions,
    on_progress: OnProgress,
    people: WithdrawnPeople = _NOBODY,
    withheld: Sequence[str] = (),
) -> AuditReport:
    site, verified = _named_site(options), 0
    if options.checkpoint:
        source.outside = (options.checkpoint.name, _checkpoint(options.checkpoint))
        if not options.checkpoint.resolve().is_relative_to(source.path.resolve()):
            verified = source.outside[1].size
    source.key = _key(options.key) if options.key else None
    findings, traffic = Findings(site, (*INTEGRITY, *CONFORMANCE)), TrafficSummary(site)
    history = History(source, options.policy)
    checks: list[Check] = [kind(history) for kind in (*INTEGRITY, *CONFORMANCE)]
    if options.server_log and site:
        checks.append(ServerLog(history, AccessLog(options.server_log), site))
    watchers: list[Callable[[Step], None]] = [traffic.see, partial(_report_unsigned, source, findings)]
    bundler = None
    if options.bundle:
        bundler = Bundler(history, site, bodies=options.bodies, copies=withheld, people=people)
        watchers += bundler.watchers
    scan = LedgerPass(history, checks, findings, watchers, bundler.may_hold if bundler else lambda _: False)
    await scan.run(workers, on_progress)
    traffic.left_open(history.open.values())
    if site and not (traffic.policies or findings):
        raise UsageError(f"the ledger holds nothing about {site}")
    if bundler and not (scan.events or findings):
        raise UsageError(f"{source.path} holds no job yet, so there is nothing to bundle")
    remarks = [remark for check in checks for remark in check.remarks]
    if bundler and options.bundle:
        remarks.append(_pack(bundler, options.bundle, findings))
    if source.site and (source.outside or source.key):
        remarks.append(
            "One site's bundle is never verified: no checkpoint shows what its withheld events were about."
        )
    is_narrowed = bool(site or source.site)
    return AuditReport(
        subject=source.path.resolve().name,
        checks=tuple(
            CheckResult(
                number,
                check.name,
                check.title + (_FOR_ONE_SITE if is_narrowed and isinstance(check, Budgets | Tables) else ""),
                findings.of(check.name),
                check.not_run or check.idle,
                scan.unchecked[check.name],
            )
            for number, check in enumerate(checks, 1)
        ),
        traffic=traffic,
        events=scan.events,
        signed=max((note.size for note in source.notes.values()), default=0),
        verified=0 if source.site else verified,
        signer=str(source.key) if source.key else None,
        checkpoint=source.outside and _in_words(*source.outside),
        site=str(site or source.site or "") or None,
        other_policy=options.policy,
        remarks=remarks,
        is_partial=source.part is not None,
    )


def _in_words(name: str, note: Checkpoint) -> str:
    return f"{name}: the first {note.size:,} events of {note.origin}, with the hash {note.root.hex()}"


def _report_unsigned(source: EvidenceSource, findings: Findings, step: Step) -> None:
    """Report an event that a checkpoint cannot vouch for.

    Anyone can put any event beside a signed hash and call it redacted, so that verifies nothing.
    """
    if (source.outside or source.key) and not source.site and step.entry.is_taken_on_trust:
        text = (
            "an event or its request is withheld or redacted, so no checkpoint vouches for it: "
            "audit the workspace to settle it"
        )
        findings.add(Finding(text, is_breach=False, check=Checkpoints.name, event=step.entry.seq))


def _pack(bundler: Bundler, file: Path, findings: Findings) -> str:
    """Write the bundle unless the evidence is damaged, and return a remark that says which."""
    found = [finding for check in INTEGRITY for finding in findings.of(check.name)]
    if any(finding.is_breach or finding.check != Answers.name for finding in found):
        return "No bundle was written: in one, damaged evidence could pass for withheld."
    bundler.write(file, {finding.event for finding in findings.of(DeclaredHeaders.name)})
    return (
        f"Wrote {file.name}. Withheld, and in it as hashes alone: {bundler.records_withheld:,} WARC records "
        f"and {bundler.events_withheld:,} events."
    )


def _named_site(options: AuditOptions) -> AuditedSite | None:
    return None if options.site is None else AuditedSite.parse(options.site)


def _published(report: AuditReport, options: AuditOptions, people: WithdrawnPeople = _NOBODY) -> AuditReport:
    report = people.hidden(report)
    if options.html:
        write_page(options.html, "audit_file.html", report=people.hidden(report.as_page()))
    return report


class _DatasetManifest(msgspec.Struct):
    checkpoint: str


def _checkpoint(file: Path) -> Checkpoint:
    """Read a checkpoint from a note, a message that holds one, or a dataset's manifest."""
    if file.suffix == ".json":
        with suppress(OSError, ValueError):
            return Checkpoint.parse(msgspec.json.decode(file.read_bytes(), type=_DatasetManifest).checkpoint)
    return _from_file(file, Checkpoint.parse)


def _key(typed: str) -> PublicKey:
    if typed.count("+") < 2 or Path(typed[:255]).exists():
        return _from_file(Path(typed), PublicKey.parse)
    try:
        return PublicKey.parse(typed)
    except ValueError as error:
        raise OptionError(f"`key`: {error}") from None


def _from_file(file: Path, parse: Callable[[str], T]) -> T:
    try:
        return parse(read_text(file, MOST_BYTES))
    except ValueError as error:
        raise ConfigError(file, None, str(error)) from None
