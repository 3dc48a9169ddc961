"""Verdicts as new columns of a pandas DataFrame or a Hugging Face Dataset."""

from typing import Any

from haludet.detectors.base import Detector
from haludet.errors import HaludetError

_COLUMNS = ("verdict", "probability", "reason", "spans")


def with_verdicts(table: Any, detector: Detector | None = None, **options: Any) -> Any:
    """A copy of `table` with four more columns. One of its own of the same name becomes `input_NAME`."""
    rows = [
        v.model_dump()
        for v in (detector or Detector.from_pretrained()).check_many(table, **options)
    ]
    if len(rows) != len(table):
        raise HaludetError(
            "These rows hold two answers each: use check_many, which gives a verdict for both."
        )
    added = {name: [row[name] for row in rows] for name in _COLUMNS}
    is_dataset = hasattr(table, "add_column")
    renamed = {
        name: f"input_{name}"
        for name in _COLUMNS
        if name in (table.column_names if is_dataset else table.columns)
    }
    if not is_dataset:
        return table.rename(columns=renamed).assign(**added)
    table = table.rename_columns(renamed)
    for name, values in added.items():
        table = table.add_column(name, values)
    return table
