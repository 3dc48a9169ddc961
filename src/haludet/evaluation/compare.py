"""Many methods on the same splits, with paired differences. A stopped run resumes."""

import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from itertools import compress
from typing import Any

import numpy as np

from haludet.arrays import Array
from haludet.baselines.bench import Factory, Resource, Workbench
from haludet.errors import HaludetError, first_line
from haludet.evaluation.audit import audit
from haludet.generation.journal import Journalled
from haludet.metrics.classification import auroc, weighted_auroc
from haludet.metrics.intervals import Figure, as_json, bootstrap
from haludet.metrics.shortcuts import shortcut_scores
from haludet.metrics.splits import assign_folds, group_ids, question_digests
from haludet.probing.features.tokens import fill_cache
from haludet.progress import log
from haludet.reading.layout import LAYOUT_VERSION
from haludet.reading.reading import ReadingParts
from haludet.records.record import Record
from haludet.resume import ResumeStore

Split = tuple[Sequence[Record], Array]
"""Training rows, and the positions of the test rows to score after training on them."""


@dataclass
class Result:
    scores: Array | None = None
    passes: float | None = None
    seconds: float | None = None
    """To score one row, shared reading and sampling included."""
    error: str | None = None
    figures: dict[str, Figure] = field(default_factory=dict)


@dataclass(frozen=True)
class Comparison:
    test: Sequence[Record]
    methods: dict[str, Result]
    best: str | None
    shortcuts: dict[str, Figure]
    seen_in_training: int

    def as_json(self) -> dict[str, Any]:
        return {
            "rows": len(self.test),
            "best": self.best,
            "methods": {
                name: {
                    "auroc": None,
                    **as_json(result.figures),
                    "forward_passes": result.passes,
                    "seconds_per_row": result.seconds,
                    "error": result.error,
                }
                for name, result in self.methods.items()
            },
            "shortcuts": {**as_json(self.shortcuts), "seen_in_training": self.seen_in_training},
        }


def labels_of(records: Sequence[Record]) -> Array:
    return np.array([record.label for record in records])


def _remembered(
    bench: Workbench, key: object, work: Callable[[], dict[str, Any]]
) -> dict[str, Any]:
    reader = bench.reader.spec.identity, bench.reader.frozen.dtype, LAYOUT_VERSION
    scope = repr((version("haludet"), reader, key))
    # A file for each piece of work, so that runs on other rows or methods don't lock it.
    with ResumeStore(bench.folder / hashlib.sha256(scope.encode()).hexdigest()[:32]) as store:
        if (result := store.get(scope)) is None:
            store.put(scope, result := work())
    return dict(result)


def _shared_seconds(bench: Workbench, resource: Resource, test: Sequence[Record]) -> float:
    """Seconds a row of shared work, timed on a few rows, since the real run may use the cache."""
    rows = test[:8] if resource == "samples" else test[:32]
    reader = bench.bare_reader if resource == "bare reading" else bench.reader

    def work() -> dict[str, Any]:
        list(reader.read(rows[:2]))
        start = time.perf_counter()
        if resource == "samples":
            bench.samples(rows, Journalled(bench.writer.generator))
        else:
            list(reader.read(rows))
        return {"seconds": (time.perf_counter() - start) / len(rows)}

    return float(_remembered(bench, (resource, [r.fingerprint for r in rows]), work)["seconds"])


def _run(
    bench: Workbench, factory: Factory, splits: Sequence[Split], test: Sequence[Record]
) -> dict[str, Any]:
    scores, seconds = np.zeros(len(test)), 0.0
    for training, positions in splits:
        method, rows = (
            factory(bench).fit(training, labels_of(training)),
            [test[at] for at in positions],
        )
        if "samples" in method.uses:
            bench.samples(rows)
        if "bare reading" in method.uses:
            fill_cache(bench.bare_reader, rows, ReadingParts(()), bench.cache)
        start = time.perf_counter()
        scores[positions] = method.score(rows)
        seconds += time.perf_counter() - start
    if not np.isfinite(scores).all():
        raise HaludetError("It gave scores that are not numbers.")
    shared = sum(_shared_seconds(bench, resource, test) for resource in method.uses)
    return {
        "scores": scores.tolist(),
        "passes": method.passes,
        "seconds": seconds / len(test) + shared,
    }


def run_method(
    bench: Workbench, name: str, factory: Factory, splits: Sequence[Split], test: Sequence[Record]
) -> Result:
    """A failure is reported in the result, and tried again on the next run."""
    rows = [
        [(r.fingerprint, r.label, r.group, r.spans) for r in part]
        for part in (test, *(training for training, _ in splits))
    ]
    key = name, getattr(factory, "args", None), rows, bench.nli_model, list(bench.passages)
    work = partial(_run, bench, factory, splits, test)
    ours = getattr(factory, "func", factory).__module__.startswith("haludet.")
    log.info(f"Running {name}")
    try:
        # Users edit their own baselines between runs, so those are never remembered.
        found = _remembered(bench, key, work) if ours else work()
    except Exception as error:
        log.warning(f"{name} failed: {first_line(error)}.")
        return Result(error=first_line(error))
    return Result(np.array(found["scores"]), found["passes"], found["seconds"])


def rank(methods: dict[str, Result], test: Sequence[Record]) -> str | None:
    """Give each result its AUROC and its paired difference from the best, whose name is returned."""
    labels = labels_of(test)
    scores = {name: result.scores for name, result in methods.items() if result.scores is not None}
    best = max(scores, key=lambda name: auroc(labels, scores[name]), default=None)

    def figures(name: str, weights: Array) -> dict[str, Array]:
        own, top = (weighted_auroc(weights, labels, scores[each]) for each in (name, best or name))
        return {"auroc": own, "difference": own - top}

    for name in scores:
        methods[name].figures = bootstrap(partial(figures, name), group_ids(test))
    return best


def compare(
    bench: Workbench,
    methods: Mapping[str, Factory],
    records: Sequence[Record],
    test: Sequence[Record] | None = None,
) -> Comparison:
    """Trained on `records` and scored on `test`; with no `test`, by five folds split by question."""
    for rows in (records, test or records):
        if len({*labels_of(rows)} & {0, 1}) < 2 or None in labels_of(rows):
            raise HaludetError(
                "Comparing needs a label on every row, and both right and hallucinated ones."
            )
    seen = 0
    splits: list[Split]
    if test is None:
        test, folds = records, assign_folds(group_ids(records), labels_of(records))
        splits = [
            (list(compress(records, folds != k)), np.flatnonzero(folds == k))
            for k in np.unique(folds)
        ]
        everything = records
    else:
        splits, everything = [(records, np.arange(len(test)))], [*records, *test]
        seen = int(np.isin(question_digests(test), question_digests(records)).sum())
    # Read every row now, so that no method's time includes it.
    fill_cache(bench.reader, everything, ReadingParts(bench.reader.standard_layers), bench.cache)
    results = {
        name: run_method(bench, name, factory, splits, test) for name, factory in methods.items()
    }
    best, scores = rank(results, test), None
    if best:
        scores = results[best].scores
    easy = shortcut_scores(test, labels_of(test), group_ids(test))
    return Comparison(
        test, results, best, {} if scores is None else audit(test, easy, scores), seen
    )
