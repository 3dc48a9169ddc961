"""The figures on answers with evidence: python -m benchmarks.evidence [SET...] [--careful] [--rows N]

The bundled detectors run on test files only, whole unless N is given. Readings are cached.
"""

import sys
from functools import partial

import numpy as np

import haludet
from benchmarks.claim_mixture import GROUNDED
from benchmarks.common import by_sentence, chosen, load, print_table, row_count, sample
from haludet.evaluation.claim_scores import character_figures, claim_figures
from haludet.evaluation.evaluate import answer_figures, judged
from haludet.metrics.classification import weighted_auroc, weighted_f1
from haludet.metrics.intervals import bootstrap, share, weighted_mean
from haludet.metrics.shortcuts import surface_scores, word_novelty
from haludet.metrics.splits import group_ids
from haludet.reading.cache import ReadingCache

RAGTRUTH = ("ragtruth-qa", "ragtruth-summary", "ragtruth-data")
SETS = {
    **{
        name: partial(load, f"evidence/{name}.test")
        for name in (*RAGTRUTH, "chat", "summedits", "recent", "mtrag", "memerag")
    },
    "faithbench": partial(load, "summaries/faithbench.test"),
    "grounded": lambda: [
        r for lang in ("en", *GROUNDED) for r in sample(load(f"grounded/{lang}.test"), 120)
    ],
    "mfava": lambda: by_sentence(load("evidence/mfava-*.test")),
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
    "kind_agrees": "Kind agrees",
    "deciding_passage_quoted_first": "Deciding passage first",
    "passed_on": "Passed on",
}


def figures_of(records, verdicts):
    labels, groups = np.array([record.label for record in records]), group_ids(records)
    baselines = {"surface": surface_scores(records, labels, groups), **word_novelty(records)}
    figures = answer_figures(labels, verdicts, baselines, groups)
    if all(record.spans is not None for record in records):
        figures |= character_figures(records, verdicts) | claim_figures(records, verdicts)
    if "--careful" in sys.argv:
        claims = [
            (c.tier == "careful", g)
            for v, g in zip(verdicts, groups, strict=True)
            for c in v.claims
        ]
        figures["passed_on"] = share(*map(np.array, zip(*claims, strict=True)))
    return figures


def over_tasks(records, verdicts, names):
    """The mean of the tasks' AUROCs; and F1 and the rates with the tasks weighed equally."""
    task = np.unique(names, return_inverse=True)[1]
    labels, equal = np.array([r.label for r in records]), 1 / np.bincount(task)[task]
    chances, kinds = (
        np.array([getattr(v, x) for v in verdicts]) for x in ("probability", "verdict")
    )
    has_claims = np.array([not verdict.claims_nothing for verdict in verdicts])
    novelty = word_novelty(records).values()

    def figures(weights):
        def by_task(scores):
            own = (task == number for number in range(task.max() + 1))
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

    together = bootstrap(figures, group_ids(records))
    if all(record.spans is not None for record in records):
        together |= character_figures(records, verdicts, equal) | claim_figures(records, verdicts)
    return together


def by_language(name, records, verdicts):
    table = []
    for lang in sorted({record.lang for record in records}):
        own = [(r, v) for r, v in zip(records, verdicts, strict=True) if r.lang == lang]
        figures = figures_of(*map(list, zip(*own, strict=True)))
        shown = (
            "auroc",
            "word_novelty_auroc",
            "right_called_hallucinated",
            "wrong_called_faithful",
            "unsure",
        )
        table.append([lang, len(own), *(figures[key].text(digits=0) for key in shown)])
    print_table(
        [name, "Rows", "AUROC", "New words", "Right → hallucinated", "Wrong → faithful", "Unsure"],
        table,
    )


def report(results):
    figures = {name: (len(result[0]), figures_of(*result)) for name, result in results.items()}
    if results.keys() >= {*RAGTRUTH}:
        records, verdicts = (
            [x for name in RAGTRUTH for x in results[name][part]] for part in (0, 1)
        )
        names = [name for name in RAGTRUTH for _ in results[name][0]]
        figures["RAGTruth, over tasks"] = len(records), over_tasks(records, verdicts, names)
    if "recent" in results:
        tasks = [record.extra["subset"] for record in results["recent"][0]]
        figures["recent"] = len(tasks), over_tasks(*results["recent"], tasks)
    for columns, digits in ((ANSWERS, 1), (RATES, 0), (CLAIMS, 1)):
        rows = [
            [name, size, *(own[k].text(digits=digits) if k in own else "–" for k in columns)]
            for name, (size, own) in figures.items()
            if own.keys() & columns
        ]
        print_table(["Data", "Rows", *columns.values()], rows)
    for name in sorted(results.keys() & {"memerag", "grounded", "mfava"}):
        by_language(name, *results[name])


if __name__ == "__main__":
    detector, results = haludet.Detector.from_pretrained(careful="--careful" in sys.argv), {}
    for name, rows in chosen(SETS).items():
        records = sample(rows(), count) if (count := row_count(None)) else rows()
        results[name] = records, judged(detector, records, ReadingCache())
    report(results)
