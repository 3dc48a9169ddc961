"""Baselines that classify one vector for each answer."""

import copy
import random
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import regex
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from haludet.arrays import Array
from haludet.baselines.bench import Method, Resource
from haludet.errors import HaludetError
from haludet.generation.requests import Request
from haludet.metrics.classification import auroc
from haludet.metrics.shortcuts import surface_features, surface_model
from haludet.metrics.spans import runs
from haludet.metrics.splits import assign_folds, group_ids
from haludet.records.record import Record
from haludet.records.text import sentences, words

_PATIENCE, _MOST_EPOCHS = 15, 200
_MIND_PASSAGES = 1_000
_ENTITY = regex.compile(r"(?<=\p{Ll},? )(?:\p{Lu}\p{L}+(?: \p{Lu}\p{L}+)*|\d+)")


def _trained_mlp(features: Array, labels: Array, groups: Array) -> Any:
    """An MLP from the epoch with the best AUROC on a held-out eighth of the questions.

    Accuracy changes too little between epochs to choose by.
    """
    scaler, held = StandardScaler().fit(features), assign_folds(groups, labels, 8) == 0
    network = MLPClassifier((256, 128, 64), batch_size=32, random_state=0)
    x, best, scores = scaler.transform(features), network, list[float]()
    while not scores or len(scores) < min(int(np.argmax(scores)) + _PATIENCE, _MOST_EPOCHS):
        network.partial_fit(x[~held], labels[~held], classes=[0, 1])
        scores.append(auroc(labels[held], network.predict_proba(x[held])[:, 1]))
        if scores[-1] >= max(scores):
            best = copy.deepcopy(network)
    return make_pipeline(scaler, best)


class _Classifier(Method):
    def features(self, records: Sequence[Record]) -> Array:
        raise NotImplementedError

    def trained(self, features: Array, labels: Array, groups: Array) -> Any:
        return _trained_mlp(features, labels, groups)

    def fit(self, records: Sequence[Record], labels: Array) -> Self:
        self._fitted = self.trained(self.features(records), labels, group_ids(records))
        return self

    def score(self, records: Sequence[Record]) -> Array:
        return np.asarray(self._fitted.predict_proba(self.features(records))[:, 1])


class Surface(_Classifier):
    passes: float = 0
    uses: tuple[Resource, ...] = ()

    def features(self, records: Sequence[Record]) -> Array:
        return surface_features(records)

    def trained(self, features: Array, labels: Array, groups: Array) -> Any:
        return surface_model().fit(features, labels)


class Saplma(_Classifier):
    """Azaria and Mitchell 2023: an MLP on the last token's last-layer state."""

    uses: tuple[Resource, ...] = ("bare reading",)

    def features(self, records: Sequence[Record]) -> Array:
        examples = self.bench.examples(records, bare=True)
        return np.array([example.reading.states[-1, -1].copy() for example in examples])


class ProbeExact(_Classifier):
    """Orgad et al. 2024: a probe on a middle layer, at the last token of the exact answer.

    We take that to be the run of words most novel to the question. Finding it from the gold answer
    would leak the label.
    """

    def features(self, records: Sequence[Record]) -> Array:
        rows = []
        for example in self.bench.examples(records):
            weights, states = example.novelty, example.reading.states
            _, end = max(
                runs(weights >= weights.max() / 2), key=lambda run: weights[slice(*run)].sum()
            )
            rows.append(states[end - 1, states.shape[1] // 2].copy())
        return np.array(rows)

    def trained(self, features: Array, labels: Array, groups: Array) -> Any:
        probe = LogisticRegression(alpha=100, max_iter=2000)
        return make_pipeline(StandardScaler(), probe).fit(features, labels)


class Mind(_Classifier):
    """Su et al. 2024: needs no labels.

    The reader continues true sentences cut before an entity. A continuation without that entity is
    a hallucinated example.
    """

    uses: tuple[Resource, ...] = ("bare reading",)

    def features(self, records: Sequence[Record]) -> Array:
        examples = self.bench.examples(records, bare=True)
        return np.array([example.reading.summary.ravel() for example in examples])

    def fit(self, records: Sequence[Record], labels: Array) -> Self:
        passages = self.bench.passages or [
            record.evidence or record.answer
            for record, label in zip(records, labels, strict=True)
            if record.context or not label
        ]
        rng, cuts = random.Random(0), []
        for text in dict.fromkeys(p[a:b].strip() for p in passages for a, b in sentences(p)):
            if entities := [match for match in _ENTITY.finditer(text[:300]) if match.start() > 15]:
                cuts.append((text, rng.choice(entities)))
        cuts = cuts[:_MIND_PASSAGES]
        requests = [
            Request((), plain=text[: entity.start()].rstrip(), max_tokens=10, one_line=True)
            for text, entity in cuts
        ]
        made = []
        for (text, entity), reply in zip(
            cuts, self.bench.writer.ask(requests, "Continuing"), strict=True
        ):
            own = reply.text.split()[: len(entity[0].split())]
            if (
                reply.ending != "failed"
                and own
                and set(words(entity[0])).isdisjoint(words(reply.text))
            ):
                start = text[: entity.start()]
                made += [
                    Record(answer=start + entity[0]),
                    Record(answer=start + " ".join(own).rstrip(".,;")),
                ]
        if len(made) < 40:
            raise HaludetError(
                "MIND needs true sentences that name things: pass some with --passages."
            )
        return super().fit(made, np.arange(len(made)) % 2)
