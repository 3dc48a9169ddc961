"""Recipes: typed settings of the one training pipeline. An ablation is a recipe with one field changed."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from haludet.errors import HaludetError, validated
from haludet.probing.answers.settings import AnswerSettings, NetworkSettings
from haludet.probing.spans.settings import BoundarySettings, SpanSettings
from haludet.reading.priming import suits_priming
from haludet.reading.settings import ReaderSpec
from haludet.records.record import Record
from haludet.training.tuning_settings import TuningSettings


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = "default"
    answers: AnswerSettings | None = AnswerSettings()
    spans: SpanSettings | None = SpanSettings()
    boundary: BoundarySettings | None = None
    """Fine-tunes the encoder, in place of both heads."""
    claims: TuningSettings | None = None
    """Fine-tunes the encoder to check each claim against its evidence, in place of both heads."""
    layers: tuple[int, ...] | None = None
    """The reader's layers to probe, counted from 1. By default six, spread over its depth."""
    priming: bool = True
    """When nearly all answers are a few words, a causal reader first sees examples of such answers."""
    chat: bool = True
    """Otherwise a causal reader gets each row in its chat template, if it has one."""
    thresholds: Literal["conformal", "youden"] = "conformal"
    seed: int = 0

    def reader_spec(self, records: Sequence[Record], **fields: Any) -> ReaderSpec:
        """The reader, with the prompt that this recipe gives rows like these."""
        prompt = {"primed": self.priming and suits_priming(records), "chat": self.chat}
        return validated(ReaderSpec, fields | prompt)

    def with_settings(self, **changes: Any) -> Recipe:
        """Nested dicts change single fields of a part, and False switches a part off."""
        return validated(Recipe, _merged(self.model_dump(), changes))


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(base.get(key), dict) and isinstance(value, dict):
            value = _merged(base[key], value)
        # TOML has no null.
        merged[key] = None if isinstance(base.get(key), dict) and value is False else value
    return merged


PAPER_NETWORK = NetworkSettings(
    width=384,
    layers=6,
    heads=8,
    dropout=0.25,
    epochs=45,
    warmup_epochs=5,
    patience=15,
    batch_size=28,
    learning_rate=2e-4,
)
RECIPES = {
    "default": Recipe(),
    "paper": Recipe(
        name="paper",
        answers=AnswerSettings(
            network=PAPER_NETWORK,
            embeddings=True,
            probes=False,
            token_probes=False,
            log_probabilities=False,
            alignment=False,
            learners=("forest", "boosting", "xgboost", "lightgbm", "logistic", "svm", "mlp"),
            published_sizes=True,
        ),
        spans=None,
        priming=False,
        chat=False,
        thresholds="youden",
    ),
    "claims": Recipe(
        name="claims", answers=None, spans=None, claims=TuningSettings(), priming=False, chat=False
    ),
    "boundary": Recipe(name="boundary", answers=None, spans=None, boundary=BoundarySettings()),
}


def load_recipe(recipe: Recipe | str | Path) -> Recipe:
    """A recipe by name, or a TOML file of changes to the one that its `base` names."""
    if isinstance(recipe, Recipe):
        return recipe
    if recipe in RECIPES:
        return RECIPES[str(recipe)]
    try:
        changes = tomllib.loads(Path(recipe).read_text(encoding="utf-8-sig"))
    except OSError:
        raise HaludetError(
            f"There is no recipe {recipe}: use {', '.join(RECIPES)} or a TOML file."
        ) from None
    except ValueError as error:
        raise HaludetError(f"{recipe} is not valid TOML ({error}): correct it.") from None
    base = str(changes.pop("base", "default"))
    if base not in RECIPES:
        raise HaludetError(f"The base in {recipe} must be one of {', '.join(RECIPES)}.")
    return RECIPES[base].with_settings(**{"name": Path(recipe).stem} | changes)
