"""Judging claims with a fine-tuned reader: whether each is wrong, in what way, and in which words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from haludet.arrays import Array
from haludet.claims.preparing import PreparedClaim
from haludet.learning.fitted import Fitted
from haludet.reading.cache import ReadingCache
from haludet.reading.pair_network import Tuning
from haludet.reading.pairs import PairReader, PairReading
from haludet.reading.settings import ReaderSpec, Runtime


class Scores(NamedTuple):
    wrong: float
    """Log-odds."""
    contradicted: float
    """Log-odds, as against unsupported, given that it is wrong."""
    words: Array
    """Log-odds for each of the sentence's own terms."""
    deciding: dict[int, float]
    """By the number of each statement that was read, the chance that it is the one that decides."""


class VerifierState(Fitted):
    tuning: Tuning
    blend: tuple[float, float, float] = (1.0, 0.0, 0.0)
    """A claim's log-odds weigh its head's and its worst word's, and add a constant."""
    screen: ScreenState | None = None


class ScreenState(Fitted):
    """A small verifier that reads every claim first."""

    reader: ReaderSpec
    verifier: VerifierState
    clears_below: float
    """In log-odds. Only the other claims reach the main verifier."""


def _overlap(ranges: Sequence[tuple[int, int]], offsets: Array) -> Array:
    """[ranges, tokens]"""
    edges = np.reshape(ranges, (-1, 2))
    return np.asarray((offsets[:, 0] < edges[:, 1:]) & (offsets[:, 1] > edges[:, :1]))


def scores_of(prepared: PreparedClaim, reading: PairReading, blend: Sequence[float]) -> Scores:
    offsets = reading.offsets - len(prepared.claim.question)
    inside = _overlap([(term.start, term.end) for term in prepared.own_terms], offsets)
    inside[~inside.any(1), 0] = True  # A small window may have cut it off.
    words = inside @ reading.wrong_tokens / inside.sum(1)
    statements = [prepared.premise.ranges[at] for at in prepared.chosen]
    deciding = _overlap(statements, reading.evidence_offsets) @ reading.deciding_tokens
    return Scores(
        float(np.dot(blend, [reading.wrong[0], words.max(), 1])),
        float(reading.contradicted[0]),
        words,
        dict(zip(prepared.chosen, deciding.tolist(), strict=True)),
    )


@dataclass(frozen=True)
class Verifier:
    state: VerifierState
    reader: PairReader
    screen: Verifier | None = None

    @classmethod
    def open(cls, state: VerifierState, spec: ReaderSpec, runtime: Runtime) -> Verifier:
        first = state.screen
        screen = cls.open(first.verifier, first.reader, runtime) if first else None
        return cls(state, PairReader(spec, runtime, state.tuning), screen)

    def __call__(self, claims: Sequence[PreparedClaim], cache: ReadingCache | None) -> list[Scores]:
        scores: dict[int, Scores] = {}
        if self.screen and self.state.screen:
            screened, limit = self.screen(claims, cache), self.state.screen.clears_below
            scores = {at: own for at, own in enumerate(screened) if own.wrong < limit}
        rest = [at for at in range(len(claims)) if at not in scores]
        readings = self.reader.read([claims[at].pair for at in rest], cache)
        for at, reading in zip(rest, readings, strict=True):
            scores[at] = scores_of(claims[at], reading, self.state.blend)
        return [scores[at] for at in range(len(claims))]
