"""A queue of rows, and the thread that checks them in batches."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from haludet.detectors.detector import Detector
from haludet.detectors.languages import with_language
from haludet.formats.rows import BadRow
from haludet.progress import log
from haludet.reading.cache import MemoryCache
from haludet.records.record import Record
from haludet.records.verdict import Verdict
from haludet.serving.telemetry import Telemetry

Parsed = Record | BadRow
_MOST_BATCH_TOKENS = 100_000
_BATCH_SECONDS = 0.75
_LONGEST_LINGER = 0.1
_PAUSE_PER_SECOND_WORKED = 4
_LONGEST_PAUSE = 5


def unchecked(row_id: str | None, reason: str) -> Verdict:
    return Verdict(id=row_id or "", verdict="unchecked", reason=reason)


@dataclass
class Job:
    rows: Sequence[Parsed]
    tokens: int
    all_spans: bool = False
    memory: MemoryCache | None = None
    """What was already read of an answer that is still growing."""
    done: asyncio.Future[list[Verdict]] = field(default_factory=asyncio.Future)


class _Abandoned(Exception):
    """Nobody waits for the batch any more."""


class _BatchCache(MemoryCache):
    """The caches of a batch's jobs as one. Its `between_batches` hook is where a worker pauses."""

    def __init__(self, jobs: Sequence[Job], give_way: Callable[[], None]) -> None:
        self._memories, self._give_way = [job.memory for job in jobs if job.memory], give_way

    def between_batches(self) -> None:
        self._give_way()

    def get[Cached](self, key: str, kind: type[Cached]) -> Cached | None:
        found = (memory.get(key, kind) for memory in self._memories)
        return next((reading for reading in found if reading is not None), None)

    def put[Cached](self, key: str, reading: Cached) -> Cached:
        for memory in self._memories:
            memory.put(key, reading)
        return reading


class Worker:
    """First come, first served. One that `yields_to` another pauses while that one has work."""

    def __init__(
        self, detector: Detector, telemetry: Telemetry, yields_to: Worker | None = None
    ) -> None:
        self._detector, self._telemetry, self._yields_to = detector, telemetry, yields_to
        self._jobs: deque[Job] = deque()
        self._arrived = asyncio.Event()
        self._idle = threading.Event()
        self._resumed = self._worked = 0.0
        """When it last resumed after a pause, and the seconds worked from then to the last batch's end."""
        # A small request may have to wait for a whole batch of a worker that yields to it.
        self._fewest_tokens = 100 if yields_to else 2_000
        self._thread = ThreadPoolExecutor(1)
        self.batch_tokens = self._fewest_tokens
        """A batch's size in tokens, adjusted to what this machine reads in about a second."""

    def warm_up(self) -> None:
        self._thread.submit(self._detector.warm_up).result()

    async def check(self, job: Job) -> list[Verdict]:
        """Cancelling this drops the job."""
        self._jobs.append(job)
        self._arrived.set()
        try:
            return await job.done
        except asyncio.CancelledError:
            self._jobs = deque(other for other in self._jobs if other is not job)
            raise

    async def _wait_for(self, count: int) -> None:
        while len(self._jobs) < count:
            self._arrived.clear()
            await self._arrived.wait()

    def _next_batch(self) -> list[Job]:
        batch = [self._jobs.popleft()]
        while (
            self._jobs
            and self._jobs[0].all_spans == batch[0].all_spans
            and sum(job.tokens for job in (*batch, self._jobs[0])) <= self.batch_tokens
        ):
            batch.append(self._jobs.popleft())
        return batch

    async def run(self) -> None:
        while True:
            if not self._jobs:
                self._idle.set()
            await self._wait_for(1)
            await self._run_batch(self._next_batch())
            await asyncio.sleep(0)  # A request that has more parts queues the next one now.
            if self._yields_to and not self._jobs:
                # End the idle thread to free its OpenMP threads, which would slow the other workers.
                self._thread.shutdown(wait=False)
                self._thread = ThreadPoolExecutor(1)

    async def _run_batch(self, batch: list[Job]) -> None:
        self._idle.clear()
        start = time.perf_counter()
        self._resumed = start - self._worked
        judged = await asyncio.wrap_future(self._thread.submit(self._judge, batch))
        seconds, self._worked = time.perf_counter() - start, time.perf_counter() - self._resumed
        for job, verdicts in zip(batch, judged, strict=True):
            if not job.done.cancelled():
                job.done.set_result(verdicts)
        self._telemetry.batch_rows.observe(sum(len(job.rows) for job in batch))
        fitting = int(sum(job.tokens for job in batch) * _BATCH_SECONDS / max(seconds, 1e-3))
        self.batch_tokens = max(
            self._fewest_tokens, min(fitting, 2 * self.batch_tokens, _MOST_BATCH_TOKENS)
        )
        # Wait briefly for the clients just answered to ask again: one full batch is faster than two
        # halves.
        if (clients := len(batch) + len(self._jobs)) > 1:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wait_for(clients), min(_LONGEST_LINGER, seconds / 10))

    def _give_way(self, batch: list[Job]) -> None:
        if all(job.done.cancelled() for job in batch):
            raise _Abandoned
        if self._yields_to:
            # The pause is bounded, or a steady flow of small requests would starve a large one.
            worked = time.perf_counter() - self._resumed
            self._yields_to._idle.wait(min(_PAUSE_PER_SECOND_WORKED * worked, _LONGEST_PAUSE))
            self._resumed = time.perf_counter()

    def _verdicts(self, batch: list[Job]) -> list[Verdict]:
        rows = [row for job in batch for row in job.rows]
        verdicts = {
            at: unchecked(row.id, row.reason)
            for at, row in enumerate(rows)
            if isinstance(row, BadRow)
        }
        records = {at: with_language(row) for at, row in enumerate(rows) if isinstance(row, Record)}
        records = {at: self._detector.with_evidence(record) for at, record in records.items()}
        # Rows without evidence get no cache: with one, the reader would keep more layers than needed.
        for cache in (None, _BatchCache(batch, lambda: self._give_way(batch))):
            if own := {at: r for at, r in records.items() if bool(r.context) == bool(cache)}:
                self._give_way(batch)
                judged = self._detector.judge(list(own.values()), batch[0].all_spans, cache)
                verdicts |= zip(own, judged, strict=True)
        return [verdicts[at] for at in range(len(rows))]

    def _judge(self, batch: list[Job]) -> list[list[Verdict]]:
        try:
            verdicts = iter(self._verdicts(batch))
        except _Abandoned:
            return [[] for _ in batch]
        except Exception as error:
            if len(batch) > 1:  # One request's fault must not fail its neighbours.
                return [self._judge([job])[0] for job in batch]
            # Only the type: the message may quote the user's text.
            log.error(f"A check failed with {type(error).__name__}.")
            return [
                [unchecked(r.id, "The check failed inside the service.") for r in batch[0].rows]
            ]
        return [[next(verdicts) for _ in job.rows] for job in batch]
