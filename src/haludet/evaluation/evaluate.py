"""A detector's figures on labelled rows, each with an interval and beside what shortcuts achieve."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

import numpy as np

from haludet.arrays import Array
from haludet.detectors.base import Detector
from haludet.detectors.probing import ProbingState
from haludet.detectors.router import Router
from haludet.detectors.trained import TrainedDetector
from haludet.errors import HaludetError
from haludet.evaluation.audit import audit
from haludet.evaluation.span_scores import span_figures
from haludet.formats.columns import Columns
from haludet.metrics.classification import classification_figures, weighted_auroc
from haludet.metrics.intervals import Figure, as_json, bootstrap, weighted_mean
from haludet.metrics.shortcuts import shortcut_scores
from haludet.metrics.splits import group_ids, question_digests
from haludet.progress import track
from haludet.reading.cache import ReadingCache
from haludet.records.record import Record
from haludet.records.verdict import Verdict
from haludet.training.labels import labelled_records

Figures = dict[str, Figure]
ALL = "all"
_CHUNK = 256


@dataclass(frozen=True)
class Evaluation:
    records: list[Record]
    verdicts: list[Verdict]
    counts: dict[str, int]
    """Rows by language, and under `ALL`."""
    answers: dict[str, Figures]
    """Answer-level figures by language, and under `ALL`."""
    spans: dict[str, Figures]
    """Span figures by language, and their mean under `ALL`."""
    shortcuts: Figures
    seen_in_training: int
    layers: dict[str, dict[int, float]]
    """Each answer head's cross-validated AUROC by layer, from its training."""

    @property
    def unchecked(self) -> int:
        return sum(verdict.probability is None for verdict in self.verdicts)

    def as_json(self) -> dict[str, Any]:
        def part(name: str) -> dict[str, Any]:
            return {
                "rows": self.counts[name],
                **as_json(self.answers.get(name, {}) | self.spans.get(name, {})),
            }

        return part(ALL) | {
            "unchecked": self.unchecked,
            "languages": {name: part(name) for name in self.counts if name != ALL},
            "shortcuts": {**as_json(self.shortcuts), "seen_in_training": self.seen_in_training},
        }


def _answer_figures(
    labels: Array, verdicts: Sequence[Verdict], surface: Array, groups: Array
) -> Figures:
    probabilities = np.array([verdict.probability for verdict in verdicts])
    kinds = np.array([verdict.verdict for verdict in verdicts])

    def figures(weights: Array) -> dict[str, Array]:
        found = classification_figures(weights, labels, probabilities, kinds == "hallucinated")
        found["surface_auroc"] = weighted_auroc(weights, labels, surface)
        for truth, label in (("right", 0), ("wrong", 1)):
            for kind in ("hallucinated", "faithful"):
                found[f"{truth}_called_{kind}"] = weighted_mean(
                    weights, kinds == kind, labels == label
                )
        return found | {"unsure": weighted_mean(weights, kinds == "unsure")}

    return bootstrap(figures, groups)


def _layer_signal(members: Sequence[Detector]) -> dict[str, dict[int, float]]:
    return {
        f"{member.name}, {'with' if evidence == 'context' else 'no'} context": dict(
            zip(state.layers, head.layer_auroc, strict=True)
        )
        for member in members
        if isinstance(member, TrainedDetector) and isinstance(state := member.state, ProbingState)
        for evidence, head in state.answer_heads.items()
        if head.layer_auroc
    }


def _judged(
    detector: Detector, records: Sequence[Record], cache: ReadingCache, all_spans: bool
) -> list[Verdict]:
    chunks = (
        detector.judge(records[at : at + _CHUNK], all_spans, cache)
        for at in range(0, len(records), _CHUNK)
    )
    return list(track(chain.from_iterable(chunks), "Checking", len(records)))


def evaluate(
    detector: Detector,
    rows: Any,
    *,
    columns: Columns | None = None,
    cache: ReadingCache | None = None,
) -> Evaluation:
    records, cache = labelled_records(rows, columns), cache or ReadingCache()
    verdicts = _judged(detector, records, cache, all_spans=False)
    if all(verdict.probability is None for verdict in verdicts):
        raise HaludetError(f"No row could be checked. {verdicts[0].reason}")

    scored = [
        (r, v)
        for r, v in zip(records, verdicts, strict=True)
        if r.label is not None and v.probability is not None
    ]
    answers: dict[str, Figures] = {}
    shortcuts: Figures = {}
    if scored:
        own, results = (list(part) for part in zip(*scored, strict=True))
        labels, groups = np.array([record.label for record in own]), group_ids(own)
        languages = np.array([record.lang or "unknown" for record in own])
        easy = shortcut_scores(own, labels, groups)
        for name in [ALL, *np.unique(languages).tolist()]:
            chosen = np.flatnonzero((languages == name) | (name == ALL))
            answers[name] = _answer_figures(
                labels[chosen],
                [results[at] for at in chosen],
                easy["surface"][chosen],
                groups[chosen],
            )
        shortcuts = audit(own, easy, np.array([verdict.probability for verdict in results]))

    spans = {}
    if any(record.spans for record in records):
        marked = [record.spans is not None for record in records]
        own, shown = list(compress(records, marked)), list(compress(verdicts, marked))
        spans = span_figures(own, shown, _judged(detector, own, cache, all_spans=True), ALL)

    members = list(detector.loaded.values()) if isinstance(detector, Router) else [detector]
    trained_on = [
        member.state.card.questions for member in members if isinstance(member, TrainedDetector)
    ]
    names, counts = np.unique([record.lang or "unknown" for record in records], return_counts=True)
    return Evaluation(
        records=records,
        verdicts=verdicts,
        counts={ALL: len(records), **dict(zip(names.tolist(), counts.tolist(), strict=True))},
        answers=answers,
        spans=spans,
        shortcuts=shortcuts,
        seen_in_training=int(
            np.isin(question_digests(records), np.concatenate([[0], *trained_on])).sum()
        ),
        layers=_layer_signal(members),
    )
