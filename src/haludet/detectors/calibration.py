"""From a score to a probability and a verdict, by held-out scores of rows in the same condition."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from haludet.arrays import Array, sigmoid
from haludet.detectors.conditions import SETTING_NAMES, Condition
from haludet.learning.fitted import Fitted, Stored
from haludet.metrics.classification import auroc, youden_threshold
from haludet.records.languages import language_name
from haludet.records.verdict import Kind

FEWEST_OF_EACH_CLASS = 10
_OWN_POOL = 40
"""Rows of each class that a condition needs before it gets its own thresholds."""
_FEWEST_ALIKE = 10
_USEFUL_AUROC = 0.6
_CALIBRATE = "run haludet calibrate on a hundred labelled rows like this one"


class Rates(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    false_alarms: float = Field(default=0.1, gt=0, lt=1)
    """The most right answers that may be called `hallucinated`, as a share."""
    misses: float = Field(default=0.1, gt=0, lt=1)
    """The most wrong answers that may be called `faithful`."""


class Decision(NamedTuple):
    verdict: Kind
    probability: float
    reason: str | None
    validated: bool = True
    """Whether the detector was shown to work on rows like this one."""


def _conformal(ascending: Array, rate: float) -> float:
    """A new score like these passes the result with probability `rate` at most."""
    rank = math.ceil((len(ascending) + 1) * (1 - rate) - 1e-9)
    return float(ascending[rank - 1]) if rank <= len(ascending) else math.inf


def _platt(
    scores: Array, labels: Array, prior: tuple[float, float], pull: float
) -> tuple[float, float]:
    """A slope and an intercept, drawn towards `prior` so that few rows move them little."""
    from scipy.optimize import minimize

    def loss(line: Array) -> float:
        log_odds = line[0] * scores + line[1]
        return float(
            (np.logaddexp(0, log_odds) - labels * log_odds).sum()
            + pull * ((line - prior) ** 2).sum()
        )

    slope, intercept = minimize(loss, prior, bounds=[(0.01, None), (None, None)]).x
    return float(slope), float(intercept)


def _is_useful(scores: Array, labels: Array, baselines: Sequence[Array]) -> bool:
    wrong, right = labels.sum(), len(labels) - labels.sum()
    error = math.sqrt((len(labels) + 1) / (12 * wrong * right))
    own = auroc(labels, scores)
    beats_chance = own > max(0.5 + 1.645 * error, _USEFUL_AUROC)
    return beats_chance and all(own >= auroc(labels, baseline) for baseline in baselines)


class Pool(Fitted):
    right: Stored
    """Held-out scores of right answers, ascending."""
    wrong: Stored
    slope: float
    intercept: float
    beats_chance: bool
    """And, for a checker of claims, every model-free baseline."""

    def thresholds(self, rates: Rates) -> tuple[float, float]:
        low = -_conformal(-self.wrong[::-1], rates.misses)
        high = _conformal(self.right, rates.false_alarms)
        if low <= high:
            return low, high
        # They cross, so any cut between them keeps both rates: take the one nearest to even odds.
        cut = min(max(-self.intercept / self.slope, high), low)
        return cut, cut


class Calibration(Fitted):
    pools: dict[str, Pool] = {}
    languages: dict[str, bool] = {}
    """For each setting and language with enough rows, whether the detector is useful there."""
    shapes: list[str] = []
    """The settings and lengths that it has seen, and did not fail on."""
    youden: float | None = None
    """One cut for every condition, as in the paper."""
    rates: Rates = Rates()

    @classmethod
    def fit(
        cls,
        conditions: Sequence[Condition],
        scores: Array,
        labels: Array,
        rates: Rates,
        method: Literal["conformal", "youden"] = "conformal",
        baselines: Sequence[Array] = (),
    ) -> Self:
        """A condition is validated only where `scores` rank its rows as well as all `baselines`."""
        members: dict[str, list[int]] = defaultdict(list)
        by_language: dict[str, list[int]] = defaultdict(list)
        for row, condition in enumerate(conditions):
            by_language[condition.language_pool].append(row)
            for name in condition.pools:
                members[name].append(row)

        def rarer_class(rows: list[int]) -> int:
            return int(np.bincount(labels[rows], minlength=2).min())

        def useful(rows: list[int]) -> bool:
            return _is_useful(scores[rows], labels[rows], [own[rows] for own in baselines])

        def vouched(rows: list[int]) -> bool:
            """A length may borrow wider thresholds only if its own rows don't speak against it."""
            if rarer_class(rows) < FEWEST_OF_EACH_CLASS:
                return len(rows) >= _FEWEST_ALIKE
            return useful(rows)

        pools: dict[str, Pool] = {}
        for name, rows in sorted(members.items()):
            parent = pools.get(name.rpartition("/")[0])
            if rarer_class(rows) < (_OWN_POOL if "/" in name else FEWEST_OF_EACH_CLASS):
                continue
            own, truth = scores[rows], labels[rows]
            prior, pull = ((parent.slope, parent.intercept), 15) if parent else ((1.0, 0.0), 0.25)
            slope, intercept = _platt(own, truth, prior, pull)
            pools[name] = Pool(
                right=np.sort(own[truth == 0]),
                wrong=np.sort(own[truth == 1]),
                slope=slope,
                intercept=intercept,
                beats_chance=useful(rows),
            )
        return cls(
            pools=pools,
            languages={
                name: useful(rows)
                for name, rows in sorted(by_language.items())
                if rarer_class(rows) >= FEWEST_OF_EACH_CLASS
            },
            shapes=sorted(n for n, rows in members.items() if n.count("/") == 1 and vouched(rows)),
            youden=youden_threshold(labels, scores) if method == "youden" else None,
            rates=rates,
        )

    def _pool_of(self, condition: Condition) -> Pool | None:
        return next((self.pools[n] for n in reversed(condition.pools) if n in self.pools), None)

    def has_seen(self, condition: Condition) -> bool:
        """Whether it holds anything about answers of this kind, good or bad."""
        _, shape, own = condition.pools
        return shape in self.shapes or shape in self.pools or own in self.pools

    def updated(self, newer: Calibration, conditions: Sequence[Condition]) -> Calibration:
        """`newer` for those of its rows' `conditions` that have enough rows; the rest stays as it was."""
        pools = {
            name: pool for name, pool in newer.pools.items() if name.split("/")[0] not in self.pools
        } | self.pools
        shapes = {*self.shapes}
        for condition, rows in Counter(conditions).items():
            _, shape, own = condition.pools
            pool = newer._pool_of(condition)
            if pool is None or (rows < _FEWEST_ALIKE and shape in self.shapes):
                continue
            if condition.setting in self.pools:
                works = pool.beats_chance and shape in newer.shapes
                pools[own] = pool.model_copy(update={"beats_chance": works})
            shapes |= {shape} & {*newer.shapes}
        languages = self.languages | {
            # Failing on one length is no reason to give up the language's other lengths.
            name: good or self.languages.get(name, False)
            for name, good in newer.languages.items()
        }
        return newer.model_copy(
            update={"pools": pools, "languages": languages, "shapes": sorted(shapes)}
        )

    def decide(self, condition: Condition, score: float) -> Decision:
        pool = self._pool_of(condition)
        line = (pool.slope, pool.intercept) if pool and self.youden is None else (1.0, 0.0)
        probability = float(sigmoid(np.array(line[0] * score + line[1])))
        has_context = condition.has_evidence
        setting, language = SETTING_NAMES[condition.setting], language_name(condition.lang)
        remedy = _CALIBRATE if has_context else f"add evidence as context, or {_CALIBRATE}"

        def unsure(reason: str) -> Decision:
            return Decision("unsure", probability, reason, validated=False)

        validated = self.languages.get(condition.language_pool)
        unknown_language = (
            f"This detector was not validated on {language} {setting}: "
            f"{remedy if condition.lang else 'the text is too short to identify, so pass lang'}."
        )
        if pool is None or condition.pools[1] not in self.shapes:
            if self.pools and not any(
                name.endswith(f"/{condition.lang}") for name in self.languages
            ):
                return unsure(unknown_language)
            return unsure(
                f"This detector is not validated on {condition.length} answers {setting}: {remedy}."
            )
        if validated is False or not pool.beats_chance:
            floor = "counting new words" if has_context else "chance"
            better = "use a larger reader" if has_context else "add evidence as context"
            return unsure(
                f"This detector does little better than {floor} on {condition.length} answers in "
                f"{language} {setting}: {better}."
            )
        low, high = (
            pool.thresholds(self.rates) if self.youden is None else (self.youden, self.youden)
        )
        if validated is None:
            # A head that works in several languages may raise an alarm in another, but not clear it.
            several = (
                sum(
                    good
                    for name, good in self.languages.items()
                    if name.startswith(condition.language_pool.partition("/")[0])
                )
                > 3
            )
            return Decision(
                "hallucinated" if several and score > high else "unsure",
                probability,
                unknown_language,
                validated=False,
            )
        if score > high:
            return Decision("hallucinated", probability, None)
        if score < low or low == high:
            return Decision("faithful", probability, None)
        help_ = "have a person check it" if has_context else "evidence as context would help"
        reason = f"The score is one that both right and wrong answers get: {help_}."
        return Decision("unsure", probability, reason)
