import pytest

from tests.support.models import StandIn


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr("collector.llm.calls.FIRST_PAUSE_SECONDS", 0.001)
    stand_in = StandIn()
    yield stand_in
    stand_in.close()
