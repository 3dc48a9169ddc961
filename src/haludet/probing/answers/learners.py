"""The seven base learners: fitting them with their libraries, and keeping only their arrays."""

import warnings
from typing import Any

import numpy as np
import torch

from haludet.arrays import Array
from haludet.errors import require
from haludet.learning.scorers import Kernel, Layers, Scorer, Trees
from haludet.probing.answers.settings import LearnerName

TREE_LEARNERS = ("forest", "boosting", "xgboost", "lightgbm")


def make_learner(name: LearnerName, published: bool, seed: int) -> Any:
    # Imported here: checking answers needs none of these libraries.
    from sklearn import ensemble, linear_model, neural_network, svm

    threads = torch.get_num_threads()
    boosted = {"n_estimators": 400, "learning_rate": 0.008, "n_jobs": threads, "random_state": seed}
    if name == "forest":
        return ensemble.RandomForestClassifier(450, max_depth=17, n_jobs=threads, random_state=seed)
    if name == "boosting":
        return ensemble.HistGradientBoostingClassifier(
            max_iter=250,
            learning_rate=0.02,
            max_depth=6,
            max_bins=63,
            early_stopping=False,
            random_state=seed,
        )
    if name == "xgboost":
        return require("xgboost", "paper").XGBClassifier(max_bin=64, **boosted)
    if name == "lightgbm":
        return require("lightgbm", "paper").LGBMClassifier(max_bin=63, verbose=-1, **boosted)
    if name == "logistic":
        return linear_model.LogisticRegression(alpha=4 if published else 100, max_iter=500)
    if name == "svm":
        return svm.SVC(C=2.5 if published else 0.5, gamma="auto")
    if published:
        return neural_network.MLPClassifier((224, 112), early_stopping=True, random_state=seed)
    return neural_network.MLPClassifier(
        (48,), alpha=1.0, batch_size=100, learning_rate_init=2e-3, max_iter=30, random_state=seed
    )


def _depth(children: Array, nodes: Array) -> int:
    depth = 0
    while len(nodes := nodes[children[nodes, 0] != nodes]):
        nodes, depth = children[nodes].ravel(), depth + 1
    return depth


def _tree_table(learner: Any, name: str) -> Trees:
    treelite = require("treelite", "paper")
    if name == "xgboost":
        model = treelite.frontend.from_xgboost(learner.get_booster())
    elif name == "lightgbm":
        model = treelite.frontend.from_lightgbm(learner.booster_)
    else:
        model = treelite.sklearn.import_model(learner)
    roots, features, thresholds, children, values = [0], [], [], [], []
    for index in range(model.num_tree):
        field = model.get_tree_accessor(index).get_field
        left, right = field("cleft"), field("cright")
        leaf, own = left < 0, np.arange(len(left))
        children.append(
            np.where(leaf[:, None], own[:, None], np.column_stack([left, right])) + roots[-1]
        )
        features.append(np.where(leaf, 0, field("split_index")))
        exact = np.where(leaf, 0, field("threshold")).clip(-3e38, 3e38)
        # The largest float32 that still goes left; XGBoost alone sends its threshold right.
        rounded = exact.astype(np.float32)
        too_high = rounded >= exact if name == "xgboost" else rounded > exact
        thresholds.append(np.where(too_high, np.nextafter(rounded, np.float32(-np.inf)), rounded))
        if name == "forest":
            last = np.maximum(field("leaf_vector_end").astype(np.int64) - 1, 0)
            values.append(field("leaf_vector")[last])
        else:
            values.append(np.where(leaf, field("leaf_value"), 0))
        roots.append(roots[-1] + len(left))
    return Trees(
        roots=np.array(roots[:-1], dtype=np.int32),
        features=np.concatenate(features).astype(np.int32),
        thresholds=np.concatenate(thresholds),
        children=np.concatenate(children).astype(np.int32),
        values=np.concatenate(values),
        depth=_depth(np.concatenate(children), np.array(roots[:-1])),
        bias=float(model.get_header_accessor().get_field("base_scores")[0]),
        votes=name == "forest",
    )


def as_arrays(learner: Any, name: LearnerName) -> Scorer:
    if name in TREE_LEARNERS:
        return _tree_table(learner, name)
    if name == "svm":
        return Kernel(
            vectors=learner.support_vectors_,
            weights=learner.dual_coef_[0],
            bias=float(learner.intercept_[0]),
            gamma=1 / learner.n_features_in_,
        )
    if name == "mlp":
        return Layers(weights=learner.coefs_, biases=learner.intercepts_)
    return Layers(weights=[learner.coef_.T], biases=[learner.intercept_])


def fit_learner(name: LearnerName, published: bool, x: Array, labels: Array, seed: int) -> Scorer:
    """With balanced class weights, as in the paper; the meta-learner restores the true odds."""
    from sklearn.exceptions import ConvergenceWarning

    weights = len(labels) / (2 * np.bincount(labels))[labels]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Few epochs are the regularisation.
        warnings.filterwarnings("ignore", "Got `batch_size`")
        learner = make_learner(name, published, seed).fit(x, labels, sample_weight=weights)
    return as_arrays(learner, name)
