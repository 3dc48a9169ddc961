"""Pairing the rows of two runs."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from haludet.errors import HaludetError
from haludet.formats import cells
from haludet.formats.columns import cell_at
from haludet.records.record import Record
from haludet.records.verdict import Verdict


class CheckedRow(NamedTuple):
    cells: Mapping[str, Any]
    record: Record | None
    """None for a row that can't be read, or that was saved without its text."""
    verdict: Verdict


Run = Sequence[CheckedRow]
Places = dict[int, int]
"""From a row's place in the earlier run to its partner's in the later one."""
_Key = Callable[[CheckedRow], Hashable]


def _question(row: CheckedRow) -> str:
    return " ".join(row.record.question.casefold().split()) if row.record else ""


def _question_and_evidence(row: CheckedRow) -> Hashable:
    evidence = row.record.evidence if row.record else ""
    return (_question(row), evidence) if _question(row) or evidence else None


def _matched(before: Run, after: Run, *keys: _Key) -> Places:
    """Pair rows by each key in turn. Rows that share a key pair in order, if both runs have as many."""
    places: Places = {}
    for key in keys:
        waiting: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (run, taken) in enumerate([(before, set(places)), (after, set(places.values()))]):
            for at, row in enumerate(run):
                if at not in taken and (value := key(row)):
                    waiting[value][side].append(at)
        for earlier, later in waiting.values():
            if len(earlier) == len(later):
                places |= zip(earlier, later, strict=True)
    return dict(sorted(places.items()))


def _by(column: str, before: Run, after: Run) -> Places:
    def value(row: CheckedRow) -> Hashable:
        cell = cell_at(row.cells, column)
        return None if cell is None or cells.blank(cell.value) else cells.text(cell.value)

    if column == "question":  # "Summarize this" is asked of many texts.
        return _matched(before, after, _question_and_evidence, _question)
    return _matched(before, after, (lambda row: row.verdict.id) if column == "id" else value)


def _only_numbered(run: Run) -> bool:
    """Whether the ids are just row numbers, which don't identify a row across runs."""
    return all(row.verdict.id == str(number) for number, row in enumerate(run, start=1))


def pair_rows(before: Run, after: Run, column: str | None = None) -> tuple[str, Places]:
    """What the rows were paired by, and the pairs. The default is id or question, whichever pairs more."""
    found = {
        name: _by(name, before, after) for name in ([column] if column else ["id", "question"])
    }
    if not column and _only_numbered(before) and _only_numbered(after):
        by_number = found.pop("id")
        if not found["question"] and len(before) == len(after):
            found["row number"] = by_number
    best = max(found, key=lambda name: len(found[name]))
    if not found[best]:
        raise HaludetError(
            f"The two runs have no {column or 'id or question'} in common: name a column that "
            "they share with --pair-by."
        )
    by_evidence_alone = best == "question" and not any(map(_question, before))
    return "evidence" if by_evidence_alone else best, found[best]
