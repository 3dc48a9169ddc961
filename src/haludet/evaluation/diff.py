"""What changed between two runs on the same questions."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from haludet.errors import HaludetError
from haludet.evaluation.pairing import CheckedRow, Run, pair_rows
from haludet.evaluation.tally import NO_CLAIMS, outcome
from haludet.metrics.intervals import Figure, as_json, paired_change, share
from haludet.metrics.splits import group_ids
from haludet.records.record import Record

_BADNESS = {"hallucinated": 2, "unsure": 1, NO_CLAIMS: 1, "faithful": 0}
Direction = Literal["worse", "better", "same"]


class Pair(NamedTuple):
    before: CheckedRow
    after: CheckedRow

    @property
    def outcomes(self) -> list[str]:
        return [outcome(row.verdict) for row in self]

    @property
    def step(self) -> int:
        """2 from faithful to hallucinated, and -2 the other way."""
        before, after = self.outcomes
        return _BADNESS[after] - _BADNESS[before]

    @property
    def direction(self) -> Direction:
        return "worse" if self.step > 0 else "better" if self.step < 0 else "same"

    @property
    def question(self) -> str:
        return self.after.record.question if self.after.record else ""

    def as_json(self) -> dict[str, Any]:
        return {"question": self.question} | {
            side: row.verdict.model_dump() | {"answer": row.record.answer if row.record else None}
            for side, row in self._asdict().items()
        }


@dataclass(frozen=True)
class Diff:
    paired_by: str
    pairs: list[Pair]
    """The pairs whose rows were checked in both runs."""
    unchecked: int
    """The number of pairs with an unchecked row."""
    only_before: list[str]
    only_after: list[str]
    """The ids of rows without a partner."""
    shares: dict[str, dict[str, Figure]]
    """For each outcome, its share `before` and `after`, and the `change`."""

    def that_got(self, direction: Direction) -> list[Pair]:
        """The pairs that changed in `direction`, largest change first."""
        chosen = (pair for pair in self.pairs if pair.direction == direction)
        return sorted(chosen, key=lambda pair: -abs(pair.step))

    def as_json(self) -> dict[str, Any]:
        return {
            "paired_by": self.paired_by,
            "pairs": len(self.pairs),
            "unchecked": self.unchecked,
            "only_before": self.only_before,
            "only_after": self.only_after,
            **{name.replace(" ", "_"): as_json(own) for name, own in self.shares.items()},
            "worse": [pair.as_json() for pair in self.that_got("worse")],
            "better": [pair.as_json() for pair in self.that_got("better")],
        }


def _shares(pairs: list[Pair]) -> dict[str, dict[str, Figure]]:
    records = [p.before.record or Record(answer=str(at)) for at, p in enumerate(pairs)]
    groups = group_ids(records)
    before, after = np.array([pair.outcomes for pair in pairs]).T
    return {
        name: {
            "before": share(before == name, groups),
            "after": share(after == name, groups),
            "change": paired_change(before == name, after == name, groups),
        }
        for name in _BADNESS
    }


def diff_runs(before: Run, after: Run, pair_by: str | None = None) -> Diff:
    paired_by, places = pair_rows(before, after, pair_by)
    every = (Pair(before[earlier], after[later]) for earlier, later in places.items())
    if not (pairs := [pair for pair in every if "unchecked" not in pair.outcomes]):
        raise HaludetError("No pair of rows was checked in both runs: see why with haludet check.")
    partners = set(places.values())
    return Diff(
        paired_by=paired_by,
        pairs=pairs,
        unchecked=len(places) - len(pairs),
        only_before=[row.verdict.id for at, row in enumerate(before) if at not in places],
        only_after=[row.verdict.id for at, row in enumerate(after) if at not in partners],
        shares=_shares(pairs),
    )
