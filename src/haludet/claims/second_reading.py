"""Reading a doubtful claim again, with a larger reader."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from haludet.claims.findings import Review
from haludet.claims.verifier import Verifier
from haludet.reading.cache import ReadingCache
from haludet.records.record import Record

_DOUBTFUL = (-2.0, 2.0)
"""In log-odds."""
_LARGE_SHARE = 0.4
"""Two readers err differently, so a blend beats either."""


@dataclass(frozen=True)
class SecondReading:
    verifier: Callable[[], Verifier]
    """Opened when the first claim needs it."""
    suits: Callable[[Record], bool]

    def wants(self, record: Record, review: Review) -> bool:
        return _DOUBTFUL[0] < review.scores.wrong < _DOUBTFUL[1] and self.suits(record)

    def __call__(self, reviews: Sequence[Review], cache: ReadingCache | None) -> list[Review]:
        read = self.verifier()([review.prepared for review in reviews], cache) if reviews else []
        return [
            Review(first.prepared, scores.blended(first.scores, _LARGE_SHARE), "careful")
            for first, scores in zip(reviews, read, strict=True)
        ]
