"""Checkers that read an answer as a whole: how their scores and spans become verdicts."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from haludet.detectors.checker import Checker, Scored, State
from haludet.detectors.conditions import Condition
from haludet.errors import RowError
from haludet.probing.spans.decoding import Located
from haludet.reading.cache import ReadingCache
from haludet.records.record import Record
from haludet.records.refusals import is_refusal
from haludet.records.verdict import CLAIMS_NOTHING, Span, Verdict


class Assessment(NamedTuple):
    score: float
    """Log-odds that the answer is wrong, before calibration."""
    locate: Callable[[], Located] | None
    """Called only when spans will be shown. None without a span head."""


class WholeAnswerChecker[OwnState: State, Models](Checker[OwnState, Models]):
    @abstractmethod
    def assess(
        self, records: Sequence[Record], cache: ReadingCache | None = None
    ) -> Iterator[Assessment | RowError]:
        """One result for each record, in order."""

    def scores(
        self, records: Sequence[Record], cache: ReadingCache | None = None
    ) -> Iterator[Scored | None]:
        for record, result in zip(records, self.assess(records, cache), strict=True):
            yield (
                None if isinstance(result, RowError) else Scored(Condition.of(record), result.score)
            )

    def judge(
        self, records: Sequence[Record], all_spans: bool = False, cache: ReadingCache | None = None
    ) -> list[Verdict]:
        results = zip(records, self.assess(records, cache), strict=True)
        return [self._verdict(record, result, all_spans) for record, result in results]

    def _verdict(self, record: Record, result: Assessment | RowError, all_spans: bool) -> Verdict:
        if isinstance(result, RowError):
            return self.unchecked(record, str(result))
        if not math.isfinite(result.score):
            return self.unchecked(record, "The detector's score is not a number: train it again.")
        answer = record.answer
        kind, probability, reason, _ = self.state.calibration.decide(
            Condition.of(record), result.score
        )
        declines = is_refusal(answer)
        if declines:
            kind, reason = "unsure", CLAIMS_NOTHING
        elif kind == "hallucinated" and reason is None:
            basis = "the context" if record.context else "what the reader knows, with no evidence"
            reason = f"Few right answers score this high against {basis}."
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
        return self.unchecked(record).model_copy(
            update={
                "verdict": kind,
                "probability": round(probability, 6),
                "reason": reason,
                "spans": spans,
                "profile": located.profile if all_spans else [],
            }
        )
