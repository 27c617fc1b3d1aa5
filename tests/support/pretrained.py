"""Tests of the real name models run where those have been downloaded. CI must have the English one."""

import os

import pytest

from collector.llm.pretrained.catalog import ENGLISH_NAMES, GERMAN_NAMES

needs_english = pytest.mark.skipif(
    not ENGLISH_NAMES.folder.exists() and os.environ.get("CI") != "true",
    reason="`collector download names` has not been run",
)
needs_german = pytest.mark.skipif(
    not (ENGLISH_NAMES.folder.exists() and GERMAN_NAMES.folder.exists()),
    reason="`collector download names` has not been run for German",
)
