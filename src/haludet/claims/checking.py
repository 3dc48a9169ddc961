"""Checking each claim of each answer against its evidence."""

from collections.abc import Iterator, Sequence
from itertools import islice

from haludet.claims.features import ClaimFeatures, claim_features
from haludet.claims.findings import Finding, finding
from haludet.claims.preparing import PreparedClaim, Preparer
from haludet.claims.verifier import Verifier
from haludet.reading.cache import ReadingCache
from haludet.records.record import Record

_CLAIMS_AT_ONCE = 96


def read_claims(
    preparer: Preparer, records: Sequence[Record], cache: ReadingCache | None
) -> Iterator[tuple[int, PreparedClaim, ClaimFeatures]]:
    """Each claim with the number of its record, in order."""
    waiting = preparer.prepare(records, cache)
    while batch := list(islice(waiting, _CLAIMS_AT_ONCE)):
        readings = preparer.reader.read([prepared.pair for _, prepared in batch], cache)
        for (row, prepared), reading in zip(batch, readings, strict=True):
            yield row, prepared, claim_features(prepared, reading)


def check_claims(
    preparer: Preparer, verifier: Verifier, records: Sequence[Record], cache: ReadingCache | None
) -> list[list[Finding]]:
    """For each record, what was found about each of its claims."""
    found: list[list[Finding]] = [[] for _ in records]
    for row, prepared, features in read_claims(preparer, records, cache):
        found[row].append(finding(prepared, features, verifier(features)))
    return found
