"""One trained way of checking answers, with its calibration. A detector has one or two."""

import copy
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

from haludet.detectors.calibration import Calibration
from haludet.detectors.card import Card
from haludet.detectors.conditions import Condition
from haludet.learning.fitted import Fitted
from haludet.reading.cache import ReadingCache
from haludet.reading.settings import ReaderSpec
from haludet.records.record import Record
from haludet.records.verdict import Verdict


class State(Fitted):
    """All that is stored of a checker."""

    reader: ReaderSpec
    calibration: Calibration
    card: Card

    @property
    def readers(self) -> list[ReaderSpec]:
        """Every model that it downloads."""
        return [self.reader]


class Scored(NamedTuple):
    condition: Condition
    score: float
    """Log-odds that the answer is wrong, before calibration."""


class Checker[OwnState: State, Models](ABC):
    def __init__(self, state: OwnState, name: str, open_models: Callable[[], Models]) -> None:
        """`open_models` runs on first use: a file may need only one of a detector's checkers."""
        self.state, self.name = state, name
        self._open, self._lock = open_models, threading.Lock()
        self._opened: list[Models] = []

    @property
    def models(self) -> Models:
        with self._lock:
            if not self._opened:
                self._opened.append(self._open())
        return self._opened[0]

    @abstractmethod
    def scores(
        self, records: Sequence[Record], cache: ReadingCache | None = None
    ) -> Iterator[Scored | None]:
        """What calibration needs of each record; None where there is no score."""

    @abstractmethod
    def judge(
        self, records: Sequence[Record], all_spans: bool = False, cache: ReadingCache | None = None
    ) -> list[Verdict]:
        """Verdicts for records whose languages are already identified."""

    def unchecked(self, record: Record, reason: str | None = None) -> Verdict:
        return Verdict(
            id=record.id or "",
            verdict="unchecked",
            lang=record.lang,
            detector=self.name,
            answer=record.answer,
            reason=reason,
        )

    def with_state(self, **parts: object) -> Self:
        """A copy with parts of its state replaced. It shares the loaded models."""
        other = copy.copy(self)
        other.state = self.state.model_copy(update=parts)
        return other
