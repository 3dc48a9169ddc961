"""Plots of an evaluation or a comparison, as SVG images to embed."""

import base64
import io
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

from haludet.errors import require
from haludet.evaluation.compare import Comparison, labels_of
from haludet.evaluation.evaluate import Evaluation
from haludet.metrics.classification import calibration_bins

_RED, _GREEN = "#c5382d", "#23794a"


class _Sheet:
    def __init__(self) -> None:
        self._figures: dict[str, Any] = {}

    def axes(self, title: str, x: str, y: str, diagonal: bool = False, height: float = 3.3) -> Any:
        figure = self._figures[title] = require("matplotlib.figure", "plots").Figure(
            (4.4, height), layout="constrained"
        )
        axes = figure.subplots()
        axes.set(title=title, xlabel=x, ylabel=y)
        axes.spines[["top", "right"]].set_visible(False)
        if diagonal:
            axes.plot([0, 1], [0, 1], ":", color="grey")
        return axes

    def images(self) -> dict[str, str]:
        images = {}
        for title, figure in self._figures.items():
            figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
            images[title] = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
        return images


def evaluation_plots(result: Evaluation) -> dict[str, str]:
    sheet = _Sheet()
    rows = [
        (r.label, v.probability, v.verdict)
        for r, v in zip(result.records, result.verdicts, strict=True)
    ]
    rows = [row for row in rows if None not in row]
    if len({label for label, *_ in rows}) == 2:
        labels, chances, kinds = map(np.array, zip(*rows, strict=True))
        sheet.axes("ROC", "Right answers flagged", "Wrong answers flagged", True).plot(
            *roc_curve(labels, chances)[:2], color=_RED
        )
        precision, recall, _ = precision_recall_curve(labels, chances)
        axes = sheet.axes("Precision and recall", "Recall", "Precision")
        axes.plot(recall, precision, color=_RED)
        axes.axhline(labels.mean(), linestyle=":", color="grey")
        axes.set_ylim(0, 1.02)

        bins = [calibration_bins(chances) == each for each in np.unique(calibration_bins(chances))]
        sheet.axes("Calibration", "Probability given", "Share that were wrong", True).scatter(
            [chances[b].mean() for b in bins],
            [labels[b].mean() for b in bins],
            [12 + 300 * b.mean() for b in bins],
            _RED,
        )

        names = ["faithful", "unsure", "hallucinated"]
        counts = np.array(
            [[((kinds == name) & (labels == label)).sum() for name in names] for label in (0, 1)]
        )
        axes = sheet.axes("Confusion", "Verdict", "Answer")
        axes.imshow(
            counts / counts.sum(1, keepdims=True), cmap="Blues", vmin=0, vmax=1.7, aspect="auto"
        )
        axes.set(
            xticks=range(3), xticklabels=names, yticks=range(2), yticklabels=["right", "wrong"]
        )
        for (row, column), count in np.ndenumerate(counts):
            axes.text(column, row, f"{count:,}", ha="center", va="center")

        axes = sheet.axes("Scores", "Probability given", "Answers")
        for label, name, colour in ((0, "right", _GREEN), (1, "wrong", _RED)):
            axes.hist(
                chances[labels == label], 20, range=(0, 1), alpha=0.55, color=colour, label=name
            )
        axes.legend(frameon=False)
    if result.layers:
        axes = sheet.axes(
            "Which layers carry the signal", "Layer", "Best probe's AUROC in training"
        )
        for name, layers in result.layers.items():
            axes.plot(list(layers), list(layers.values()), "o-", label=name)
        axes.legend(frameon=False)
    return sheet.images()


def comparison_plots(result: Comparison) -> dict[str, str]:
    sheet = _Sheet()
    done = sorted(
        (
            (own.figures["auroc"].value or 0, name)
            for name, own in result.methods.items()
            if own.figures
        )
    )
    axes = sheet.axes("Methods", "AUROC, with 95 % intervals", "", height=1.2 + 0.22 * len(done))
    for value, name in done:
        figure = result.methods[name].figures["auroc"]
        axes.plot([figure.low, figure.high], [name, name], color="grey")
        axes.plot(value, name, "o", color=_RED)
    axes = sheet.axes(
        "ROC of the leading methods", "Right answers flagged", "Wrong answers flagged", True
    )
    for _, name in done[:-6:-1]:
        axes.plot(*roc_curve(labels_of(result.test), result.methods[name].scores)[:2], label=name)
    axes.legend(frameon=False)
    return sheet.images()
