import pytest

from tests.support.captures import CapturedJob
from tests.support.models import StandIn


@pytest.fixture
def job(tmp_path):
    captured = CapturedJob(tmp_path)
    yield captured
    captured.workspace.close()


@pytest.fixture
def model(monkeypatch):
    stand_in = StandIn()
    for name, value in stand_in.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("collector.llm.calls.FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr("collector.llm.batches.POLL_SECONDS", (0.001, 0.01))
    yield stand_in
    stand_in.close()
