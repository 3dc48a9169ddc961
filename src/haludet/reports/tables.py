"""Results as plain tables, which the terminal, Markdown, LaTeX and HTML then lay out."""

import re
from typing import TYPE_CHECKING, NamedTuple

from haludet.metrics.intervals import Figure

if TYPE_CHECKING:
    from haludet.evaluation.compare import Comparison
    from haludet.evaluation.evaluate import Evaluation
    from haludet.evaluation.languages import Matrix

_NAMES = {
    "auroc": "AUROC", "surface_auroc": "AUROC of the surface baseline", "f1": "F1",
    "ece": "ECE", "surface": "Surface features", "within_length": "{} within bins of answer length",
    "word_novelty_auroc": "AUROC of the best count of new words", "f1_at_even_odds": "F1 at even odds",
    "character_f1": "F1 by character", "word_novelty_character_f1": "F1 by character of marking new words",
    "claim_auroc": "AUROC by claim", "word_novelty_claim_auroc": "AUROC by claim of counting new words",
    "claim_f1": "F1 by claim", "kind_agrees": "Caught claims whose kind is right",
    "surface_within_length": "Surface features within those bins",
    "mcc": "MCC, without unsure answers", "kappa": "Kappa, without unsure answers",
}  # fmt: skip
_SHARES = {
    "wrong_called_hallucinated": "Wrong answers called hallucinated (sensitivity)",
    "wrong_called_faithful": "Wrong answers called faithful (misses)",
    "right_called_faithful": "Right answers called faithful (specificity)",
    "right_called_hallucinated": "Right answers called hallucinated (false alarms)",
    "unsure": "Answers called unsure",
    "claims_nothing": "Answers with no claims",
    "accuracy": "Correct verdicts among all answers (accuracy)",
    "accuracy_when_decided": "Correct verdicts without unsure answers",
    "balanced_accuracy": "Balanced accuracy",
}
_SHOWN_UNDER_ANOTHER_NAME = ("sensitivity", "specificity")
_FRACTIONS = ("mcc", "kappa", "brier", "log_loss", "ece")
NO_INTERVAL = "A figure has no interval where the rows, or the errors, are too few to give one."
_OUT_OF_100 = "Out of 100 (95 % interval)"
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "–": "--",
}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        body = "\n".join(
            "| " + " | ".join(c.replace("|", r"\|") for c in line) + " |" for line in lines
        )
        return f"**{self.title}**\n\n{body}\n"

    def latex(self) -> str:
        def escaped(text: str) -> str:
            return re.sub(
                r"[\\~^–&%$#_{}]", lambda found: _LATEX.get(found[0], "\\" + found[0]), text
            )

        header, *rows = (
            " & ".join(map(escaped, row)) + r" \\" for row in (self.header, *self.rows)
        )
        start = rf"\begin{{table}}\centering\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}"
        end = rf"\end{{tabular}}\caption{{{escaped(self.title)}}}\end{{table}}"
        return "\n".join([start, r"\hline", header, r"\hline", *rows, r"\hline", end, ""])


def _name(key: str) -> str:
    return _NAMES.get(key, key.replace("_", " ").capitalize())


def percent(figure: Figure) -> str:
    value, space, interval = figure.text().partition(" ")
    return value if figure.value is None else f"{value}%{space}{interval}"


def _text(key: str, figure: Figure) -> str:
    if key in _FRACTIONS or key.endswith(("iou", "spearman")):
        return figure.text(1, 3)
    return percent(figure) if key in _SHARES else figure.text()


def _by_language(
    title: str, figures: dict[str, dict[str, Figure]], counts: dict[str, int], keys: dict[str, str]
) -> Table:
    rows = [
        [name, f"{counts[name]:,}", *(_text(key, own[key]) for key in keys)]
        for name, own in figures.items()
    ]
    return Table(title, ["Language", "Rows", *keys.values()], rows)


def _audit(shortcuts: dict[str, Figure], subject: str, seen: int) -> Table:
    rows = [[_name(key).format(subject), figure.text()] for key, figure in shortcuts.items()]
    rows.append(["Test rows whose question was in training", f"{seen:,} rows"])
    return Table("Shortcut audit", ["Scorer", "AUROC out of 100 (95 % interval)"], rows)


def _answer_tables(title: str, figures: dict[str, Figure]) -> list[Table]:
    """One table for each unit."""
    apart = (*_SHARES, *_SHOWN_UNDER_ANOTHER_NAME, *_FRACTIONS)
    shares = [[name, percent(figures[key])] for key, name in _SHARES.items()]
    scores = [[_name(key), figure.text()] for key, figure in figures.items() if key not in apart]
    fractions = [[_name(key), _text(key, figures[key])] for key in _FRACTIONS]
    return [
        Table(title, ["Verdicts", "Share (95 % interval)"], shares),
        Table("Scores", ["Figure", _OUT_OF_100], scores),
        Table("Agreement and calibration", ["Figure", "Plain number (95 % interval)"], fractions),
    ]


def evaluation_tables(result: Evaluation) -> list[Table]:
    tables = []
    if result.answers:
        title = f"{result.counts['all']:,} answers, {result.unchecked:,} unchecked"
        tables += _answer_tables(title, result.answers["all"])
        if len(result.answers) > 2:
            keys = {
                "auroc": "AUROC",
                "surface_auroc": "Surface AUROC",
                "right_called_hallucinated": "False alarms",
                "wrong_called_faithful": "Misses",
                "unsure": "Unsure",
            }
            tables.append(_by_language("Answers by language", result.answers, result.counts, keys))
        tables.append(_audit(result.shortcuts, "The detector", result.seen_in_training))
    if rows := [
        [_name(k), own.text()] for k, own in result.claims.items() if own.value is not None
    ]:
        tables.append(Table("Characters and claims", ["Figure", _OUT_OF_100], rows))
    for key, name in (("iou", "IoU"), ("spearman", "Spearman")) if result.spans else ():
        keys = {
            key: "All spans",
            f"shown_{key}": "As shown",
            f"mark_all_{key}": "Mark all",
            f"mark_none_{key}": "Mark none",
        }
        tables.append(_by_language(f"Spans: {name}", result.spans, result.counts, keys))
    return tables


def comparison_tables(result: Comparison) -> list[Table]:
    rows = [
        [
            name,
            own.figures["auroc"].text(),
            own.figures["difference"].text(),
            f"{own.passes:g}",
            f"{own.seconds:.3f}",
        ]
        if own.error is None
        else [name, f"failed: {own.error}", "", "", ""]
        for name, own in result.methods.items()
    ]
    header = [
        "Method",
        "AUROC (95 % interval)",
        "Difference from the best",
        "Passes",
        "Seconds a row",
    ]
    return [
        Table(f"Methods on {len(result.test):,} rows", header, rows),
        _audit(result.shortcuts, str(result.best), result.seen_in_training),
    ]


def language_tables(matrices: dict[str, Matrix]) -> list[Table]:
    """The paper's table of each language on itself, then the recipes' full matrices."""
    recipes = [name for name in matrices if name in ("surface", "paper", "default")]
    languages = sorted(
        {lang for matrix in matrices.values() for row in matrix.values() for lang in row}
    )
    rows = []
    for lang in languages:
        own = {name: matrix[lang][lang] for name, matrix in matrices.items() if lang in matrix}
        best = max(
            (name for name in own if name not in recipes),
            key=lambda name: own[name].value or 0,
            default=None,
        )
        rows.append(
            [
                lang,
                f"{best} {own[best].text()}" if best else "–",
                *(own[n].text() if n in own else "–" for n in recipes),
            ]
        )
    tables = [Table("Each language on itself", ["Language", "Best baseline", *recipes], rows)]
    for name in [name for name in recipes if name != "surface"] or list(matrices):
        body = [
            [source, *(row[lang].text() for lang in languages)]
            for source, row in matrices[name].items()
        ]
        tables.append(
            Table(f"{name}: trained on each row's language", ["Trained on", *languages], body)
        )
    return tables
