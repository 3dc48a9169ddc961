"""A checked row as the data that the review page draws."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from haludet.errors import RowError
from haludet.evaluation.tally import EMPTY, column_values, outcome
from haludet.formats import cells
from haludet.records.record import Record
from haludet.records.verdict import Verdict

_LABELS = ("label", "spans", "hard_spans")
_KEY_LENGTH = 24


def own_columns(row: Mapping[str, Any], above: str = "") -> dict[str, list[str]]:
    """Each filled cell's texts. An object's cells are named by their paths."""
    columns: dict[str, list[str]] = {}
    for name, value in row.items():
        if isinstance(value, Mapping) and above.count(".") < 2:
            columns |= own_columns(value, f"{above}{name}.")
        elif not cells.blank(value):
            items = value if isinstance(value, list) else [value]
            with suppress(RowError):  # Bytes, or something nested too deeply to show.
                columns[f"{above}{name}"] = list(map(cells.text, items))
    return columns


def shown_verdict(verdict: Verdict) -> dict[str, Any]:
    return {"verdict": verdict.model_dump(), "outcome": outcome(verdict)}


def shown_row(
    record: Record | None,
    verdict: Verdict,
    row: Mapping[str, Any] | None = None,
    by: tuple[str, ...] = (),
) -> dict[str, Any]:
    """`row` holds the user's cells, and `by` names columns that the page must be able to filter on."""
    row = row or {}
    asked = {name: column_values(row, verdict, name) for name in by}
    columns = {name: values for name, values in asked.items() if values != [EMPTY]}
    others = own_columns(record.extra if record else row)
    known = set(map(cells.key, by))
    columns |= {name: texts for name, texts in others.items() if cells.key(name) not in known}
    if record is None:
        return shown_verdict(verdict) | {"record": None, "columns": columns}
    plain = record.model_copy(update={"extra": {}}).as_row()
    return shown_verdict(verdict) | {
        "record": {name: value for name, value in plain.items() if name not in _LABELS},
        "columns": columns,
        # The page stores review marks by this digest: it holds no text, and is the same in every run.
        "key": record.fingerprint[:_KEY_LENGTH],
    }
