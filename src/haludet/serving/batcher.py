"""Concurrent requests, checked together from a bounded queue."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from haludet.detectors.detector import Detector
from haludet.formats.rows import BadRow
from haludet.progress import log
from haludet.records.record import Record
from haludet.records.verdict import Verdict
from haludet.serving.telemetry import Telemetry

Parsed = Record | BadRow
_BATCH_ROWS = 64
_LONGEST_LINGER = 0.1


class Overloaded(Exception):
    """The queue has no room."""


class _Job(NamedTuple):
    rows: Sequence[Parsed]
    all_spans: bool
    done: "asyncio.Future[list[Verdict]]"


class Batcher:
    def __init__(self, detector: Detector, capacity: int, telemetry: Telemetry) -> None:
        self._detector, self.capacity, self._telemetry = detector, capacity, telemetry
        self._jobs: deque[_Job] = deque()
        self._arrived = asyncio.Event()
        self._held = 0
        telemetry.queued.set_function(lambda: self._held)
        # Each thread that runs a model gets its own OpenMP team, and a second team slows both.
        self._thread = ThreadPoolExecutor(1)
        self._thread.submit(detector.warm_up).result()

    async def check(self, rows: Sequence[Parsed], all_spans: bool = False) -> list[Verdict]:
        # A long row counts as several, so that the queue bounds memory as well as waiting.
        weight = sum(1 + (row.size // 50_000 if isinstance(row, Record) else 0) for row in rows)
        if self._held and self._held + weight > self.capacity:
            raise Overloaded
        self._held += weight
        verdicts: list[Verdict] = []
        try:
            # A large request queues a part at a time, so small ones get their turns in between.
            for start in range(0, len(rows), _BATCH_ROWS):
                job = _Job(
                    rows[start : start + _BATCH_ROWS],
                    all_spans,
                    asyncio.get_running_loop().create_future(),
                )
                self._jobs.append(job)
                self._arrived.set()
                verdicts += await job.done
        finally:
            self._held -= weight
        return verdicts

    async def _wait_for(self, count: int) -> None:
        while len(self._jobs) < count:
            self._arrived.clear()
            await self._arrived.wait()

    async def run(self) -> None:
        while True:
            await self._wait_for(1)
            batch = [self._jobs.popleft()]
            while (
                self._jobs
                and self._jobs[0].all_spans == batch[0].all_spans
                and sum(len(job.rows) for job in batch) < _BATCH_ROWS
            ):
                batch.append(self._jobs.popleft())
            start = time.perf_counter()
            judged = await asyncio.wrap_future(self._thread.submit(self._judge, batch))
            for job, verdicts in zip(batch, judged, strict=True):
                self._telemetry.count(verdicts)
                if not job.done.cancelled():
                    job.done.set_result(verdicts)
            self._telemetry.batch_rows.observe(sum(len(job.rows) for job in batch))
            # Clients just answered are about to ask again, and one full batch beats two halves.
            if (clients := len(batch) + len(self._jobs)) > 1:
                with suppress(TimeoutError):
                    await asyncio.wait_for(
                        self._wait_for(clients),
                        min(_LONGEST_LINGER, (time.perf_counter() - start) / 10),
                    )

    def _judge(self, batch: list[_Job]) -> list[list[Verdict]]:
        rows = [row for job in batch for row in job.rows]
        try:
            verdicts = iter(self._detector.check_many(rows, all_spans=batch[0].all_spans))
        except Exception as error:
            if len(batch) > 1:  # One request's fault must not fail its neighbours.
                return [self._judge([job])[0] for job in batch]
            # Only the type: the message may quote the user's text.
            log.error(f"A check failed with {type(error).__name__}.")
            verdicts = (
                Verdict(
                    id=row.id or "",
                    verdict="unchecked",
                    reason="The check failed inside the service.",
                )
                for row in rows
            )
        return [[next(verdicts) for _ in job.rows] for job in batch]
