"""Counts of a run's verdicts: in all, by a column of the user's, and against a limit."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from haludet.formats import cells
from haludet.formats.columns import cell_at
from haludet.records.verdict import Verdict

NO_CLAIMS = "no claims"
OUTCOMES = ("hallucinated", "unsure", NO_CLAIMS, "faithful", "unchecked")
EMPTY = "(empty)"
VERDICT_COLUMNS = ("lang", "detector")
"""What a run can be broken down by without a column of the user's."""


def outcome(verdict: Verdict) -> str:
    """Its verdict, with answers that claim nothing counted apart from the other unsure ones."""
    return NO_CLAIMS if verdict.claims_nothing else verdict.verdict


def column_values(row: Mapping[str, Any], verdict: Verdict, column: str) -> list[str]:
    """The values that a row counts under for `--by`: several if its cell is a list, as of tags."""
    cell = cell_at(row, column)
    value = cell.value if cell else None
    if cells.blank(value) and column in VERDICT_COLUMNS:
        value = getattr(verdict, column)
    return list(dict.fromkeys(each.strip() for each in cells.strings(value))) or [EMPTY]


class Tally:
    def __init__(self, by: list[str]) -> None:
        self.outcomes: Counter[str] = Counter()
        self.tiers: Counter[str] = Counter()
        self.by: dict[str, dict[str, Counter[str]]] = {name: defaultdict(Counter) for name in by}

    def add(self, row: Mapping[str, Any], verdict: Verdict) -> None:
        self.outcomes[outcome(verdict)] += 1
        self.tiers.update(claim.tier for claim in verdict.claims)
        for column, groups in self.by.items():
            for value in column_values(row, verdict, column):
                groups[value][outcome(verdict)] += 1

    @property
    def failing(self) -> int:
        """Unchecked rows count, or a broken export would pass a release."""
        return self.outcomes["hallucinated"] + self.outcomes["unchecked"]

    def is_over(self, limit: Fraction) -> bool:
        return self.failing > limit * self.outcomes.total()
