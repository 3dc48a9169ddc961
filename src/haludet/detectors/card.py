"""What a detector says about its own training, and the model card made from it."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

import numpy as np

from haludet.arrays import Array
from haludet.detectors.conditions import SETTING_NAMES, Condition
from haludet.learning.fitted import Fitted, Stored
from haludet.metrics.classification import auroc, weighted_auroc
from haludet.metrics.intervals import Figure, bootstrap
from haludet.metrics.splits import question_digests
from haludet.reading.settings import ReaderSpec
from haludet.records.record import Record


class ConditionFigures(Fitted):
    rows: int
    wrong: int
    auroc: Figure
    surface: Figure


def figures_by_condition(
    conditions: Sequence[Condition],
    labels: Array,
    groups: Array,
    scores: Array,
    baselines: Sequence[Array],
) -> dict[str, ConditionFigures]:
    """Beside each, the baseline that does best on those rows."""
    names = np.array([(*c.pools[:2], f"{c.setting}/{c.lang or 'unknown'}") for c in conditions])
    figures = {}
    for name in np.unique(names):
        rows = (names == name).any(1)
        if 0 < labels[rows].sum() < rows.sum() and rows.sum() >= 20:
            best = max(baselines, key=lambda own: auroc(labels[rows], own[rows]))
            both = bootstrap(
                lambda weights, rows=rows, best=best: {  # type: ignore[misc]
                    "auroc": weighted_auroc(weights, labels[rows], scores[rows]),
                    "surface": weighted_auroc(weights, labels[rows], best[rows]),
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

    def continuing(self, name: str, earlier: Card) -> Self:
        """Of a detector that went on from another, whose questions and terms it inherits."""
        notes = (
            f"It continues from `{name}`, whose card says:\n\n{earlier.notes}"
            if earlier.notes
            else ""
        )
        return self.model_copy(
            update={"questions": np.union1d(self.questions, earlier.questions), "notes": notes}
        )

    def markdown(self, reader: ReaderSpec) -> str:
        sources = ", ".join(f"{name} ({rows:,})" for name, rows in self.sources.items() if name)
        title = "Claim by claim, with evidence" if self.recipe == "claims" else "Whole answers"
        lines = [
            f"## {title}\n",
            f"Made by the `{self.recipe}` recipe on `{reader.model}` at revision `{reader.revision}`, "
            f"from {sum(self.sources.values()):,} rows{f': {sources}' if sources else ''}.\n",
            *([self.notes] if self.notes else []),
        ]
        if self.figures:
            lines += [
                "### Held-out figures\n",
                "On the rows that set its thresholds, each scored by weights that never saw its "
                "question. AUROC is in per cent, with 95 % intervals. The baseline sees only length, "
                "punctuation and word overlap.\n",
                "| Condition | Rows | Wrong | AUROC | Model-free baseline |\n|---|---|---|---|---|",
            ]
        for name, row in self.figures.items():
            setting, *rest = name.split("/")
            condition = ", ".join([SETTING_NAMES[setting], *rest])
            lines.append(
                f"| {condition} | {row.rows:,} | {row.wrong:,} | {row.auroc.text()} | {row.surface.text()} |"
            )
        return "\n".join(lines) + "\n"


def model_card(checkers: Sequence[tuple[Card, ReaderSpec]]) -> str:
    top = (
        "---\nlibrary_name: haludet\ntags: [hallucination-detection]\n---\n\n"
        "# A haludet detector\n\nOpen this folder with `Detector.from_pretrained`.\n"
    )
    return "\n".join([top, *(card.markdown(reader) for card, reader in checkers[::-1])])
