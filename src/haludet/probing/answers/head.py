"""Whether an answer is wrong: probes and the trajectory network feed an out-of-fold stack."""

from collections.abc import Sequence

import numpy as np
import torch

from haludet.arrays import Array
from haludet.errors import HaludetError
from haludet.learning.fitted import Fitted
from haludet.learning.probes import Moments, Probes, ViewStore, fit_probes
from haludet.metrics.classification import auroc
from haludet.metrics.splits import assign_folds
from haludet.probing.answers import features
from haludet.probing.answers.settings import AnswerSettings
from haludet.probing.answers.stack import Stack, fit_stack
from haludet.probing.answers.trajectory import FoldNetworks, fit_networks
from haludet.probing.features.tokens import Example, Examples
from haludet.progress import track

_PENALTIES = (0.5, 3.0, 20.0)
_TOKEN_PENALTY = 1.5
_TOKENS_PER_ROW = 16


def _network_values(outputs: Array, settings: AnswerSettings) -> Array:
    return outputs[:, :-1] if settings.embeddings else outputs[:, -1:]


class AnswerHead(Fitted):
    settings: AnswerSettings
    probes: Probes | None
    token_probes: Probes | None
    networks: FoldNetworks | None
    stack: Stack
    layer_auroc: list[float]
    """The best probe's held-out AUROC at each kept layer."""

    def __call__(self, examples: Sequence[Example]) -> Array:
        """Log-odds that each answer is wrong."""
        parts = [np.stack([features.measured_values(each, self.settings) for each in examples])]
        if self.probes:
            parts.append(np.stack([self.probes(features.pooled_states(each)) for each in examples]))
        if token_probes := self.token_probes:
            parts.append(
                np.stack([features.token_score_values(e, token_probes(e.states)) for e in examples])
            )
        if self.networks:
            trajectory = np.stack([each.reading.trajectory for each in examples])
            global_values = np.stack([each.reading.global_values for each in examples])
            parts.append(_network_values(self.networks(trajectory, global_values), self.settings))
        return self.stack(np.concatenate(parts, 1))


def _add_tokens(moments: Moments, fold: int, example: Example, rng: np.random.Generator) -> None:
    targets, weights = features.token_targets(example)
    chosen = np.arange(len(weights))
    if len(chosen) > _TOKENS_PER_ROW:
        # Systematic sampling by weight keeps the sums unbiased at a fixed cost per row.
        points = (np.arange(_TOKENS_PER_ROW) + rng.random()) / _TOKENS_PER_ROW * weights.sum()
        chosen, counts = np.unique(
            np.searchsorted(weights.cumsum()[:-1], points), return_counts=True
        )
        weights = counts * weights.sum() / _TOKENS_PER_ROW
    moments.add(fold, example.states[chosen], targets[chosen], weights)


def fit_answer_head(
    settings: AnswerSettings,
    examples: Examples,
    labels: Array,
    groups: Array,
    device: torch.device,
    seed: int,
) -> tuple[AnswerHead, Array]:
    """The head, and each row's held-out log-odds."""
    folds, rng = assign_folds(groups, labels, seed=seed), np.random.default_rng(seed)
    moments, pooled = Moments(folds.max() + 1), ViewStore()
    measured, trajectory, global_values = [], [], []
    for row, example in enumerate(track(examples(), "Pooling states", len(labels))):
        measured.append(features.measured_values(example, settings))
        trajectory.append(example.reading.trajectory.copy())
        global_values.append(example.reading.global_values.copy())
        if settings.token_probes:
            _add_tokens(moments, folds[row], example, rng)
        if settings.probes:
            pooled.add(features.pooled_states(example))

    parts = [np.stack(measured)]
    probes = token_probes = networks = None
    layer_auroc = []
    if settings.probes:
        probes, scores = fit_probes(pooled.views(), labels, folds, _PENALTIES)
        by_view = np.reshape(
            [auroc(labels, column) for column in scores.T], (len(features.VIEWS), -1)
        )
        layer_auroc = by_view.max(0).tolist()
        parts.append(scores)
    if settings.token_probes:
        by_fold = moments.solve(_TOKEN_PENALTY)
        token_probes = Probes.average(by_fold)
        again = zip(track(examples(), "Scoring tokens", len(labels)), folds, strict=True)
        parts.append(
            np.stack([features.token_score_values(e, by_fold[fold](e.states)) for e, fold in again])
        )
    if settings.network:
        inputs = np.stack(trajectory), np.stack(global_values)
        networks, outputs = fit_networks(
            settings.network, inputs, labels, groups, folds, device, seed
        )
        parts.append(
            _network_values(outputs if settings.out_of_fold else networks(*inputs), settings)
        )
    table = np.concatenate(parts, 1)
    if not table.size:
        raise HaludetError(
            "This recipe leaves the answer head no inputs from this reader: switch one on."
        )
    stack, held_out = fit_stack(settings, table, labels, groups, seed)
    head = AnswerHead(
        settings=settings,
        probes=probes,
        token_probes=token_probes,
        networks=networks,
        stack=stack,
        layer_auroc=layer_auroc,
    )
    return head, held_out
