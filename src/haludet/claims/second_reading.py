"""Reading a doubtful claim again, with a larger reader."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from haludet.claims.findings import Review
from haludet.claims.verifier import Scores, Verifier
from haludet.reading.cache import ReadingCache
from haludet.records.record import Record

_DOUBTFUL = (-2.0, 2.0)
"""In log-odds."""
_LARGE_SHARE = 0.4
_LARGE_NEUTRAL = -1.0
"""The large reader's mean on doubtful claims. Both numbers are from a logistic fit on development claims."""


def _combined(first: Scores, large: Scores) -> Scores:
    """The second opinion adds to the first. An average would pull a claim that both doubt to the middle."""
    return Scores(
        first.wrong + _LARGE_SHARE * (large.wrong - _LARGE_NEUTRAL),
        first.contradicted + _LARGE_SHARE * (large.contradicted - first.contradicted),
        first.words + _LARGE_SHARE * (large.words - first.words),
        first.deciding,
    )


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
            Review(first.prepared, _combined(first.scores, scores), "careful")
            for first, scores in zip(reviews, read, strict=True)
        ]
