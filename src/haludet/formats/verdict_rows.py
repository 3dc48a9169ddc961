"""A verdict as columns beside the user's own, and read back from them."""

from collections.abc import Mapping
from itertools import count, takewhile
from typing import Any

from pydantic import ValidationError

from haludet.errors import RowError
from haludet.formats import cells
from haludet.formats.writers import Row, within_excel_cells
from haludet.records.verdict import KINDS, Verdict

_SHARED = ("id", "lang")
"""Columns that the user's row and the verdict share when their values agree."""
_LISTS = ("spans", "claims")


def beside(row: Row, verdict: Verdict, file_format: str, **more: Any) -> Row:
    """The user's columns, then ours. One of theirs that ours would replace becomes `input_NAME`."""
    ours, theirs = verdict.model_dump() | more, {}
    if file_format == ".xlsx":
        ours = dict(within_excel_cells(ours, "claims"))
    for name, value in row.items():
        if name in _SHARED and (value is None or str(value) == ours[name]):
            ours[name] = ours[name] if value is None else value
        else:
            while name in ours or name in theirs:
                name = f"input_{name}"
        theirs[name] = value
    return theirs | ours


def holds_verdict(row: Any) -> bool:
    """Whether haludet wrote this row. A `verdict` column alone may be the user's own."""
    return isinstance(row, Mapping) and row.get("verdict") in KINDS and "probability" in row


def saved_verdict(row: Any) -> tuple[dict[str, Any], Verdict]:
    """The user's columns and the verdict, from a row that `beside` made in any format."""
    if not holds_verdict(row):
        raise RowError("It holds no verdict, unlike the first row.")
    overflow = list(takewhile(row.__contains__, (f"claims_{number}" for number in count(2))))
    ours = {name for name, field in Verdict.model_fields.items() if not field.exclude}
    values = {name: row[name] for name in ours if not cells.blank(row.get(name))}
    try:
        values |= {name: list(cells.structure(values.get(name, []))) for name in _LISTS}
        for name in overflow:
            values["claims"] += cells.structure(row[name]) or []
        verdict = Verdict.model_validate(values | {"id": cells.text(values.get("id", ""))})
    except TypeError, ValidationError:
        raise RowError("Its verdict's columns were changed or cut: check the file again.") from None
    taken = ours.difference(_SHARED).union(overflow)
    return {name: value for name, value in row.items() if name not in taken}, verdict
