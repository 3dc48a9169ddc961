"""Every method that `compare` knows by name."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any, Self

import numpy as np

from haludet.arrays import Array
from haludet.baselines import classifiers, confidence, consistency, differential, focus
from haludet.baselines.bench import Factory, Method, Workbench
from haludet.errors import HaludetError
from haludet.metrics.splits import group_ids
from haludet.probing.answers.head import fit_answer_head
from haludet.records.record import Record
from haludet.training.recipes import RECIPES, Recipe, load_recipe


class RecipeHead(Method):
    """A recipe's answer head, on that recipe's own prompt."""

    def __init__(self, recipe: Recipe, bench: Workbench) -> None:
        super().__init__(bench)
        assert recipe.answers
        self._settings, self._seed = recipe.answers, recipe.seed
        is_bare = not (recipe.priming or recipe.chat)
        self.uses = ("bare reading" if is_bare else "reading",)
        self._examples = partial(bench.examples, bare=is_bare)

    def fit(self, records: Sequence[Record], labels: Array) -> Self:
        examples, device = partial(self._examples, records), self.bench.reader.frozen.device
        self._head, _ = fit_answer_head(
            self._settings, examples, labels, group_ids(records), device, self._seed
        )
        return self

    def score(self, records: Sequence[Record]) -> Array:
        batches = (records[at : at + 64] for at in range(0, len(records), 64))
        return np.concatenate([self._head(list(self._examples(batch))) for batch in batches])


def _ablated(base: str, **answers: Any) -> Recipe:
    return RECIPES[base].with_settings(answers=answers)


ABLATIONS = {
    "paper-no-multiscale": _ablated("paper", network={"scales": ()}),
    "paper-no-out-of-fold": _ablated("paper", out_of_fold=False),
    "paper-no-trajectory": _ablated("paper", network={"trajectory": False}),
    "default-no-probes": _ablated("default", probes=False),
    "default-no-token-probes": _ablated("default", token_probes=False),
    "default-no-log-probabilities": _ablated("default", log_probabilities=False),
    "default-no-alignment": _ablated("default", alignment=False),
    "default-no-network": _ablated("default", network=False),
}
BASELINES: dict[str, Factory] = {
    "p-true": confidence.PTrue,
    "avg-prob": confidence.AverageProbability,
    "avg-ent": confidence.AverageEntropy,
    "eubhd": focus.Focus,
    "unigram": consistency.Unigram,
    "nli": consistency.Entailment,
    "inside": consistency.Inside,
    "saplma": classifiers.Saplma,
    "mind": classifiers.Mind,
    "probe-exact": classifiers.ProbeExact,
    "neural-ode": differential.NeuralOde,
    "neural-cde": differential.NeuralCde,
    "neural-sde": differential.NeuralSde,
}
STANDARD = ["surface", *BASELINES, "paper", "default"]


def find_method(name: str) -> Factory:
    """A built-in name, a recipe's TOML file, or `module:Class` for one's own baseline."""
    if name == "surface":
        return classifiers.Surface
    if name in BASELINES:
        return BASELINES[name]
    if name in ABLATIONS or name in RECIPES or name.endswith(".toml"):
        recipe = ABLATIONS.get(name) or load_recipe(name)
        if recipe.answers is None:
            raise HaludetError(f"The recipe {name} has no answer head to compare.")
        return partial(RecipeHead, recipe)
    module, _, attribute = name.partition(":")
    if not attribute:
        raise HaludetError(
            f"There is no method {name}: use {', '.join(STANDARD)}, or module:Class."
        )
    try:
        factory: Factory = getattr(import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise HaludetError(f"{name} can't be imported ({error}): check PYTHONPATH.") from None
    return factory
