"""What a detector says about its own training, and the model card made from it."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

import numpy as np

from haludet.arrays import Array
from haludet.detectors.conditions import SETTING_NAMES, Condition
from haludet.fitted import Fitted, Stored
from haludet.metrics.classification import weighted_auroc
from haludet.metrics.intervals import Figure, bootstrap
from haludet.metrics.splits import question_digests
from haludet.records.record import Record


class ConditionFigures(Fitted):
    rows: int
    wrong: int
    auroc: Figure
    surface: Figure


def figures_by_condition(
    conditions: Sequence[Condition], labels: Array, groups: Array, scores: Array, surface: Array
) -> dict[str, ConditionFigures]:
    names = np.array([(*c.pools[:2], c.language_pool) for c in conditions])
    figures = {}
    for name in np.unique(names):
        rows = (names == name).any(1)
        if 0 < labels[rows].sum() < rows.sum() and rows.sum() >= 20:
            both = bootstrap(
                lambda weights, rows=rows: {  # type: ignore[misc]
                    "auroc": weighted_auroc(weights, labels[rows], scores[rows]),
                    "surface": weighted_auroc(weights, labels[rows], surface[rows]),
                },
                groups[rows],
            )
            figures[str(name)] = ConditionFigures(rows=rows.sum(), wrong=labels[rows].sum(), **both)
    return figures


class Card(Fitted):
    recipe: str
    sources: dict[str, int]
    """Training rows by their `source` column."""
    questions: Stored
    """Digests of the training questions, so that `evaluate` can spot them among test rows."""
    figures: dict[str, ConditionFigures] = {}
    notes: str = ""
    """Markdown on the data and its licences."""

    @classmethod
    def of(cls, recipe: str, records: Sequence[Record]) -> Self:
        sources = Counter(str(record.extra.get("source", ""))[:60] for record in records)
        # A column of that name may hold users' text, which a detector must not keep.
        named = dict(sources) if len(sources) <= 20 else {"": len(records)}
        return cls(recipe=recipe, sources=named, questions=np.unique(question_digests(records)))

    def markdown(self, reader: str, revision: str | None) -> str:
        sources = ", ".join(f"{name} ({rows:,})" for name, rows in self.sources.items() if name)
        lines = [
            "---\nlibrary_name: haludet\ntags: [hallucination-detection]\n---\n",
            "# A haludet detector\n",
            f"Made by the `{self.recipe}` recipe on `{reader}` at revision `{revision}`, from "
            f"{sum(self.sources.values()):,} rows{f': {sources}' if sources else ''}. "
            "Open this folder with `Detector.from_pretrained`.\n",
            *([self.notes] if self.notes else []),
        ]
        if self.figures:
            lines += [
                "## Held-out figures\n",
                "Cross-validated on the rows that set its thresholds, split by question. AUROC is in "
                "per cent, with 95 % intervals. The surface baseline sees only length, punctuation "
                "and word overlap.\n",
                "| Condition | Rows | Wrong | AUROC | Surface baseline |\n|---|---|---|---|---|",
            ]
        for name, row in self.figures.items():
            setting, *rest = name.split("/")
            condition = ", ".join([SETTING_NAMES[setting], *rest])
            lines.append(
                f"| {condition} | {row.rows:,} | {row.wrong:,} | {row.auroc.text()} | {row.surface.text()} |"
            )
        return "\n".join(lines) + "\n"
