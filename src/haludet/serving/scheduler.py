"""Sharing the detector fairly, so that a large request can't starve small ones."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from haludet.detectors.detector import Detector
from haludet.reading.cache import MemoryCache
from haludet.records.record import Record
from haludet.records.verdict import Verdict
from haludet.serving.telemetry import Telemetry
from haludet.serving.worker import Job, Parsed, Worker

SMALL_TOKENS = 2_500
"""An answer of about 200 words, with its evidence."""
HUGE_TOKENS = 10_000
_BYTES_PER_TOKEN = 4
_READ_PER_CLAIM_TOKEN = 8
_COST_WITHOUT_EVIDENCE = 3
"""Rows without evidence go to a reader about three times as large."""


class Overloaded(Exception):
    """The queue has no room."""


def tokens_to_read(row: Parsed, already_read: int = 0) -> int:
    """An estimate. Each claim is read beside a little of the evidence; the rest is only searched."""
    if not isinstance(row, Record):
        return 1
    if not row.context:
        whole = len((row.question + row.answer).encode()) // _BYTES_PER_TOKEN
        return 10 + whole * _COST_WITHOUT_EVIDENCE
    new = len(row.answer[already_read:].encode()) // _BYTES_PER_TOKEN
    return 10 + new * _READ_PER_CLAIM_TOKEN + row.size // 100


class Scheduler:
    """Small requests go first. Large ones take turns, about a second's worth of tokens each.

    A huge row can't be divided, so a third worker takes those, and they delay only each other.
    """

    def __init__(self, detector: Detector, capacity: int, telemetry: Telemetry) -> None:
        self.capacity, self._telemetry = capacity, telemetry
        self._small = Worker(detector, telemetry)
        self._large = Worker(detector, telemetry, yields_to=self._small)
        self._huge = Worker(detector, telemetry, yields_to=self._small)
        self._waiting: Counter[str] = Counter()
        telemetry.queued.set_function(self._waiting.total)
        self._small.warm_up()

    async def run(self) -> None:
        await asyncio.gather(self._small.run(), self._large.run(), self._huge.run())

    @property
    def has_room(self) -> bool:
        """Whether the queue can take one more small request."""
        return self._waiting["live"] < self.capacity

    @contextmanager
    def _admitted(self, rows: Sequence[Parsed], tokens: int) -> Iterator[None]:
        # Files have their own allowance, so that one can't shut out live traffic.
        kind = "files" if len(rows) > 1 and tokens > SMALL_TOKENS else "live"
        # A long row counts as several, so that the queue bounds memory as well as waiting.
        weight = sum(1 + (row.size // 50_000 if isinstance(row, Record) else 0) for row in rows)
        if self._waiting[kind] and self._waiting[kind] + weight > self.capacity:
            raise Overloaded
        self._waiting[kind] += weight
        try:
            yield
        finally:
            self._waiting[kind] -= weight

    def _worker(self, tokens: int) -> Worker:
        if tokens <= SMALL_TOKENS:
            return self._small
        return self._large if tokens <= HUGE_TOKENS else self._huge

    async def check(self, rows: Sequence[Parsed], all_spans: bool = False) -> list[Verdict]:
        tokens = list(map(tokens_to_read, rows))
        is_small = sum(tokens) <= SMALL_TOKENS
        verdicts: list[Verdict] = []
        with self._admitted(rows, sum(tokens)):
            # A request queues one part at a time, so that others get their turns in between.
            while (start := len(verdicts)) < len(rows):
                room = SMALL_TOKENS if is_small else self._large.batch_tokens
                end, taken = start + 1, tokens[start]
                while end < len(rows) and taken + tokens[end] <= room:
                    end, taken = end + 1, taken + tokens[end]
                is_part = not is_small and max(tokens[start:end]) <= HUGE_TOKENS
                worker = self._large if is_part else self._worker(taken)
                verdicts += await worker.check(Job(rows[start:end], taken, all_spans))
                self._telemetry.count(verdicts[start:])
        return verdicts

    async def check_again(self, record: Record, memory: MemoryCache, already_read: int) -> Verdict:
        """For an answer that has grown: `memory` holds the readings of its first characters."""
        tokens = tokens_to_read(record, already_read)
        with self._admitted([record], tokens):
            (verdict,) = await self._worker(tokens).check(Job([record], tokens, memory=memory))
        return verdict
