"""A detector's figures on labelled rows, each with an interval and beside what shortcuts achieve."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

import numpy as np

from haludet.arrays import Array
from haludet.detectors.detector import Detector
from haludet.detectors.loading import AnyChecker
from haludet.detectors.probing import ProbingState
from haludet.errors import HaludetError
from haludet.evaluation.audit import audit
from haludet.evaluation.claim_scores import character_figures, claim_figures
from haludet.evaluation.span_scores import span_figures
from haludet.formats.columns import Columns
from haludet.metrics.classification import (
    auroc,
    classification_figures,
    weighted_auroc,
    weighted_f1,
)
from haludet.metrics.intervals import Figure, as_json, bootstrap, share, weighted_mean
from haludet.metrics.shortcuts import shortcut_scores
from haludet.metrics.splits import group_ids, question_digests
from haludet.progress import track
from haludet.reading.cache import ReadingCache
from haludet.records.record import Record
from haludet.records.verdict import Verdict
from haludet.training.labels import labelled_records

Figures = dict[str, Figure]
ALL = "all"
_CHUNK = 32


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
    claims: Figures
    """Figures by character and by claim, for rows with spans."""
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
            "claims": as_json(self.claims),
            "languages": {name: part(name) for name in self.counts if name != ALL},
            "shortcuts": {**as_json(self.shortcuts), "seen_in_training": self.seen_in_training},
        }


def answer_figures(
    labels: Array, verdicts: Sequence[Verdict], shortcuts: dict[str, Array], groups: Array
) -> Figures:
    novelty = [scores for name, scores in shortcuts.items() if "new_words" in name]
    best = max(novelty, key=lambda scores: auroc(labels, scores), default=None)
    probabilities = np.array([verdict.probability for verdict in verdicts])
    kinds = np.array([verdict.verdict for verdict in verdicts])

    wrong, flagged, cleared = labels == 1, kinds == "hallucinated", kinds == "faithful"
    decided, correct = flagged | cleared, np.where(wrong, flagged, cleared)
    empty = np.array([verdict.claims_nothing for verdict in verdicts])

    def figures(weights: Array) -> dict[str, Array]:
        found = classification_figures(weights, labels, probabilities, flagged)
        # `unsure` is never a correct verdict, though it leaves a right answer unflagged.
        by_class = (weighted_mean(weights, correct, among) for among in (wrong, ~wrong))
        found["balanced_accuracy"] = np.mean(list(by_class), 0)
        agreement = classification_figures(weights * decided, labels, probabilities, flagged)
        found |= {name: agreement[name] for name in ("mcc", "kappa")}
        found["surface_auroc"] = weighted_auroc(weights, labels, shortcuts["surface"])
        if best is not None:
            found["word_novelty_auroc"] = weighted_auroc(weights, labels, best)
        return found | {"f1_at_even_odds": weighted_f1(weights, labels, probabilities > 0.5)}

    every = np.ones(len(labels), bool)
    shares = {
        "accuracy": (correct, every),
        "accuracy_when_decided": (correct, decided),
        "sensitivity": (flagged, wrong),
        "specificity": (cleared, ~wrong),
        "right_called_hallucinated": (flagged, ~wrong),
        "right_called_faithful": (cleared, ~wrong),
        "wrong_called_hallucinated": (flagged, wrong),
        "wrong_called_faithful": (cleared, wrong),
        "unsure": ((kinds == "unsure") & ~empty, every),
        "claims_nothing": (empty, every),
    }
    return bootstrap(figures, groups) | {
        name: share(hits[among], groups[among]) for name, (hits, among) in shares.items()
    }


def _layer_signal(members: Sequence[AnyChecker]) -> dict[str, dict[int, float]]:
    return {
        f"{member.name}, {'with' if evidence == 'context' else 'no'} context": dict(
            zip(state.layers, head.layer_auroc, strict=True)
        )
        for member in members
        if isinstance(state := member.state, ProbingState)
        for evidence, head in state.answer_heads.items()
        if head.layer_auroc
    }


def judged(
    detector: Detector, records: Sequence[Record], cache: ReadingCache, all_spans: bool = False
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
    verdicts = judged(detector, records, cache, all_spans=False)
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
            answers[name] = answer_figures(
                labels[chosen],
                [results[at] for at in chosen],
                {shortcut: scores[chosen] for shortcut, scores in easy.items()},
                groups[chosen],
            )
        shortcuts = audit(own, easy, np.array([verdict.probability for verdict in results]))

    spans, claims = {}, {}
    if any(record.spans for record in records):
        marked = [record.spans is not None for record in records]
        own, shown = list(compress(records, marked)), list(compress(verdicts, marked))
        spans = span_figures(own, shown, judged(detector, own, cache, all_spans=True), ALL)
        claims = character_figures(own, shown) | claim_figures(own, shown)

    members = list(dict.fromkeys(map(detector.checker_for, records)))
    trained_on = [member.state.card.questions for member in members]
    names, counts = np.unique([record.lang or "unknown" for record in records], return_counts=True)
    return Evaluation(
        records=records,
        verdicts=verdicts,
        counts={ALL: len(records), **dict(zip(names.tolist(), counts.tolist(), strict=True))},
        answers=answers,
        spans=spans,
        claims=claims,
        shortcuts=shortcuts,
        seen_in_training=int(
            np.isin(question_digests(records), np.concatenate([[0], *trained_on])).sum()
        ),
        layers=_layer_signal(members),
    )
