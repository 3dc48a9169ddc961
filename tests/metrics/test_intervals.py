"""Intervals that stay honest on few rows, and figures that give `unsure` no credit."""

import numpy as np
import pytest
from scipy import stats

from haludet.evaluation.evaluate import answer_figures
from haludet.metrics.intervals import bootstrap, paired_change, share, weighted_mean
from haludet.records.verdict import Verdict


@pytest.mark.parametrize(("hits", "rows"), [(0, 28), (1, 1), (5, 40), (40, 40)])
def test_a_share_has_wilsons_interval_and_copies_do_not_narrow_it(hits, rows):
    expected = stats.binomtest(hits, rows).proportion_ci(method="wilson")
    for copies in (1, 10):
        found = share((np.arange(rows) < hits).repeat(copies), np.arange(rows).repeat(copies))
        assert (found.low, found.high) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("values", [np.zeros(28), np.ones(1), np.array([0, 1, 0.5])])
def test_the_bootstrap_gives_no_interval_where_it_has_nothing_to_go_on(values):
    found = bootstrap(lambda w: {"": weighted_mean(w, values)}, np.arange(len(values)))[""]
    assert (found.value, found.low, found.high) == (values.mean(), None, None)


def test_a_paired_change_follows_bonett_and_price():
    before, after = np.array([(0, 1)] * 9 + [(1, 0)] * 2 + [(1, 1)] * 30 + [(0, 0)] * 57).T
    worse, better = 10 / 100, 3 / 100
    reach = 1.959964 * ((worse + better - (worse - better) ** 2) / 100) ** 0.5
    found = paired_change(before, after, np.arange(98))
    assert (found.value, found.low, found.high) == pytest.approx(
        (7 / 98, 0.07 - reach, 0.07 + reach)
    )


@pytest.mark.parametrize(("rows", "copies"), [(20, 1), (200, 1), (50, 5)])
def test_a_paired_interval_covers_the_true_change(rows, copies):
    rng, covered = np.random.default_rng(0), []
    for _ in range(500):
        kinds = rng.choice(4, rows, p=[0.7, 0.08, 0.02, 0.2]).repeat(copies)
        found = paired_change(kinds >= 2, kinds % 2 == 1, np.arange(rows).repeat(copies))
        covered.append(found.low <= 0.06 <= found.high)
    assert np.mean(covered) > 0.93


def test_unsure_is_never_a_correct_verdict():
    kinds = ["faithful", "unsure", "unsure", "unsure", "hallucinated", "unsure"]
    verdicts = [Verdict(id="", verdict=kind, probability=0.5) for kind in kinds]
    labels = np.array([0, 0, 0, 0, 1, 1])
    found = answer_figures(labels, verdicts, {"surface": np.zeros(6)}, np.arange(6))
    expected = {
        "accuracy": 2 / 6,
        "specificity": 1 / 4,
        "balanced_accuracy": (1 / 4 + 1 / 2) / 2,
        "accuracy_when_decided": 1,
        "kappa": 1,
    }
    assert {name: found[name].value for name in expected} == pytest.approx(expected)
