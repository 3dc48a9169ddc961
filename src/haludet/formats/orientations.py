"""The rows of a JSON document: an array, an object around one, columns, or a batch of spans."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from haludet.errors import RowError
from haludet.formats import cells
from haludet.formats.columns import Columns, find_fields, known_column
from haludet.formats.messages import is_message
from haludet.formats.traces import as_span

_NOT_AN_INDEX = {"role", "content", "text", "type", "value"}
_WRAPPERS = ("data", "rows", "records", "results", "items")


def _has_message(values: Any) -> bool:
    with suppress(RowError):
        return any(is_message(value) for value in values if isinstance(value, Mapping))
    return False


def column_rows(table: Mapping[Any, Any]) -> list[dict[Any, Any]] | None:
    """The rows of a dict of columns, as lists or as pandas writes them. None for anything else."""
    columns = {name: cells.plain(column) for name, column in table.items()}
    first = next(iter(columns.values()), None)
    if not isinstance(first, list | dict) or not all(
        type(column) is type(first) and len(column) == len(first) for column in columns.values()
    ):
        return None
    if isinstance(first, list):
        # {"input": [message], "output": [message]} is one row, and {"data": [...]} wraps rows.
        if all(any(isinstance(cell, Mapping) for cell in column) for column in columns.values()):
            return None
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if any(column.keys() != first.keys() for column in columns.values()) or any(
        known_column(index) or index in _NOT_AN_INDEX for index in first
    ):
        return None
    return [{name: column[index] for name, column in columns.items()} for index in first]


def _is_row(value: Any, columns: Columns | None) -> bool:
    if not isinstance(value, dict):
        return False
    with suppress(RowError):
        fields = find_fields(value, columns, labelled=False)
        return bool(
            {"answer", "messages", "right_answer", "question"} & fields.keys() or as_span(value)
        )
    return True


def _inner_rows(value: Any, columns: Columns | None, depth: int = 0) -> list[Any]:
    """The rows of every list of rows inside an object, however it is nested."""
    if isinstance(value, list) and any(_is_row(item, columns) for item in value[:20]):
        return value
    if depth > 6 or not isinstance(value, list | dict):
        return []
    inner = value if isinstance(value, list) else value.values()
    return [row for item in inner for row in _inner_rows(item, columns, depth + 1)]


def batch_rows(value: Any) -> list[Any]:
    """One line's rows: an OTLP exporter writes a batch of spans a line."""
    is_batch = isinstance(value, dict) and "resourceSpans" in value
    return _inner_rows(value, None) if is_batch else [value]


def document_rows(value: Any, columns: Columns | None) -> list[Any]:
    if isinstance(value, list):
        return [value] if _has_message(value[:1]) and not _is_row(value[0], columns) else value
    if not isinstance(value, dict):
        return [value]
    header, body = value.get("columns"), value.get("data")
    if isinstance(header, list) and isinstance(body, list):  # pandas' "split"
        names = list(map(str, header))
        return [dict(zip(names, r, strict=False)) if isinstance(r, list) else r for r in body]
    if (rows := column_rows(value)) is not None:
        return rows
    # A report's "summary" beside its results is no answer.
    own = {name: cell for name, cell in value.items() if name != "summary"}
    if not _is_row(own, columns):
        if value and all(_is_row(row, columns) for row in value.values()):  # Rows by their ids.
            return [{"id": name} | row for name, row in value.items()]
        shared = {name: cell for name, cell in own.items() if cells.key(name) == "context"}
        inner = _inner_rows({n: cell for n, cell in own.items() if n not in shared}, columns)
        if inner or any(value.get(name) == [] for name in _WRAPPERS):
            return [shared | row if isinstance(row, dict) else row for row in inner]
    return [value]
