"""Put a diagnosis into plain words, the same on the terminal, on its page and in the datasheet."""

from __future__ import annotations

from collector.labels.accuracy import FEWEST_TESTED, in_words
from collector.labels.exported import LabelledRows
from collector.labels.reports import Diagnosis, Shift
from collector.text import counted

_CLEAR_GAIN = 0.02
_NO_OVERLAP = 0.95
_MOST_NAMED = 6
_KINDS = {
    "inputs": "Its texts differ, and its label shares do not.",
    "labels": "Its label shares differ, while the texts of each label are alike.",
    "both": "Its label shares differ, and so do the texts of each label.",
}


def findings(diagnosis: Diagnosis, read: LabelledRows) -> dict[str, str]:
    """Return the answer to each of the diagnosis's questions."""
    found = {
        "Can it be learned?": f"{in_words(diagnosis.accuracy)}{_rows_used(read)}",
        "Would more data help?": _more_data(diagnosis),
        "Does it learn the site?": _site(diagnosis),
        "Whom does it fail?": _groups(diagnosis),
        "Which labels look wrong?": _suspects(diagnosis),
    }
    return found | (
        {"How does the other collection differ?": _shift(diagnosis.shift)} if diagnosis.shift else {}
    )


def _rows_used(read: LabelledRows) -> str:
    taught = sum(row.by in ("model", "rules") for row in read.rows)
    doubt = f" A model or rules gave {taught:,} of the labels, which may be wrong." if taught else ""
    guesses = f" The {read.guesses:,} that a classifier labelled are left out." if read.guesses else ""
    if any(row.by for row in read.rows):
        doubt += " Every exported label was tested, also any that was picked for being hard."
    return doubt + (
        f" This rests on {len(read.rows):,} of the {read.of:,} rows.{guesses}"
        if len(read.rows) < read.of
        else ""
    )


def _more_data(diagnosis: Diagnosis) -> str:
    curve, accuracy = diagnosis.learning_curve, diagnosis.accuracy
    if len(curve) < 3 or accuracy.tested < FEWEST_TESTED or not accuracy.interval:
        return "There are too few labels to draw a curve, so label more."
    quarter, half, whole = curve[-3:]
    went = (
        f"From {quarter.rows:,} rows to {half.rows:,} and {whole.rows:,}, accuracy went from "
        f"{quarter.accuracy:.0%} to {half.accuracy:.0%} and {whole.accuracy:.0%}."
    )
    if diagnosis.shortcut.found:
        return f"More sites might, but more pages of the same sites would not. {went}"
    if accuracy.interval[0] <= (accuracy.baseline or 0):
        return f"It cannot be told, as the classifier does not yet beat always giving one answer. {went}"
    if whole.accuracy - half.accuracy >= _CLEAR_GAIN:
        return f"Yes, probably: the curve is still rising. {went}"
    if whole.accuracy - quarter.accuracy >= _CLEAR_GAIN:
        return f"A little: the curve is flattening. {went}"
    return f"Probably not, for a classifier of this kind: the curve is flat. {went}"


def _site(diagnosis: Diagnosis) -> str:
    accuracy, shortcut = diagnosis.accuracy, diagnosis.shortcut
    if accuracy.by_site is None:
        return "It cannot be told from one site. Collect from others."
    gap = (
        f"Accuracy is {accuracy.random:.0%} on a random split, and {accuracy.by_site:.0%} on a split by site."
    )
    if lone := [name for name, sites in shortcut.sites_per_class.items() if sites == 1]:
        gap += f" Labels that come from one site only: {_some(lone)}."
    if not shortcut.found:
        return f"{'There are too few labels to tell.' if shortcut.found is None else 'No sign of it.'} {gap}"
    words = f" Giveaway words: {', '.join(shortcut.words)}." if shortcut.words else ""
    alone = f"The site alone gives {shortcut.site_alone:.0%} of the labels."
    return f"Yes: the site is a shortcut. {gap} {alone}{words}"


def _groups(diagnosis: Diagnosis) -> str:
    worse = sorted((each for each in diagnosis.by_group if each.worse), key=lambda each: each.interval[1])
    named = [
        f"{each.by} {each.group} {each.accuracy:.0%} ({each.interval[0]:.0%} to {each.interval[1]:.0%}, "
        f"{counted(each.rows, 'row')})"
        for each in worse
    ]
    if not named:
        return (
            "No label, site, language or identity term does clearly worse, though a small group could unseen."
        )
    return f"These do clearly worse than the whole: {_some(named)}."


def _suspects(diagnosis: Diagnosis) -> str:
    if not diagnosis.suspects:
        return "None: the classifier gives every label again."
    return (
        f"The full diagnosis lists {counted(len(diagnosis.suspects), 'label')} that the classifier would not "
        "give, the most doubtful first. Many will be its own mistakes, so have a person look."
    )


def _shift(shift: Shift) -> str:
    if shift.shifted is None:
        return f"It cannot be told with under {FEWEST_TESTED} rows on either side."
    apart = f"A classifier tells the two apart with an AUC of {shift.auc:.2f}, where 0.5 is chance."
    if not shift.shifted:
        return f"No shift was found, so reweighting has nothing to correct. {apart}"
    words = [_KINDS[shift.kind], apart]
    if shift.kind != "inputs":
        moved = sorted(shift.shares.items(), key=lambda each: -abs(each[1][0] - each[1][1]))
        shares = _some([f"{name} {here:.0%} here and {there:.0%} there" for name, (here, there) in moved])
        words.append(
            f"Shares{', estimated as it has no labels' if shift.shares_estimated else ''}: {shares}."
        )
    if shift.kind != "labels":
        words.append(f"Typical words there: {', '.join(shift.words['there'])}.")
    if (shift.auc or 0) >= _NO_OVERLAP:
        words.append("The two hardly overlap, so no reweighting can make one stand for the other.")
    else:
        words.append(
            f"Reweighted to match, this dataset is worth {counted(shift.effective_rows or 0, 'row')}."
        )
    if got := shift.accuracy:
        words.append(
            f"A classifier taught here scores {got['as_is']:.0%} there, {got['by_inputs']:.0%} with its rows "
            f"reweighted, and {got['by_label_shares']:.0%} when told the label shares."
        )
    else:
        words.append(f"Label {FEWEST_TESTED} or more of its own rows to see whether reweighting would help.")
    return " ".join(words)


def _some(names: list[str]) -> str:
    more = f", and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
