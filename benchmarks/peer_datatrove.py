"""datatrove's way from a folder of WARC files to a deduplicated, masked corpus in Parquet, in one process.

It does the work that ours does: extraction, Gopher's filters for length and repetition, MinHash and masking.
Its language filter is left out, as its model is a separate download. So is Gopher's test for English stop
words, which would spare it the later steps on every page in another language.
"""

import sys

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup import (
    MinhashDedupBuckets,
    MinhashDedupCluster,
    MinhashDedupFilter,
    MinhashDedupSignature,
)
from datatrove.pipeline.dedup.minhash import MinhashConfig
from datatrove.pipeline.extractors import Trafilatura
from datatrove.pipeline.filters import GopherQualityFilter, GopherRepetitionFilter
from datatrove.pipeline.formatters import PIIFormatter
from datatrove.pipeline.readers import JsonlReader, WarcReader
from datatrove.pipeline.writers import JsonlWriter, ParquetWriter


def main(archives, work):
    def run(name, *steps, tasks=1):
        LocalPipelineExecutor(list(steps), tasks=tasks, workers=1, logging_dir=f"{work}/logs/{name}").run()

    texts, signatures, pairs, copies = (
        f"{work}/{name}" for name in ("texts", "signatures", "pairs", "copies")
    )
    run(
        "texts",
        WarcReader(archives),
        Trafilatura(favour_precision=True, timeout=10),
        GopherRepetitionFilter(),
        GopherQualityFilter(min_stop_words=None),
        JsonlWriter(texts, compression=None),
    )
    run("signatures", JsonlReader(texts), MinhashDedupSignature(signatures))
    run("pairs", MinhashDedupBuckets(signatures, pairs), tasks=MinhashConfig().num_buckets)
    run("copies", MinhashDedupCluster(pairs, copies))
    run(
        "corpus",
        JsonlReader(texts),
        MinhashDedupFilter(copies),
        PIIFormatter(),
        ParquetWriter(f"{work}/corpus"),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
