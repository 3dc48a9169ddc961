"""The one training pipeline: read the rows, fit whichever heads the labels allow, calibrate."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from haludet.arrays import Array
from haludet.detectors.boundary import BoundaryChecker, BoundaryState
from haludet.detectors.calibration import Calibration, Rates
from haludet.detectors.card import Card
from haludet.detectors.checker import Scored
from haludet.detectors.conditions import Condition
from haludet.detectors.detector import Detector
from haludet.detectors.loading import AnyChecker, checker_of_claims, load_checkers
from haludet.detectors.probing import Evidence, ProbingChecker, ProbingState, evidence_of
from haludet.errors import HaludetError, require, validated
from haludet.formats.columns import Columns
from haludet.metrics.splits import group_ids
from haludet.probing.answers.head import AnswerHead, fit_answer_head
from haludet.probing.answers.learners import TREE_LEARNERS
from haludet.probing.features.tokens import fill_cache, read_examples
from haludet.probing.spans.head import fit_span_head
from haludet.progress import log
from haludet.reading.cache import ReadingCache
from haludet.reading.reader import Reader
from haludet.reading.reading import ReadingParts
from haludet.reading.settings import Quantization, Runtime
from haludet.records.record import Record
from haludet.training.boundary import fit_boundary
from haludet.training.calibrate import with_scores
from haludet.training.claims import fit_claims
from haludet.training.labels import (
    FEWEST_SPAN_ROWS,
    answer_shortfall,
    labelled_records,
    teaches_where,
)
from haludet.training.recipes import Recipe, load_recipe

ReadAhead = Callable[[Reader, Sequence[Record], ReadingParts, ReadingCache], None]
"""Fills the cache from elsewhere, such as a cluster."""


def _by_evidence(
    records: list[Record], enough: Callable[[list[Record]], bool]
) -> dict[Evidence, list[Record]]:
    """Apart if rows with and without context each suffice for a head; otherwise together."""
    parts: dict[Evidence, list[Record]] = {"context": [], "none": []}
    for record in records:
        parts[evidence_of(record)].append(record)
    if all(map(enough, parts.values())):
        return parts
    return {max(parts, key=lambda name: len(parts[name])): records} if enough(records) else {}


def _fit_probing(
    records: list[Record],
    reader: Reader,
    recipe: Recipe,
    rates: Rates,
    cache: ReadingCache,
    read_ahead: ReadAhead | None,
) -> AnyChecker:
    labelled = [record for record in records if record.label is not None] if recipe.answers else []
    marked = list(filter(teaches_where, records)) if recipe.spans else []
    whether = _by_evidence(labelled, lambda rows: answer_shortfall(rows) is None)
    where = _by_evidence(marked, lambda rows: len(rows) >= FEWEST_SPAN_ROWS)
    if not whether and not where:
        raise HaludetError(
            answer_shortfall(labelled) if recipe.answers and not marked else _too_few_spans(marked)
        )
    if labelled and not whether:
        log.warning(f"Only the span head is trained. {answer_shortfall(labelled)}")
    parts = ReadingParts(tuple(sorted(set(recipe.layers or ()))) or reader.standard_layers)
    if read_ahead:
        read_ahead(reader, records, parts, cache)
    fill_cache(reader, records, parts, cache)

    answer_heads: dict[Evidence, AnswerHead] = {}
    held_out: list[Array] = []
    for evidence, rows in whether.items():
        assert recipe.answers
        labels, examples = (
            np.array([row.label for row in rows]),
            partial(read_examples, reader, rows, parts, cache),
        )
        answer_heads[evidence], scores = fit_answer_head(
            recipe.answers, examples, labels, group_ids(rows), reader.frozen.device, recipe.seed
        )
        held_out.append(scores)
    span_heads = {
        evidence: fit_span_head(
            recipe.spans,
            partial(read_examples, reader, rows, parts, cache),
            rows,
            group_ids(rows),
            recipe.seed,
        )
        for evidence, rows in where.items()
        if recipe.spans
    }
    state = ProbingState(
        reader=reader.spec,
        layers=parts.layers,
        answer_heads=answer_heads,
        span_heads=span_heads,
        calibration=Calibration(rates=rates),
        card=Card.of(recipe.name, records),
    )
    checker = ProbingChecker(state, recipe.name, lambda: reader)
    if not whether:
        return checker
    used = [record for rows in whether.values() for record in rows]
    scored = list(
        map(Scored, map(Condition.of, used), np.concatenate(held_out).tolist(), strict=True)
    )
    return with_scores(checker, used, scored, rates, recipe.thresholds)


def _too_few_spans(marked: Sequence[Record]) -> str:
    return f"Training spans needs {FEWEST_SPAN_ROWS} rows with spans, and there are {len(marked)}: add more."


def _fit_boundary(
    records: list[Record], reader: Reader, recipe: Recipe, rates: Rates
) -> AnyChecker:
    assert recipe.boundary
    marked = list(filter(teaches_where, records))
    if len(marked) < FEWEST_SPAN_ROWS:
        raise HaludetError(_too_few_spans(marked))
    state = BoundaryState(
        reader=reader.spec,
        settings=recipe.boundary,
        runs=fit_boundary(reader.frozen, recipe.boundary, marked, recipe.seed),
        calibration=Calibration(rates=rates),
        card=Card.of(recipe.name, marked),
    )
    return BoundaryChecker(state, recipe.name, partial(state.open_models, reader.frozen.runtime))


def train(
    rows: Any,
    reader: str | Path | Reader | None = None,
    recipe: Recipe | str | Path | None = None,
    *,
    start_from: str | Path | None = None,
    revision: str | None = None,
    quantization: Quantization | None = None,
    window: int | None = None,
    columns: Columns | None = None,
    cache: ReadingCache | None = None,
    read_ahead: ReadAhead | None = None,
    false_alarms: float = 0.1,
    misses: float = 0.1,
    **runtime: Any,
) -> Detector:
    """Train a detector on rows with a `label`, `spans` or both.

    `reader` is any Hugging Face causal LM or encoder; `runtime` holds the fields of `Runtime`.
    In its place, `start_from` names a detector whose verifier goes on learning, by the `claims` recipe.
    """
    recipe = load_recipe(recipe or ("claims" if start_from else "default"))
    if (reader is None) == (start_from is None):
        raise HaludetError("Name either a reader, or a detector to continue from.")
    if start_from and (not recipe.claims or revision or quantization or window):
        raise HaludetError(
            "Continuing from a detector takes the claims recipe, and keeps its reader as it is."
        )
    if read_ahead and (recipe.claims or recipe.boundary):
        raise HaludetError(f"The {recipe.name} recipe trains on one machine: leave out --ray.")
    rates = validated(Rates, {"false_alarms": false_alarms, "misses": misses})
    records = labelled_records(rows, columns)
    if empty := sum(not record.answer.strip() for record in records):
        log.warning(f"{empty:,} rows have an empty answer and are left out.")
        records = [record for record in records if record.answer.strip()]
    if recipe.answers and {*recipe.answers.learners} & {*TREE_LEARNERS}:
        require("treelite", "paper")
    cache = cache or ReadingCache()
    if start_from and recipe.claims:
        running, checkers = validated(Runtime, runtime), load_checkers(start_from, **runtime)
        start = checker_of_claims(checkers)
        tuned = fit_claims(records, start, recipe.claims, rates, running, cache, recipe.seed)
        # What it knows about answers without evidence stays.
        kept = [c for c in checkers if c is not start]
        return Detector(recipe.name, [*kept, tuned], running.device)
    if isinstance(reader, Reader):
        spec, running = reader.spec, reader.frozen.runtime
    else:
        spec = recipe.reader_spec(
            records, model=str(reader), revision=revision, quantization=quantization, window=window
        )
        running = validated(Runtime, runtime)
    checker: AnyChecker
    if recipe.claims:
        checker = fit_claims(records, spec, recipe.claims, rates, running, cache, recipe.seed)
    else:
        reader = reader if isinstance(reader, Reader) else Reader(spec, running)
        checker = (
            _fit_boundary(records, reader, recipe, rates)
            if recipe.boundary
            else _fit_probing(records, reader, recipe, rates, cache, read_ahead)
        )
    return Detector(recipe.name, [checker], running.device)
