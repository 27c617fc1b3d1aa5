"""Run labelled pages through `collector replay`, and write predictions for the set's scorer.

    python benchmarks/accuracy.py SET_DIR predictions.jsonl

SET_DIR holds gold.jsonl, with an `id` and a `url` on each line, and one `<id>.html.gz` a page.
Nothing is requested: the pages are packed into a WARC and replayed in a temporary workspace.
"""

from __future__ import annotations

import argparse
import gzip
import hashlib
import io
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

POLICY = """\
name: accuracy
waive:
  paywall: measuring extraction on a published benchmark
  noai: measuring extraction on a published benchmark
  tdm-reservation: measuring extraction on a published benchmark
"""
# The sets know only InStock and OutOfStock.
CANNOT_BE_HAD = {"OutOfStock", "SoldOut", "Discontinued"}


def pack(pages: Iterable[tuple[str, bytes]], archive: Path, warc_fields: dict | None = None) -> None:
    """Each page is its URL and its body."""
    with archive.open("wb") as file:
        writer = WARCWriter(file)
        for url, body in pages:
            fields = [("Content-Type", "text/html"), ("Content-Length", str(len(body)))]
            head = StatusAndHeaders("200 OK", fields, protocol="HTTP/1.1")
            record = writer.create_warc_record(
                url, "response", io.BytesIO(body), warc_headers_dict=warc_fields, http_headers=head
            )
            writer.write_record(record)


def collector(folder: Path, *arguments: str) -> str:
    command = [str(Path(sys.executable).with_name("collector")), *arguments]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if done.returncode not in (0, 3):  # 3: some page failed, which the score will show
        sys.exit(f"collector {arguments[0]} ended with status {done.returncode}")
    return done.stdout


def predict(folder: Path, gold: list[dict], schema: str) -> list[dict]:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        bodies = {
            page["id"]: gzip.decompress((folder / f"{page['id']}.html.gz").read_bytes()) for page in gold
        }
        ids = {hashlib.sha256(body).hexdigest(): name for name, body in bodies.items()}
        pack(((page["url"].strip(), bodies[page["id"]]) for page in gold), work / "pages.warc.gz")
        (work / "policy.yaml").write_text(POLICY, encoding="utf-8")
        print(
            collector(work, "replay", "pages.warc.gz", "--schema", schema, "--policy", "policy.yaml"), end=""
        )
        records = [json.loads(line) for line in collector(work, "records", "--json").split("\n") if line]
    predictions = [{"id": ids[record["sha256"]], **record["data"]} for record in records]
    for prediction in predictions:
        if stated := prediction.get("availability"):
            prediction["availability"] = "OutOfStock" if stated in CANNOT_BE_HAD else "InStock"
    return predictions


def report_availability(gold: list[dict], predictions: list[dict]) -> None:
    """F1 would reward always answering InStock, so this counts what was said and what was caught."""
    said = {page["id"]: page["availability"] for page in predictions if page.get("availability")}
    right = {page["id"] for page in gold if said.get(page["id"]) in page["availability"]}
    sold_out = {page["id"] for page in gold if "OutOfStock" in page["availability"]}
    alarms = {page for page, state in said.items() if state == "OutOfStock"} - sold_out
    print(
        f"availability: stated for {len(said)} of {len(gold)} pages, {len(right)} rightly; "
        f"{len(right & sold_out)} of {len(sold_out)} sold-out pages caught, {len(alarms)} false alarms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="SET_DIR")
    parser.add_argument("predictions", type=Path)
    arguments = parser.parse_args()
    labels = arguments.folder / "gold.jsonl"
    if not labels.is_file():
        parser.error(f"there is no gold.jsonl in {arguments.folder}")
    with labels.open(encoding="utf-8") as lines:
        gold = [json.loads(line) for line in lines if line.strip()]
    schema = "product" if any("price" in page for page in gold) else "article"
    predictions = predict(arguments.folder, gold, schema)
    arguments.predictions.write_text(
        "".join(json.dumps(page) + "\n" for page in predictions), encoding="utf-8"
    )
    print(f"{len(predictions)} records for {len(gold)} pages written to {arguments.predictions}")
    if schema == "product":
        report_availability(gold, predictions)


if __name__ == "__main__":
    main()
