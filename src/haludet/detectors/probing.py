"""A frozen reader with trained heads."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Literal

import numpy as np

from haludet.arrays import logit
from haludet.detectors.checker import State
from haludet.detectors.whole_answers import Assessment, WholeAnswerChecker
from haludet.errors import HaludetError, RowError, first_line
from haludet.probing.answers.head import AnswerHead
from haludet.probing.features.tokens import Example
from haludet.probing.spans.head import SpanHead
from haludet.reading.cache import ReadingCache
from haludet.reading.reader import Reader
from haludet.reading.reading import Reading, ReadingParts
from haludet.reading.settings import Runtime
from haludet.records.record import Record

Evidence = Literal["context", "none"]
"""Judging against a passage and judging from memory are different tasks, so each has its heads."""

_HEAD_BATCH = 32


def evidence_of(record: Record) -> Evidence:
    return "context" if record.context else "none"


def _suited[Head](heads: dict[Evidence, Head], evidence: Evidence) -> Head | None:
    return heads.get(evidence) or next(iter(heads.values()), None)


class ProbingState(State):
    kind: Literal["probing"] = "probing"
    layers: tuple[int, ...]
    answer_heads: dict[Evidence, AnswerHead]
    span_heads: dict[Evidence, SpanHead]

    @property
    def parts(self) -> ReadingParts:
        settings = [head.settings for head in self.answer_heads.values()]
        return ReadingParts(
            self.layers,
            trajectory=any(each.network for each in settings),
            predictions=bool(self.span_heads) or any(each.log_probabilities for each in settings),
        )

    def open_models(self, runtime: Runtime) -> Reader:
        return Reader(self.reader, runtime)


class ProbingChecker(WholeAnswerChecker[ProbingState, Reader]):
    def assess(
        self, records: Sequence[Record], cache: ReadingCache | None = None
    ) -> Iterator[Assessment | RowError]:
        pairs = zip(records, self.models.read(records, self.state.parts, cache), strict=True)
        while batch := list(islice(pairs, _HEAD_BATCH)):
            rows = [Example(record, r) if isinstance(r, Reading) else r for record, r in batch]
            try:
                scored = iter(self._assess([row for row in rows if isinstance(row, Example)]))
            except (ValueError, IndexError, KeyError, RuntimeError) as error:
                raise HaludetError(
                    f"The heads of {self.name} don't fit its reader ({first_line(error)}): "
                    "restore it, or train again."
                ) from error
            yield from (next(scored) if isinstance(row, Example) else row for row in rows)

    def _assess(self, examples: list[Example]) -> list[Assessment]:
        results: dict[int, Assessment] = {}
        for evidence in {evidence_of(example.record) for example in examples}:
            chosen = {at: e for at, e in enumerate(examples) if evidence_of(e.record) == evidence}
            answer_head = _suited(self.state.answer_heads, evidence)
            span_head = _suited(self.state.span_heads, evidence)
            locators = [partial(span_head, e) if span_head else None for e in chosen.values()]
            if answer_head:
                scores = answer_head(list(chosen.values()))
            else:
                scores = logit(np.array([locate().highest for locate in locators if locate]))
            results |= zip(
                chosen, map(Assessment, scores.tolist(), locators, strict=True), strict=True
            )
        return [results[at] for at in range(len(examples))]
