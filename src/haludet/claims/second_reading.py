"""Reading a doubtful claim again, with more evidence and perhaps a larger reader."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from haludet.claims.findings import Review
from haludet.claims.verifier import Verifier
from haludet.reading.cache import ReadingCache
from haludet.records.record import Record
from haludet.records.verdict import Tier


@dataclass(frozen=True)
class SecondReading:
    verifier: Callable[[], Verifier]
    """Opened when the first claim needs it."""
    tier: Tier
    doubtful: tuple[float, float]
    """It reads the claims whose log-odds lie between these."""
    share: float
    """Of its own scores in the result. Two readings err differently, so a blend beats either."""
    suits: Callable[[Record], bool] = lambda _: True

    def wants(self, record: Record, review: Review) -> bool:
        return self.doubtful[0] < review.scores.wrong < self.doubtful[1] and self.suits(record)

    def __call__(self, reviews: Sequence[Review], cache: ReadingCache | None) -> list[Review]:
        if not reviews:
            return []
        read = self.verifier()([review.prepared for review in reviews], cache)
        return [
            Review(prepared, scores.blended(first.scores, self.share), self.tier)
            for first, (prepared, scores) in zip(reviews, read, strict=True)
        ]
