"""A small labelling round over made-up pages."""

from collector.labels.review.sample import sample
from collector.labels.review.score import score
from collector.options.labels import SampleOptions, ScoreOptions
from collector.options.selection import RecordQuery
from collector.workspace.labels import LabelBook
from collector.workspace.search import read_matches
from tests.support.datasets import entry, prose

ROUND = """\
version: 1.10
guidelines: A shop sells things. Anything else is a blog.
labels:
  kind:
    ask: What kind of page is this?
    choices: {shop: it sells, blog: "", Café: ""}
  quality:
    scale: [0, 3]
"""


def kind_of(url):
    return ("shop", "blog")[int(url.rpartition("/")[2]) % 2]


class Labelling:
    def __init__(self, stocked, pages=12, sites=2):
        self.workspace, self.folder = stocked.workspace, stocked.folder
        self.job = stocked.job(
            (
                entry(f"https://site{n % sites}.example/{n}", title=f"Page {n:03}", text=prose(n))
                for n in range(pages)
            ),
            "article",
        )

    def draw(self, name="sheet.csv", text=ROUND, **options):
        (self.folder / "round.yaml").write_text(text)
        options = SampleOptions(**{"round": self.folder / "round.yaml", **options})
        return sample(self.workspace, self.folder / name, options)

    def score(self, *files, labelled_by="people", **options):
        return score(self.workspace, files, ScoreOptions(labelled_by=labelled_by, **options))

    def records(self):
        return list(read_matches(self.workspace, self.job, RecordQuery(), None))

    def stored(self, field):
        with self.workspace.read() as ledger:
            found = {record.url: LabelBook(ledger).stored(record) for record in self.records()}
        return {url: labels[field] for url, labels in found.items() if field in labels}
