"""Prometheus metrics. No label holds anything that a client sent."""

from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from haludet.records.verdict import Verdict


class Telemetry:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.responses = Counter("haludet_responses", "Responses", ["status"], registry=registry)
        self.seconds = Histogram(
            "haludet_request_seconds", "Time to answer a POST", registry=registry
        )
        self.queued = Gauge(
            "haludet_queued_rows", "Rows waiting or being checked", registry=registry
        )
        self.batch_rows = Histogram(
            "haludet_batch_rows",
            "Rows in a batch",
            buckets=[2**n for n in range(8)],
            registry=registry,
        )
        self.guarded = Counter(
            "haludet_guarded_answers", "What the guard did", ["action"], registry=registry
        )
        self.retries = Counter("haludet_retries", "Answers sent back upstream", registry=registry)
        self._verdicts = Counter(
            "haludet_verdicts", "Verdicts given", ["verdict"], registry=registry
        )

    def count(self, verdicts: Iterable[Verdict]) -> None:
        for verdict in verdicts:
            self._verdicts.labels(verdict.verdict).inc()
