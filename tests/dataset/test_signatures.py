"""MinHash signatures decide duplicates and splits, so a new release of rensa must not change them unseen."""

import hashlib
from array import array

import pytest

from collector.dataset.measures import signature


@pytest.mark.parametrize(
    ("text", "first_hashes", "digest_of_all"),
    [
        (
            "the quick brown fox jumps over the lazy dog and then runs home to its den by the river",
            [2552479186, 3298934994, 3190686803],
            "1bb10328a051fdf2",
        ),
        ("größe naïve 東京 москва café crème", [3034976548, 3760271358, 4059740960], "d4a08a3d29365fbb"),
        ("Too short.", [4097190988, 3911641590, 3380646069], "665ec36483561e80"),
    ],
    ids=["shingles", "other-scripts", "too-short-for-shingles"],
)
def test_a_text_has_the_signature_that_rensa_0_5_gave(text, first_hashes, digest_of_all):
    hashes = list(array("I", signature(text.split(), text)))
    assert hashes[:3] == first_hashes
    assert hashlib.sha256(repr(hashes).encode()).hexdigest()[:16] == digest_of_all
