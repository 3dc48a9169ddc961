"""Verdicts as new columns of a pandas or Polars DataFrame, or of a Hugging Face Dataset."""

from typing import Any

from haludet.detectors.detector import Detector
from haludet.errors import HaludetError, require
from haludet.formats.columns import Columns
from haludet.formats.rows import to_records

_COLUMNS = ("verdict", "probability", "reason", "spans", "claims")


def with_verdicts(
    table: Any, detector: Detector | None = None, columns: Columns | None = None, **options: Any
) -> Any:
    """A copy of `table` with five verdict columns. A column whose name clashes becomes `input_NAME`."""
    is_dataset, is_polars = hasattr(table, "add_column"), hasattr(table, "with_columns")
    if not (is_dataset or is_polars or hasattr(table, "assign")):
        raise HaludetError("This is no DataFrame or Dataset: use check_many for other rows.")
    records = list(to_records(table, columns, labelled=False))
    if len(records) != len(table):
        raise HaludetError(
            "These rows hold two answers each: use check_many, which gives a verdict for both."
        )
    own = list(table.column_names if is_dataset else table.columns)
    renamed = {}
    for name in filter(own.__contains__, _COLUMNS):
        renamed[name] = name
        while renamed[name] in own:
            renamed[name] = f"input_{renamed[name]}"

    verdicts = (detector or Detector.from_pretrained()).check_many(records, **options)
    rows = [verdict.model_dump(include=set(_COLUMNS)) for verdict in verdicts]
    added = {name: [row[name] for row in rows] for name in _COLUMNS}
    if is_polars:
        # The first rows may have no spans or sources, and so not show those types.
        new = require("polars", "tables").DataFrame(rows, _COLUMNS, infer_schema_length=None)
        return table.rename(renamed).hstack(new)
    if not is_dataset:
        return table.rename(columns=renamed).assign(**added)
    table = table.rename_columns(renamed)
    for name, values in added.items():
        table = table.add_column(name, values)
    return table
