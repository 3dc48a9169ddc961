"""A detector with its own weights and calibration: how its scores and spans become verdicts."""

import copy
import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Generic, NamedTuple, Self, TypeVar

from haludet.detectors import storage
from haludet.detectors.base import Detector
from haludet.detectors.calibration import Calibration
from haludet.detectors.card import Card
from haludet.detectors.conditions import Condition
from haludet.errors import RowError
from haludet.fitted import Fitted
from haludet.probing.spans.decoding import Located
from haludet.reading.cache import ReadingCache
from haludet.reading.settings import ReaderSpec
from haludet.records.record import Record
from haludet.records.refusals import is_refusal
from haludet.records.verdict import Span, Verdict


class State(Fitted):
    """All that a detector folder holds."""

    reader: ReaderSpec
    calibration: Calibration
    card: Card


class Assessment(NamedTuple):
    score: float
    """Log-odds that the answer is wrong, before calibration."""
    locate: Callable[[], Located] | None
    """Called only when spans will be shown. None without a span head."""


OwnState = TypeVar("OwnState", bound=State)


class TrainedDetector(Detector, Generic[OwnState]):
    def __init__(self, state: OwnState, name: str) -> None:
        self.state, self.name = state, name

    @abstractmethod
    def assess(
        self, records: Sequence[Record], cache: ReadingCache | None = None
    ) -> Iterator[Assessment | RowError]:
        """One result for each record, in order."""

    def judge(
        self, records: Sequence[Record], all_spans: bool = False, cache: ReadingCache | None = None
    ) -> list[Verdict]:
        results = zip(records, self.assess(records, cache), strict=True)
        return [self._verdict(record, result, all_spans) for record, result in results]

    def _verdict(self, record: Record, result: Assessment | RowError, all_spans: bool) -> Verdict:
        answer = record.answer
        blank = Verdict(
            id=record.id or "",
            verdict="unchecked",
            lang=record.lang,
            detector=self.name,
            answer=answer,
        )
        if isinstance(result, RowError):
            return blank.model_copy(update={"reason": str(result)})
        if not math.isfinite(result.score):
            return blank.model_copy(
                update={"reason": "The detector's score is not a number: train it again."}
            )
        kind, probability, reason = self.state.calibration.decide(
            Condition.of(record), result.score
        )
        declines = is_refusal(answer)
        if declines:
            kind, reason = "unsure", "The answer declines to answer, so it makes no claim to check."
        located = Located([], [])
        if all_spans or (kind != "faithful" and not declines):
            if result.locate:
                located = result.locate()
            if not located.spans and (kind == "hallucinated" or (all_spans and not result.locate)):
                located = Located([(0, len(answer), 1.0)], [(0, len(answer), 1.0)])
        scale = 1.0 if all_spans else probability
        spans = [
            Span(start=a, end=b, text=answer[a:b], probability=round(p * scale, 6))
            for a, b, p in located.spans
        ]
        return blank.model_copy(
            update={
                "verdict": kind,
                "probability": round(probability, 6),
                "reason": reason,
                "spans": spans,
                "profile": located.profile if all_spans else [],
            }
        )

    def with_state(self, **parts: object) -> Self:
        """A copy with parts of its state replaced. It shares the loaded reader."""
        other = copy.copy(self)
        other.state = self.state.model_copy(update=parts)
        return other

    def warm_up(self) -> None:
        self.check_many([{"question": "Is the reader loaded?", "answer": a} for a in ("Yes", "No")])

    def save_pretrained(self, folder: str | Path, overwrite: bool = False) -> None:
        card = self.state.card.markdown(self.state.reader.model, self.state.reader.revision)
        storage.write(Path(folder), self.state, card, overwrite)
