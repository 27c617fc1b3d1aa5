"""Recall and false alarms of the personal-detail detectors, on presidio-research's synthetic sentences.

Usage: python benchmarks/personal_details.py PATH/synth_dataset_v2.json[.gz]

A labelled span counts as found if a find of its kind overlaps it, and as whole if the find covers it.
Only the odd-numbered templates are scored, since the address rules were written with the others at hand.
"""

import gzip
import json
import sys
from collections import Counter
from pathlib import Path

from collector.privacy.masking import find_details

LABELS = {
    "email": "EMAIL_ADDRESS",
    "card": "CREDIT_CARD",
    "iban": "IBAN_CODE",
    "phone": "PHONE_NUMBER",
    "id-number": "US_SSN",
    "address": "STREET_ADDRESS",
    "postal-code": "ZIP_CODE",
    "key": None,
}


def main(path):
    data = path.read_bytes()
    samples = json.loads(gzip.decompress(data) if path.suffix == ".gz" else data)
    samples = [sample for sample in samples if sample["template_id"] % 2]
    counts = Counter()
    for sample in samples:
        details = find_details(sample["full_text"])
        spans = [(s["entity_type"], s["start_position"], s["end_position"]) for s in sample["spans"]]
        spans = [(name.replace("US_DRIVER_LICENSE", "US_SSN"), start, end) for name, start, end in spans]
        for kind, label in LABELS.items():
            ours = [detail for detail in details if detail.kind == kind]
            for start, end in (span[1:] for span in spans if span[0] == label):
                counts[kind, "labelled"] += 1
                counts[kind, "found"] += any(d.start < end and start < d.end for d in ours)
                counts[kind, "whole"] += any(d.start <= start and end <= d.end for d in ours)
            for detail in ours:
                touched = {name for name, start, end in spans if detail.start < end and start < detail.end}
                if label not in touched:
                    counts[kind, "in an address" if "STREET_ADDRESS" in touched else "false alarms"] += 1
    columns = ("labelled", "found", "whole", "in an address", "false alarms")
    print(f"{len(samples):,} samples\n{'kind':12}", *(f"{name:>14}" for name in columns))
    for kind in LABELS:
        print(f"{kind:12}", *(f"{counts[kind, name]:>14}" for name in columns))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
