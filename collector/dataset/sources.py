"""Where a dataset's content came from: `sources.csv`, and the datasheet's section on crawling.

They answer what the EU's summary of training content asks about crawled data.
"""

from __future__ import annotations

import csv
import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path

from publicsuffixlist import PublicSuffixList

from collector.dataset.counts import ExportCounts, Size
from collector.dataset.markdown import plain, table
from collector.dataset.release import Release
from collector.policy.declared import Policy
from collector.policy.use import signals_against
from collector.text import spreadsheet_cell

SOURCES = "sources.csv"
_COLUMNS = ("domain", "rows", "bytes", "words")
_LISTED_SHARE = 0.1  # of the domains, as the summary asks


def registered_domain(site: str) -> str:
    """Return `example.co.uk` for `news.example.co.uk:8080`. An IP address stands for itself."""
    host = site.rpartition(":")[0] if site.rpartition(":")[2].isdecimal() else site
    is_address = host.startswith("[") or host.replace(".", "").isdecimal()
    return host if is_address else _public_suffixes().privatesuffix(host) or host


@cache
def _public_suffixes() -> PublicSuffixList:
    return PublicSuffixList()  # the copy that comes with the package


def domains(counts: ExportCounts) -> list[tuple[str, int, int, int]]:
    """Return the rows of `sources.csv`, the largest first."""
    sizes: dict[str, Size] = defaultdict(Size)
    for site, size in counts.sizes.items():
        sizes[registered_domain(site)].add(size.rows, size.bytes, size.words)
    rows = ((domain, size.rows, size.bytes, size.words) for domain, size in sizes.items())
    return sorted(rows, key=lambda row: (-row[2], row[0]))


def write_sources(folder: Path, counts: ExportCounts) -> None:
    with (folder / SOURCES).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_COLUMNS)
        writer.writerows((spreadsheet_cell(domain), *sizes) for domain, *sizes in domains(counts))


def crawling_section(release: Release) -> Iterator[str]:
    """Yield the paragraphs of the datasheet's section on crawling."""
    yield "## Crawling, for a summary of training content"
    yield (
        "These are the facts that the EU AI Act's public summary of training content (Article 53) asks about "
        "crawled data. This is no legal advice."
    )
    facts = {**_crawler(release), **_archives(release), "Opt-outs obeyed": _opt_outs(release)}
    if release.rows:
        first, last = (f"{moment[5:7]}/{moment[:4]}" for moment in release.counts.fetched)
        facts["Period"] = f"The rows' pages were captured from {first} to {last}."
    yield "\n".join(f"- **{name}:** {fact}" for name, fact in facts.items())
    if every := domains(release.counts):
        largest = every[: math.ceil(_LISTED_SHARE * len(every))]
        yield (
            f"The rows hold {sum(row[2] for row in every):,} bytes and {sum(row[3] for row in every):,} "
            f"words. Registered domains: {len(every):,}. `{SOURCES}` lists them all. "
            "The largest tenth by bytes are:"
        )
        yield table([name.title() for name in _COLUMNS], largest, f"`{SOURCES}`")


def _crawler(release: Release) -> dict[str, str]:
    """Describe our own crawl, if any job made one."""
    used = [
        (policy, part.job)
        for part in release.source.parts
        if part.job.source != "archive"
        for policy in release.collected_under[part.job.id]
    ]
    if not used:
        return {"Crawler": "No crawl of ours gave these rows."}
    agents = {
        dict(policy.headers(name))["User-Agent"]
        for policy, job in used
        for name in policy.identities
        if name in job.identities
    }
    purposes = ", ".join(sorted({policy.purpose for policy, _ in used}))
    return {
        "Crawler": f"collector, which named itself {plain('; '.join(sorted(agents)))}. Purpose: {purposes}.",
        "Behaviour": (
            "It obeys robots.txt (RFC 9309), which no setting turns off. It solves no CAPTCHA, signs in "
            "nowhere and gets round no paywall. It takes a refusal as final. The least delay that it was set "
            f"to keep between requests to a host: {min(p.pace.delay_seconds for p, _ in used):g} s."
        ),
    }


def _archives(release: Release) -> dict[str, str]:
    jobs = [part.job.id for part in release.source.parts if part.job.source == "archive"]
    said = (
        f"Another crawler made the captures of these jobs: {', '.join(jobs)}. The ledger cannot show how it "
        "behaved. The summary lists such a source, Common Crawl for one, among the datasets that were used."
    )
    return {"Archives": said} if jobs else {}


def _opt_outs(release: Release) -> str:
    said = dict.fromkeys(map(_opt_outs_under, release.policies))
    unread = f" Rule files that were never read: {release.never_read:,}." if release.never_read else ""
    if rows := release.counts.without_robots:
        unread += f" Rows that were judged with no robots.txt: {rows:,}."
    return f"{' '.join(said)}{unread} The export was made by collector {version('collector')}."


def _opt_outs_under(policy: Policy) -> str:
    against = signals_against(policy.purpose)
    obeyed = ", ".join(f"`{name}`" for name in against if name not in policy.waive)
    waived = ", ".join(f"`{name}`" for name in against if name in policy.waive)
    return f"For {policy.purpose}: robots.txt, and the signals {obeyed or '(none)'}." + (
        f" **Waived, and so not obeyed: {waived}.**" if waived else ""
    )
