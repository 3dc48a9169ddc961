"""What `train --from english` gains on a domain that it never saw: python -m benchmarks.adapting"""

import numpy as np

import haludet
from benchmarks.claim_mixture import UNSEEN_DOMAIN
from benchmarks.common import load, print_table
from haludet.evaluation.evaluate import judged
from haludet.metrics.classification import weighted_auroc
from haludet.metrics.intervals import bootstrap
from haludet.metrics.shortcuts import word_novelty
from haludet.metrics.splits import group_ids
from haludet.reading.cache import ReadingCache


def rows_of(part):
    return [r for r in load(f"evidence/summedits.{part}") if r.extra["subset"] == UNSEEN_DOMAIN]


if __name__ == "__main__":
    training, test = rows_of("train"), rows_of("test")
    detectors = (
        haludet.Detector.from_pretrained("english"),
        haludet.train(training, start_from="english"),
    )
    labels, novelty = np.array([row.label for row in test]), word_novelty(test).values()
    chances = [
        np.array([verdict.probability for verdict in judged(each, test, ReadingCache())])
        for each in detectors
    ]

    def figures(weights):
        before, after = (weighted_auroc(weights, labels, each) for each in chances)
        baseline = max((weighted_auroc(weights, labels, each) for each in novelty), key=np.mean)
        return {"New words": baseline, "Before": before, "After": after, "Change": after - before}

    found = bootstrap(figures, group_ids(test))
    print_table(
        ["Domain", "Training rows", "Test rows", *found],
        [[UNSEEN_DOMAIN, len(training), len(test), *(each.text() for each in found.values())]],
    )
