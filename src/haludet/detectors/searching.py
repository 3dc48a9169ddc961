"""Giving a row that brought no evidence what the user's documents hold."""

from collections.abc import Sequence
from pathlib import Path

from haludet.detectors.claims import ClaimsChecker
from haludet.detectors.loading import AnyChecker
from haludet.detectors.retrieval import retrieved
from haludet.documents.indexing import describe_unreadable
from haludet.documents.library import Library
from haludet.errors import HaludetError
from haludet.progress import log
from haludet.records.record import Passage, Record

_NOTHING_FOUND = (Passage(text="…"),)
"""The verifier reads this like any evidence, so calibration says what finding nothing is worth."""


def open_library(path: str | Path, checkers: Sequence[AnyChecker]) -> Library:
    if not any(isinstance(checker, ClaimsChecker) for checker in checkers):
        raise HaludetError("Documents need a detector that checks claims, such as english.")
    library = Library.open(path)
    for line in describe_unreadable(library.unreadable):
        log.warning(f"Not read: {line}")
    return library


def searched(record: Record, library: Library) -> Record:
    context = retrieved(record, library) or _NOTHING_FOUND
    return record.model_copy(
        update={"context": context, "searched": True, "nothing_retrieved": False}
    )
