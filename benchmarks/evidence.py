"""The figures on answers with evidence: python -m benchmarks.evidence [SET...] [--whole]

The bundled detectors run with default settings, on test files only. Readings are cached.
`grounded` is sampled, so that two cores finish; --whole reads all of it.
"""

import sys
from functools import partial

import numpy as np

import haludet
from benchmarks import splits
from benchmarks.common import chosen, load, print_table
from haludet.evaluation.claim_scores import character_figures, claim_figures
from haludet.evaluation.evaluate import answer_figures, judged
from haludet.metrics.classification import weighted_auroc, weighted_f1
from haludet.metrics.intervals import bootstrap, weighted_mean
from haludet.metrics.shortcuts import surface_scores, word_novelty
from haludet.metrics.splits import group_ids
from haludet.reading.cache import ReadingCache

RAGTRUTH = ("ragtruth-qa", "ragtruth-summary", "ragtruth-data")
SETS = {
    **{name: partial(load, f"evidence/{name}.test") for name in (*RAGTRUTH, "chat")},
    "grounded": lambda: splits.grounded_test("--whole" in sys.argv),
}
ANSWERS = {
    "auroc": "AUROC",
    "word_novelty_auroc": "New words",
    "surface_auroc": "Surface features",
    "f1_at_even_odds": "F1",
}
RATES = {
    "right_called_faithful": "Right → faithful",
    "wrong_called_hallucinated": "Wrong → hallucinated",
    "right_called_hallucinated": "Right → hallucinated",
    "wrong_called_faithful": "Wrong → faithful",
    "unsure": "Unsure",
}
CLAIMS = {
    "claim_auroc": "AUROC by claim",
    "word_novelty_claim_auroc": "New words",
    "character_f1": "F1 by character",
    "word_novelty_character_f1": "Marking new words",
    "deciding_passage_quoted_first": "Deciding passage first",
}


def figures_of(records, verdicts):
    labels, groups = np.array([record.label for record in records]), group_ids(records)
    baselines = {"surface": surface_scores(records, labels, groups), **word_novelty(records)}
    figures = answer_figures(labels, verdicts, baselines, groups)
    if all(record.spans is not None for record in records):
        figures |= character_figures(records, verdicts) | claim_figures(records, verdicts)
    return figures


def ragtruth_together(results):
    """The mean of the tasks' AUROCs; and F1 and the rates with the tasks weighed equally."""
    records, verdicts = ([x for name in RAGTRUTH for x in results[name][part]] for part in (0, 1))
    task = np.repeat(range(3), [len(results[name][0]) for name in RAGTRUTH])
    labels, equal = np.array([r.label for r in records]), 1 / np.bincount(task)[task]
    chances, kinds = (
        np.array([getattr(v, x) for v in verdicts]) for x in ("probability", "verdict")
    )
    has_claims = np.array([not verdict.claims_nothing for verdict in verdicts])
    novelty = word_novelty(records).values()

    def figures(weights):
        def by_task(scores):
            own = (task == number for number in range(3))
            return [weighted_auroc(weights[:, at], labels[at], scores[at]) for at in own]

        found = {
            "auroc": np.mean(by_task(chances), 0),
            "word_novelty_auroc": np.max(list(map(by_task, novelty)), 0).mean(0),
            "f1_at_even_odds": weighted_f1(weights * equal, labels, chances > 0.5),
            "unsure": weighted_mean(weights * equal, (kinds == "unsure") & has_claims),
        }
        return found | {
            f"{truth}_called_{kind}": weighted_mean(weights * equal, kinds == kind, labels == label)
            for truth, label in (("right", 0), ("wrong", 1))
            for kind in ("hallucinated", "faithful")
        }

    return bootstrap(figures, group_ids(records))


def report(results):
    figures = {name: figures_of(*result) for name, result in results.items()}
    sizes = {name: len(records) for name, (records, _) in results.items()}
    if results.keys() >= {*RAGTRUTH}:
        figures["RAGTruth, all three"] = ragtruth_together(results)
        sizes["RAGTruth, all three"] = sum(sizes[name] for name in RAGTRUTH)
    for columns, digits in ((ANSWERS, 1), (RATES, 0), (CLAIMS, 1)):
        rows = [
            [name, sizes[name], *(own[k].text(digits=digits) if k in own else "–" for k in columns)]
            for name, own in figures.items()
            if own.keys() & columns
        ]
        print_table(["Data", "Rows", *columns.values()], rows)


if __name__ == "__main__":
    detector, results = haludet.Detector.from_pretrained(), {}
    for name, rows in chosen(SETS).items():
        records = rows()
        results[name] = records, judged(detector, records, ReadingCache())
    report(results)
