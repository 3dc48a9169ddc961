"""A run, or the change between two, in sentences and tables."""

from collections import Counter
from fractions import Fraction

from haludet.evaluation.diff import Diff, Direction
from haludet.evaluation.tally import NO_CLAIMS, OUTCOMES, Tally
from haludet.metrics.intervals import Figure, wilson
from haludet.reports.tables import Table, percent

TIER_NAMES = {"careful": "the careful reader", "judge": "the judge"}
_LISTED_PAIRS = 20
_CELL_CHARACTERS = 80


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _CELL_CHARACTERS else f"{text[: _CELL_CHARACTERS - 1]}…"


def run_sentences(tally: Tally) -> list[str]:
    kinds = ", ".join(
        f"{count:,} {'with ' * (name == NO_CLAIMS)}{name}"
        for name, count in tally.outcomes.most_common()
    )
    said = [f"Checked {_counted(tally.outcomes.total(), 'answer')}: {kinds}."]
    claims = tally.tiers.total()
    return said + [
        f"{name.capitalize()} decided {count:,} of {_counted(claims, 'claim')} "
        f"({count / claims:.1%})."
        for tier, name in TIER_NAMES.items()
        if (count := tally.tiers[tier])
    ]


def gate_sentence(tally: Tally, limit: Fraction) -> str:
    total, over = tally.outcomes.total(), tally.is_over(limit)
    failing = "hallucinated or unchecked" if tally.outcomes["unchecked"] else "hallucinated"
    return (
        f"{'Failed' if over else 'Passed'}: {tally.failing:,} of {total:,} "
        f"({100 * tally.failing / total:.4g}%) {failing}, which is {'over' if over else 'within'} "
        f"the limit of {float(100 * limit):g}%."
    )


def _hallucinated(counts: Counter[str]) -> Figure:
    if checked := counts.total() - counts["unchecked"]:
        return wilson(counts["hallucinated"] / checked, checked)
    return Figure(value=None, low=None, high=None)


def breakdown_tables(tally: Tally) -> list[Table]:
    """A table for each `--by` column, sorted by the lower bound of the hallucinated share."""
    header = ["Answers", "Share hallucinated (95 % interval)", *map(str.capitalize, OUTCOMES)]
    tables = []
    for column, groups in tally.by.items():
        ranked = sorted(groups.items(), key=lambda each: -round(_hallucinated(each[1]).low or 0, 9))
        rows = [
            [
                _short(value),
                f"{counts.total():,}",
                percent(_hallucinated(counts)),
                *(f"{counts[name]:,}" for name in OUTCOMES),
            ]
            for value, counts in ranked
        ]
        tables.append(Table(f"By {column}", [column, *header], rows))
    return tables


def _points(change: Figure) -> str:
    value, low, high = (100 * (each or 0) for each in (change.value, change.low, change.high))
    return f"{value:+.1f} ({low:+.1f} to {high:+.1f})"


def diff_sentences(diff: Diff) -> list[str]:
    before, after, change = (diff.shares["hallucinated"][n] for n in ("before", "after", "change"))
    finding = "so the change may be chance"
    if (change.low or 0) > 0 or (change.high or 0) < 0:
        finding = f"a clear {'rise' if (change.low or 0) > 0 else 'fall'}"
    worse, better = len(diff.that_got("worse")), len(diff.that_got("better"))
    said = [
        f"Hallucinated answers went from {before.value:.1%} to {after.value:.1%}: "
        f"{_points(change)} points, {finding}.",
        f"Of {_counted(len(diff.pairs), 'row')} paired by {diff.paired_by}, {worse:,} got worse "
        f"and {better:,} got better.",
    ]
    left_out = [
        f"{_counted(count, noun)} {why}"
        for count, noun, why in (
            (len(diff.only_before), "row", "only in the first run"),
            (len(diff.only_after), "row", "only in the second run"),
            (diff.unchecked, "pair", "with an unchecked row"),
        )
        if count
    ]
    return said + [f"Left out: {', '.join(left_out)}."] * bool(left_out)


def shares_table(diff: Diff) -> Table:
    rows = [
        [name.capitalize(), percent(own["before"]), percent(own["after"]), _points(own["change"])]
        for name, own in diff.shares.items()
    ]
    header = ["Verdict", "Before", "After", "Change in points"]
    return Table("Shares of the paired rows, with 95 % intervals", header, rows)


def changed_table(diff: Diff, direction: Direction) -> Table:
    pairs = diff.that_got(direction)
    rows = [
        [
            _short(pair.after.verdict.id),
            _short(pair.question),
            *pair.outcomes,
            _short((pair.after if direction == "worse" else pair.before).verdict.reason or ""),
        ]
        for pair in pairs[:_LISTED_PAIRS]
    ]
    cut = f": {len(rows)} of {len(pairs):,}; --report shows all" if len(pairs) > len(rows) else ""
    why = "Why" if direction == "worse" else "What was wrong"
    return Table(f"Got {direction}{cut}", ["Id", "Question", "Before", "After", why], rows)
