"""Checking each claim of each answer against its evidence, and doubtful claims once more."""

from collections.abc import Sequence
from itertools import islice
from typing import Protocol

from haludet.claims.findings import Finding, Review, finding
from haludet.claims.preparing import Preparer
from haludet.claims.verifier import Verifier
from haludet.reading.cache import ReadingCache
from haludet.records.record import Record


class Reviewer(Protocol):
    """A slower second opinion."""

    def wants(self, record: Record, review: Review) -> bool:
        """Whether the claim is doubtful enough, and of a kind that it can judge."""

    def __call__(self, reviews: Sequence[Review], cache: ReadingCache | None) -> list[Review]: ...


def check_claims(
    preparer: Preparer,
    verifier: Verifier,
    reviewers: Sequence[Reviewer],
    records: Sequence[Record],
    cache: ReadingCache | None,
) -> list[list[Finding]]:
    """For each record, what was found about each of its claims."""
    found: list[list[Finding]] = [[] for _ in records]
    waiting = preparer.prepare(records)
    while batch := list(islice(waiting, verifier.reader.pairs_at_once)):
        rows, claims = zip(*batch, strict=True)
        reviews = list(map(Review, claims, verifier(claims, cache), strict=True))
        for reviewer in reviewers:
            doubtful = [
                at for at, row in enumerate(rows) if reviewer.wants(records[row], reviews[at])
            ]
            for at, review in zip(
                doubtful, reviewer([reviews[at] for at in doubtful], cache), strict=True
            ):
                reviews[at] = review
        for row, review in zip(rows, reviews, strict=True):
            found[row].append(finding(review))
    return found
