"""A file that was dropped on the page: its rows before they are checked, and its columns."""

from typing import Any

from haludet.errors import HaludetError
from haludet.formats.columns import Columns
from haludet.formats.rows import BadRow, ParsedRow, parse_rows
from haludet.formats.sources import ENCODING_ADVICE
from haludet.formats.uploads import unpacked, uploaded_format, uploaded_rows
from haludet.formats.usable import UnclearColumns, long_text, usable_table
from haludet.formats.writers import json_line
from haludet.records.record import Record
from haludet.records.verdict import Verdict
from haludet.reports.shown import own_columns, shown_row

_SAMPLED_ROWS = 50
_SAMPLE_CHARACTERS = 200


def _samples(rows: list[ParsedRow]) -> dict[str, str]:
    """The start of each column's first text."""
    samples: dict[str, str] = {}
    for row in rows[:_SAMPLED_ROWS]:
        for name, texts in own_columns(row.cells_of(row.results[0])).items():
            samples.setdefault(name, " ".join(texts)[:_SAMPLE_CHARACTERS])
    return samples


def _waiting_row(given: ParsedRow, result: Record | BadRow) -> dict[str, Any]:
    record = result if isinstance(result, Record) else None
    reason = (
        result.reason if isinstance(result, BadRow) else "The check was stopped before this row."
    )
    verdict = Verdict(id=result.id or "", verdict="unchecked", reason=reason)
    cells = given.cells_of(result)
    return shown_row(record, verdict, cells) | {"cells": json_line(cells), "waiting": bool(record)}


def opened_file(name: str, content: bytes, columns: Columns) -> dict[str, Any]:
    """`doubt` is "answer" or "context" when a person should say which column holds that."""
    content = unpacked(name, content)
    notes: list[str] = []
    rows = list(uploaded_rows(name, content, columns, notes.append))
    doubt = None
    try:
        usable_table(name, iter(rows), columns, "answer", labelled=False)
    except UnclearColumns:
        doubt = "answer"
    parsed = list(parse_rows(rows, columns, labelled=False))
    results = [(row, result) for row in parsed for result in row.results]
    records = [result for _, result in results if isinstance(result, Record)]
    if not records and not doubt and isinstance(first := results[0][1], BadRow):
        raise HaludetError(f"No row of {name} can be checked. {first.reason}")
    unused = (long_text(record.extra) for record in records[:_SAMPLED_ROWS])
    if not doubt and not any(record.context for record in records) and any(unused):
        doubt = "context"
    used = (row.paths for row in reversed(parsed[:_SAMPLED_ROWS]))
    return {
        "format": uploaded_format(name, content),
        "notes": [note.replace(ENCODING_ADVICE, "") for note in notes],
        "doubt": doubt,
        "samples": _samples(parsed),
        "fields": {field: paths[0] for each in used for field, paths in each.items()},
        "rows": [] if doubt == "answer" else [_waiting_row(*each) for each in results],
    }
