"""Prometheus metrics. No label holds a URL, a host or a job, so their number stays small."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import prometheus_client
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from collector.web.inputs import JobsQuery
from collector.web.service import Service

_STATES = ("running", "stopping", "interrupted", "incomplete", "done")


class Metrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service
        self.registry = prometheus_client.CollectorRegistry()
        self.registry.register(self)
        self.answers = prometheus_client.Counter(
            "collector_http_responses", "The service's own answers.", ["status"], registry=self.registry
        )

    def collect(self) -> Iterator[Metric]:
        service = self._service
        states, outcomes = Counter(dict.fromkeys(_STATES, 0)), Counter[str]()
        for job in service.jobs(JobsQuery.model_construct(limit=2**31)).items:
            states[job.state] += 1
            outcomes.update(job.outcomes)
        yield _by_label("collector_jobs", "Jobs in the workspace.", "state", states)
        yield _by_label("collector_urls", "All jobs' URLs, by how each last ended.", "outcome", outcomes)
        free = service.runner.free_slots()
        yield GaugeMetricFamily("collector_job_slots_free", "How many more jobs may start now.", free)
        yield CounterMetricFamily(
            "collector_events", "Events in the ledger.", service.queries.events_logged()
        )


def _by_label(name: str, meaning: str, label: str, counts: Counter[str]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for value, count in counts.items():
        family.add_metric([value], count)
    return family
