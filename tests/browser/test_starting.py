import re

import pytest

from collector.crawl.browser.chromium import BrowserUnavailable, try_chromium


def test_a_chromium_that_is_denied_its_sandbox_is_named_with_the_remedy(tmp_path):
    program = tmp_path / "chrome"
    program.write_text("#!/bin/sh\necho 'FATAL: No usable sandbox!' >&2\nexit 1\n")
    program.chmod(0o755)
    with pytest.raises(BrowserUnavailable, match=f"{program} did not start: .*no sandbox.*AppArmor"):
        try_chromium(str(program))


def test_our_list_of_disabled_features_holds_all_of_playwright_s(tmp_path):
    program = tmp_path / "chrome"
    program.write_text(f"#!/bin/sh\nprintf '%s\\n' \"$@\" > {tmp_path}/flags\nexit 1\n")
    program.chmod(0o755)
    with pytest.raises(BrowserUnavailable):
        try_chromium(str(program))
    theirs, ours = re.findall("--disable-features=(.*)", (tmp_path / "flags").read_text())
    assert set(theirs.split(",")) < set(ours.split(","))
