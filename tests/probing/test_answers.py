import numpy as np
import pytest
import torch
from scipy.special import logit
from sklearn.linear_model import Ridge

from haludet.learning.probes import Moments
from haludet.metrics.classification import auroc
from haludet.probing.answers import losses
from haludet.probing.answers.learners import as_arrays, make_learner
from haludet.probing.answers.network import Network, initial_weights
from haludet.probing.answers.settings import AnswerSettings, NetworkSettings
from haludet.probing.answers.stack import fit_stack
from haludet.probing.answers.trajectory import fit_networks
from haludet.training.recipes import PAPER_NETWORK, RECIPES


def test_the_paper_network_has_its_published_size():
    assert sum(
        w.numel() for w in initial_weights(PAPER_NETWORK, 32, 12, 30).values()
    ) == pytest.approx(12.5e6, rel=0.02)


def test_folds_run_side_by_side_without_touching():
    settings = NetworkSettings()
    one, other = (initial_weights(settings, 32, 12, 30) for _ in range(2))
    inputs = torch.randn(2, 3, 32, 12), torch.randn(2, 3, 30)
    both = Network(settings, {name: torch.stack([one[name], other[name]]) for name in one}).embed(
        *inputs
    )
    alone = Network(settings, {name: weight[None] for name, weight in other.items()}).embed(
        *(x[1:] for x in inputs)
    )
    torch.testing.assert_close(both[1:], alone)


def test_dropout_keeps_the_mean():
    dropped = Network(PAPER_NETWORK, {}, training=True)._drop(torch.ones(100_001))
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


def test_losses_by_their_formulas():
    logits, labels = torch.logit(torch.tensor([[0.8, 0.4]])), torch.tensor([[1.0, 0.0]])
    assert losses.focal(logits, labels).item() == pytest.approx(
        -0.25 * (0.04 * np.log(0.8) + 0.16 * np.log(0.6))
    )
    assert losses.asymmetric(logits, labels).item() == pytest.approx(
        -(0.2 * np.log(0.8) + 0.37**3 * np.log(0.63)) / 2
    )
    unit = torch.eye(2)[[0, 0, 1, 1]][None]
    clustered, crossed = (
        losses.supervised_contrastive(unit, torch.tensor([y])) for y in ([1, 1, 0, 0], [1, 0, 1, 0])
    )
    assert clustered < 1e-6 and crossed == pytest.approx(25)


def test_fold_embeddings_share_a_basis_so_the_stack_holds_on_new_rows():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=500)
    trajectory, global_values = rng.normal(size=(500, 32, 12)), rng.normal(size=(500, 30))
    trajectory[:, 8:20, 3] += labels[:, None]
    rows = np.arange(300)
    networks, embedded = fit_networks(
        NetworkSettings(epochs=10, batch_size=28),
        (trajectory[:300], global_values[:300]),
        labels[:300],
        rows,
        rows % 5,
        torch.device("cpu"),
        0,
    )
    stack, _ = fit_stack(
        AnswerSettings(learners=("logistic", "svm")), embedded[:, :-1], labels[:300], rows, 0
    )
    assert (
        auroc(labels[300:], stack(networks(trajectory[300:], global_values[300:])[:, :-1])) > 0.85
    )


@pytest.mark.parametrize("name", RECIPES["paper"].answers.learners)
def test_learners_score_the_same_as_plain_arrays(name):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 5)).round(1).astype(np.float32)
    labels = (x[:, 0] + rng.normal(size=300) > 0.5).astype(int)
    learner = make_learner(name, True, 0).fit(x[:200], labels[:200])
    if name == "svm":
        expected = learner.decision_function(x)
    else:
        expected = logit(
            learner.predict_proba(x)[:, 1].clip(*((1e-3, 1 - 1e-3) if name == "forest" else (0, 1)))
        )
    np.testing.assert_allclose(as_arrays(learner, name)(x), expected, atol=2e-3)


def test_probabilities_hold_on_unbalanced_data():
    rng = np.random.default_rng(0)
    labels = (rng.random(1500) < 0.1).astype(int)
    _, scores = fit_stack(
        AnswerSettings(learners=("logistic",)),
        rng.normal(size=(1500, 3)) + labels[:, None],
        labels,
        np.arange(1500),
        0,
    )
    assert np.mean(1 / (1 + np.exp(-scores))) == pytest.approx(labels.mean(), abs=0.01)


def test_a_folds_probe_is_ridge_regression_on_the_other_folds():
    rng = np.random.default_rng(0)
    x, y, moments = rng.normal(3, 2, (90, 4)), rng.random(90), Moments(3)
    for fold in range(3):
        moments.add(fold, x[fold::3, None], y[fold::3], np.ones(30))
    rest = np.arange(90) % 3 > 0
    standard = (x - x[rest].mean(0)) / x[rest].std(0)
    np.testing.assert_allclose(
        moments.solve(2.0)[0](x[:, None])[:, 0],
        Ridge(8.0).fit(standard[rest], y[rest]).predict(standard),
        atol=1e-4,
    )
