"""The ensemble: base learners, joined by a logistic meta-learner on their log-odds (Eq. 10)."""

from itertools import product

import numpy as np

from haludet.arrays import Array
from haludet.learning.fitted import Fitted, Scaler
from haludet.learning.scorers import Layers, Scorer
from haludet.metrics.classification import auroc
from haludet.metrics.splits import assign_folds
from haludet.probing.answers.learners import fit_learner
from haludet.probing.answers.settings import AnswerSettings
from haludet.progress import track


class Stack(Fitted):
    scaler: Scaler
    members: dict[str, Scorer]
    meta: Layers
    held_out_auroc: dict[str, float]
    """Each member's, and the whole stack's under `stack`."""

    def __call__(self, features: Array) -> Array:
        x = self.scaler(features)
        return self.meta(np.column_stack([member(x) for member in self.members.values()]))


def _fit_meta(log_odds: Array, labels: Array, used: Array) -> Layers:
    """Unweighted, so that its probabilities hold for unbalanced data."""
    from sklearn.linear_model import LogisticRegression

    fitted = LogisticRegression().fit(log_odds * used, labels)
    return Layers(weights=[fitted.coef_.T], biases=[fitted.intercept_])


def fit_stack(
    settings: AnswerSettings, features: Array, labels: Array, groups: Array, seed: int
) -> tuple[Stack, Array]:
    """The stack, and each row's held-out log-odds."""
    scaler = Scaler.standard(features)
    x, names = scaler(features), settings.learners
    # New folds: tested on just one network's embeddings, a learner can rank them backwards.
    folds = assign_folds(groups, labels, seed=seed + 1)
    held_out = np.zeros((len(labels), len(names)))
    members = {}
    jobs = list(product(enumerate(names), [*np.unique(folds), None]))
    for (column, name), fold in track(jobs, "Training learners"):
        held = folds == fold
        scorer = fit_learner(name, settings.published_sizes, x[~held], labels[~held], seed)
        if fold is None:
            members[str(name)] = scorer
        else:
            held_out[held, column] = scorer(x[held])

    figures = {
        name: auroc(labels, scores) for name, scores in zip(members, held_out.T, strict=True)
    }
    meta = _fit_meta(held_out, labels, np.ones(len(names)))
    if auroc(labels, meta(held_out)) < max(figures.values()):
        meta = _fit_meta(held_out, labels, np.eye(len(names))[np.argmax(list(figures.values()))])
    scores = meta(held_out)
    figures["stack"] = auroc(labels, scores)
    return Stack(scaler=scaler, members=members, meta=meta, held_out_auroc=figures), scores
