"""The datasheet: what the ledger can tell, and a plain mark on what only the author can."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby

from collector.dataset.columns import row_columns
from collector.dataset.conversations import pseudonyms_statement
from collector.dataset.counts import by_size
from collector.dataset.duplicates import DUPLICATE, NEAR_COPY
from collector.dataset.leakage import MOST_ROWS
from collector.dataset.markdown import front_matter, paragraphs, plain, table, tallied
from collector.dataset.metadata import card
from collector.dataset.names import names_statement
from collector.dataset.pictures.statements import pictures_section
from collector.dataset.release import Release, Review
from collector.dataset.review.statistics import accuracy_table, agreement_lines, sample_line
from collector.dataset.source import JobRecords
from collector.dataset.sources import crawling_section
from collector.ledger.events import Accuracy, WeightedAccuracy
from collector.policy.declared import Policy
from collector.privacy.masking import mask
from collector.privacy.urls import with_shown_urls
from collector.text import counted, without_path
from collector.values import Json

_QUESTIONS = ("population", "task", "legal basis", "ethics approval", "licence", "creator", "url")
_UNANSWERED = "*Unanswered.*"
_MANIFEST = "`manifest.json`"
_MOST_NAMED = 10
_LABELLERS = {"people": "people", "model": "a model", None: "labellers not stated to be people or a model"}


def datasheet(release: Release) -> str:
    """Return an export's README.md, in Markdown."""
    sections = (
        _summary,
        _about,
        _contents,
        lambda release: pictures_section(release.links, release.options) if release.links else iter(()),
        _collection,
        crawling_section,
        _terms,
        _who,
        _inclusion,
        _processing,
        _accuracy,
        lambda release: release.labels.datasheet(),
        _checking,
    )
    return (
        "\n\n".join(
            [front_matter(card(release)), *(part for section in sections for part in section(release))]
        )
        + "\n"
    )


def _summary(release: Release) -> Iterator[str]:
    counts = release.counts
    yield f"# {plain(release.name)}"
    if release.rows:
        yield (
            f"{release.rows:,} rows of {plain(release.source.schema.name)} data. Sites: "
            f"{len(counts.rows_by['site']):,}. "
            f"Captured from {counts.fetched[0][:10]} to {counts.fetched[1][:10]}."
        )
    if release.shortfalls:
        yield "**This dataset is not whole.** The first notes say why."
    if release.notes:
        yield "\n".join(f"- {note}" for note in release.notes)


def _about(release: Release) -> Iterator[str]:
    answers = {question: list[str]() for question in _QUESTIONS} | release.about
    yield "## What the author says"
    yield "These answers come from the policy's `about`. Nothing has checked them."
    yield "\n".join(
        f"- **{plain('URL' if question == 'url' else question.capitalize())}:** "
        f"{' / '.join(map(plain, given)) or _UNANSWERED}"
        for question, given in answers.items()
    )


def _contents(release: Release) -> Iterator[str]:
    counts = release.counts
    yield "## Contents"
    yield table(("Split", "Rows"), release.splits.items())
    yield "\n".join(
        f"- `{column.name}`: {column.description}"
        for column in row_columns(release.data, release.labels.column)
    )
    for name in ("licence", "language", "site", "identity"):
        yield table((name.title(), "Rows"), by_size(counts.rows_by[name]).items(), _MANIFEST)
    for path, values in counts.enums.items():
        yield table((plain(path), "Values"), by_size(values).items(), _MANIFEST)
    yield "A licence is what the page claims. Nobody has checked that its publisher may grant it."
    if sites := counts.sure.by_site():
        yield "A row is sure if its `confidence` is a half or more. The others are flagged `uncertain-text`."
        shares = ((each.site, f"{each.sure:,} of {each.of:,}", each.share) for each in sites)
        yield table(("Site", "Sure rows", "Share"), shares, _MANIFEST)


def _collection(release: Release) -> Iterator[str]:
    parts = release.source.parts
    yield "## How it was collected"
    header = ("Job", "Source", "Whole", "Policy", "Collected for", "Exported for", "Extracted by")
    yield table(header, (_job_row(release, part) for part in parts))
    asked = {
        (name, dict(policy.headers(name))["User-Agent"], identity.client, identity.borrowed or "no"): None
        for part in parts
        for policy in release.collected_under[part.job.id]
        for name, identity in policy.identities.items()
        if name in part.job.identities
    }
    if asked:
        yield table(("Identity", "User-Agent", "Client", "Borrowed, and why"), asked)
    if any(part.job.source == "archive" for part in parts):
        yield (
            "A job of source `archive` read another tool's captures. "
            "The ledger cannot show how those were made."
        )
    for part in parts:
        if part.goal:
            yield (
                f"In job {part.job.id} a model ({plain(without_path(part.goal.model))}) chose which "
                "links to follow, so its pages are no sample of their sites. "
                f"Its goal: {plain(mask(with_shown_urls(part.goal.goal)))}"
            )
    waivers = dict.fromkeys(each for policy in _every_policy(release) for each in policy.waive.items())
    if waivers:
        rows = ((name, mask(reason, personal=False), release.counts.waived[name]) for name, reason in waivers)
        yield table(("Signal waived", "Reason given", "Rows that rest on it"), rows)
    else:
        yield "No signal was waived."


def _job_row(release: Release, part: JobRecords) -> tuple[str, ...]:
    job, then = part.job, release.collected_under[part.job.id]
    return (
        job.id,
        job.source,
        "no" if part.shortfall else "yes",
        ", then ".join(dict.fromkeys(policy.name for policy in then)) or "none of ours",
        ", then ".join(dict.fromkeys(policy.purpose for policy in then)) or "unknown",
        part.policy.purpose,
        _extractor(release, part),
    )


def _extractor(release: Release, part: JobRecords) -> str:
    schema, model = release.source.schema, part.extraction.made_by.model
    if model and part.extraction.learn:
        return f"rules taught by {without_path(model)}, and that model where they were unsure"
    if model:
        return without_path(model)
    if (made_by := part.extraction.made_by).extractor:
        return f"the extractor {made_by.extractor}, whose code has the SHA-256 {made_by.extractor_sha256}"
    if learned := schema.definition.get("x-learned"):
        templates = counted(len(learned["templates"]), "template")
        return f"the rules for {templates} in schema {schema.name}, learned from {learned['teacher']}"
    return "markup and text, with no model"


def _every_policy(release: Release) -> list[Policy]:
    collecting = (policy for policies in release.collected_under.values() for policy in policies)
    return list({policy.sha256: policy for policy in (*collecting, *release.policies)}.values())


def _terms(release: Release) -> Iterator[str]:
    yield "## The sites' terms of use"
    yield (
        "`collector survey` reads the terms that a site links to. Clauses on robots, scraping, mining or AI "
        "are found by their words, and quoted without any judgement of what they allow."
    )
    sites = sorted(release.terms.items(), key=lambda each: not each[1].surveyed)
    rows = (
        (site, each.state, each.surveyed or "", len(each.clauses) if each.surveyed else "")
        for site, each in sites
    )
    yield table(("Site", "Terms", "Surveyed", "Clauses"), rows, _MANIFEST)
    for site, terms in sites:
        for url, clauses in groupby(terms.clauses, lambda clause: clause[0]):
            yield f"**{plain(site)}**, at {plain(url)}:"
            yield from ("> " + paragraphs(text).replace("\n", "\n> ") for _, text in clauses)


def _who(release: Release) -> Iterator[str]:
    coverage, barred = release.coverage, release.counts.barred_sites
    yield "## Who was asked, and who is missing"
    yield "Pages count once for each job and identity. Sites with the most pages missing come first."
    yield table(
        ("Site", "Wanted", "Extracted", "Said no", "Failed", "Left out by us", "Records barred at export"),
        (
            (
                name,
                site.wanted,
                site.extracted,
                *map(tallied, (site.said_no, site.failed, site.left_out, barred.get(name, {}))),
            )
            for name, site in sorted(
                coverage.sites.items(), key=lambda each: each[1].extracted - each[1].wanted
            )
        ),
        _MANIFEST,
    )
    yield (
        f"Pages withdrawn, which are not named here: {coverage.withdrawn_pages:,}. "
        f"Addresses left unfinished by a budget or a stop: {coverage.never_reached:,}."
    )


def _inclusion(release: Release) -> Iterator[str]:
    top, filled = release.source.schema.definition, release.counts.filled

    def patterns(key: str, default: str) -> str:
        stated = top.get(key) or default
        return plain(stated if isinstance(stated, str) else ", ".join(stated))

    sponsored = "included" if top.get("x-sponsored") == "include" else "left out of the rows"
    records = "one for each item" if release.source.schema.many_a_page else "one"
    yield "## The inclusion rule"
    yield (
        f"- **What counts:** {plain(top['description']) if top.get('description') else _UNANSWERED}\n"
        f"- **Pages:** {patterns('x-urls', 'all')}. **Except:** {patterns('x-skip-urls', 'none')}.\n"
        f"- **Records for each page:** {records}.\n"
        f"- **Sponsored content:** {sponsored}, where it was recognised."
    )
    yield table(
        ("Field", "Type", "Rule", "Rows with a value"),
        ((part.name, part.kind, part.description, filled[part.name]) for part in release.data.parts),
    )


def _checking(release: Release) -> Iterator[str]:
    yield "## Checking it"
    yield (
        f"{_MANIFEST} holds each file's SHA-256 and a signed checkpoint of the ledger, "
        "which names the same hashes. "
        "With the workspace, `collector audit --checkpoint manifest.json` checks the collection against it, "
        "and `collector trace ID` follows a row back to the archived page. "
        "With only an audit bundle, `collector trace ID --bundle FILE --dataset DIR` does that, "
        "and checks these files."
    )
    hashes = [(f"Policy {policy.name}", policy.sha256) for policy in _every_policy(release)]
    yield table(
        ("", "SHA-256"), [*hashes, (f"Schema {release.source.schema.name}", release.source.schema.sha256)]
    )


def _processing(release: Release) -> Iterator[str]:
    counts, splitting, options = release.counts, release.splitting, release.options
    yield "## What was taken out"
    yield table(
        ("Gate", "Received", "Dropped", "Why"),
        ((name, gate.received, gate.dropped, tallied(gate.reasons)) for name, gate in counts.gates.items()),
    )
    allowed = sorted({name for policy in release.policies for name in policy.licences})
    yield (
        "`dropped.csv` lists each dropped record with its reason. The first gate drops records that hold no "
        "value or that a later capture has superseded, and pages that only list others, say that they do not "
        "exist, or need scripts."
    )
    rechecked = "not asked" if release.unconfirmed is None else "asked"
    yield (
        "**Rights.** robots.txt and use signals were applied as last seen for each site. "
        f"They were {rechecked} for again for this export."
        + (f" The policy allows only these licences: {', '.join(allowed)}." if allowed else "")
    )
    every_kind = "Emails, phone numbers, cards, IBANs, identity numbers, addresses and keys"
    kinds = "Keys" if options.keep_personal else every_kind
    yield (
        f"**Personal details.** {kinds} are replaced by placeholders such as `[API_KEY]`. "
        f"Replaced during this export: {tallied(counts.masked) or 'none'}. "
        f"The detectors miss some of what they look for. {names_statement(release.finder)}"
    )
    if not options.keep_personal:
        yield pseudonyms_statement(counts, bylines_stay=not release.finder)
    yield release.sensitive.statement
    for name, each in release.filters.items():
        whom = f" By site: {_whom(each['sites'])}. By language: {_whom(each['languages'])}."
        whom += f" By identity term: {_whom(each['identity_terms'])}." if each["identity_terms"] else ""
        summary = f"**Filter: {name}** ({plain(each['setting'])}) excluded {each['excluded']:,}."
        yield summary + whom if each["excluded"] else summary
    near = "" if options.keep_near_duplicates else f", and rows from {DUPLICATE:.0%} similarity"
    if not (options.keep_near_duplicates or release.source.schema.many_a_page):
        near += ", and pages that only repeat other rows"
    shares = ", ".join(f"{name} {share:.0%}" for name, share in splitting.shares.items())
    by = "near-duplicate family" if splitting.fell_back else plain(splitting.by)
    if release.links:
        yield f"**Splits.** Rows were split by {by} ({shares}; seed {splitting.seed})."
        return
    yield (
        f"**Duplicates and splits.** Exact copies were dropped{near}. Rows were split by {by} ({shares}; "
        f"seed {splitting.seed}). The files were then read back and searched for copies, for rows from "
        f"{NEAR_COPY:.0%} similarity and for shared long paragraphs, across splits. None was found. "
        f"Passages that are in over {MOST_ROWS} rows or in most of a site's count as boilerplate, "
        f"which any split may hold: {splitting.boilerplate_passages:,}."
    )


def _accuracy(release: Release) -> Iterator[str]:
    yield "## Accuracy"
    if not any(review.score.fields for review in release.reviews):
        yield "No sample has been reviewed, so the accuracy of the values is unknown."
    for review in release.reviews:
        yield from _review(review, release)
    if corrected := release.counts.corrected:
        yield f"Values corrected by labellers: {corrected:,}. Accuracy was measured before correction."


def _review(review: Review, release: Release) -> Iterator[str]:
    sample, score = review.sample, review.score
    yield (
        f"Records labelled: {score.records:,} of {sample.population:,}, by {_LABELLERS[score.labelled_by]} "
        f"(labellers: {score.labellers}). {plain(sample_line(sample))} "
        + plain(" ".join(agreement_lines(score)))
        + (
            ""
            if review.is_current or not score.fields
            else " The pages have been extracted again since, so these figures describe earlier values."
        )
    )
    if score.fields:  # a round may have asked only for new labels
        yield _accuracies("Field", score.fields, score.estimates)
    # A site may have been withdrawn since it was reviewed.
    if groups := [each for each in score.groups if score.by != "site" or each.name in release.coverage.sites]:
        yield _accuracies(plain(score.by.capitalize()), groups, {})


def _accuracies(heading: str, rows: Iterable[Accuracy], estimates: dict[str, WeightedAccuracy]) -> str:
    return table(*accuracy_table(heading, rows, estimates))


def _whom(counts: dict[str, Json]) -> str:
    named = [f"{plain(name)} {n['excluded']:,} of {n['of']:,}" for name, n in counts.items()]
    return ", ".join(named[:_MOST_NAMED]) + (f", and more in {_MANIFEST}" if len(named) > _MOST_NAMED else "")
