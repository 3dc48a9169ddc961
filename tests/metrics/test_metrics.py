import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from haludet.metrics.classification import auroc, classification_figures, youden_threshold
from haludet.metrics.intervals import bootstrap, weighted_mean
from haludet.metrics.shortcuts import auroc_within, length_bins, surface_scores
from haludet.metrics.spans import iou, labelled_characters, spearman
from haludet.metrics.splits import assign_folds, group_ids
from haludet.records.record import Record


@pytest.mark.parametrize("seed", range(3))
def test_weighted_figures_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    labels, weights = rng.integers(2, size=200), rng.integers(1, 4, 200).astype(float)
    chances = (0.05 + 0.3 * labels + 0.6 * rng.random(200)).round(2)
    said, options = chances > 0.5, {"sample_weight": weights}
    bins = (chances * 10).astype(int)
    expected = {
        "auroc": metrics.roc_auc_score(labels, chances, **options),
        "average_precision": metrics.average_precision_score(labels, chances, **options),
        "f1": metrics.f1_score(labels, said, **options),
        "accuracy": metrics.accuracy_score(labels, said, **options),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, said, **options),
        "mcc": metrics.matthews_corrcoef(labels, said, **options),
        "kappa": metrics.cohen_kappa_score(labels, said, **options),
        "sensitivity": metrics.recall_score(labels, said, **options),
        "specificity": metrics.recall_score(labels, said, pos_label=0, **options),
        "brier": metrics.brier_score_loss(labels, chances, **options),
        "log_loss": metrics.log_loss(labels, chances, **options),
        "ece": abs(np.bincount(bins, weights * (chances - labels))).sum() / weights.sum(),
    }
    found = classification_figures(weights[None], labels, chances, said)
    assert {name: value[0] for name, value in found.items()} == pytest.approx(expected)


def test_youden_cuts_between_the_classes():
    assert (
        youden_threshold(np.array([0, 0, 1, 0, 1, 1, 1]), np.array([1, 2, 2.5, 3, 4, 5, 6.0]))
        == 3.5
    )


def test_copies_within_a_group_do_not_narrow_the_interval():
    values = np.random.default_rng(0).random(40)
    once = bootstrap(lambda w: {"": weighted_mean(w, values)}, np.arange(40))[""]
    tenfold = bootstrap(
        lambda w: {"": weighted_mean(w, values.repeat(10))}, np.arange(40).repeat(10)
    )[""]
    assert (
        tenfold.high - tenfold.low == pytest.approx(once.high - once.low)
        and once.low < once.value < once.high
    )


@settings(derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 1)), min_size=1))
def test_a_group_never_straddles_folds(rows):
    groups, labels = np.array(rows).T
    folds = assign_folds(groups, labels)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert len(set(folds)) == min(5, len(set(groups)))


def test_rows_group_by_question_but_not_by_a_shared_instruction():
    assert group_ids(
        [Record(question=q, answer="a") for q in ("Who won?", " who WON", "Why?")]
    ).tolist() == [0, 0, 1]
    summaries = [
        Record(question="Summarize.", answer="a", context=(str(n // 2),)) for n in range(100)
    ]
    assert len(set(group_ids(summaries))) == 50


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0.3, 0.6, 1]), st.sampled_from([0, 0.2, 0.9])), min_size=1
    )
)
def test_span_scores_follow_their_definitions(pairs):
    truth, predicted = np.array(pairs, dtype=float).T
    a, b = ({*np.flatnonzero(values > 0.5)} for values in (truth, predicted))
    assert iou(truth > 0.5, predicted > 0.5) == (len(a & b) / len(a | b) if a | b else 1)
    constant = [len(set(values)) == 1 for values in (truth, predicted)]
    expected = (
        float(all(constant)) if any(constant) else stats.spearmanr(truth, predicted).statistic
    )
    assert spearman(truth, predicted) == pytest.approx(expected)


def test_missing_hard_labels_are_the_soft_ones_above_a_half():
    hard, _ = labelled_characters(Record(answer="abcd", spans=[(0, 1, 0.5), (1, 3, 0.6)]))
    assert hard.tolist() == [False, True, True, False]


def test_a_length_shortcut_is_found_and_vanishes_within_bins():
    rng = np.random.default_rng(0)
    lengths = rng.choice([3, 10, 20, 40, 80], 500)
    labels = (rng.random(500) < lengths / 85).astype(int)
    records = [Record(answer="a" * length) for length in lengths]
    scores = surface_scores(records, labels, np.arange(500))
    assert auroc(labels, scores) > 0.8
    with np.errstate(invalid="ignore"):
        assert auroc_within(np.ones((1, 500)), labels, lengths, length_bins(records))[0] < 0.65
