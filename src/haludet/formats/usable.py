"""Whether a table's columns say what haludet needs, before any work starts."""

from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

from haludet.errors import HaludetError, RowError
from haludet.formats import cells
from haludet.formats.columns import LABEL_FIELDS, Columns, find_fields
from haludet.formats.json_files import TORN_LINE
from haludet.formats.messages import is_chat
from haludet.formats.rows import BadRow
from haludet.formats.sentence_kinds import is_prose
from haludet.formats.traces import as_span

_FIRST_ROWS = 50
_LONG_TEXT = 60


class UnclearColumns(HaludetError):
    """The table can be read once its columns are named."""


def _refuse_unusable(
    name: str, first: list[Any], columns: Columns, needs: str | None, labelled: bool
) -> None:
    """Raise if all the first rows lack a column or share a fault. One odd JSON row is not enough."""
    found: set[str] = set()
    faults = []
    rows = (row.extra if isinstance(row, BadRow) else row for row in first)
    named = [row for row in rows if isinstance(row, dict) and row.keys() != {TORN_LINE}]
    if any(map(as_span, named)):
        return  # Many of a trace's spans hold no answer.
    for row in named:
        try:
            fields = find_fields(row, columns, labelled)
            found |= fields.keys()
            # RAGAS keeps a whole chat where the question would be.
            found |= {"messages" for cell in fields.get("question", ()) if is_chat(cell.value)}
        except RowError as error:
            faults.append(error)
    if named and len(faults) == len(named):
        raise UnclearColumns(f"{name}: {faults[0]}")
    absent = [f for f in columns if f not in found and (labelled or f not in LABEL_FIELDS)]
    if needs and not {needs, "messages", "right_answer"} & found:
        absent.append(needs)
    if named and absent:
        headers = ", ".join(repr(str(header)[:40]) for header in list(named[0])[:12])
        raise UnclearColumns(
            f"{name} has no {absent[0]} column among {headers}: name it with "
            f"--columns {absent[0]}=NAME."
        )


def usable_table(
    name: str, rows: Iterator[Any], columns: Columns | None, needs: str | None, labelled: bool
) -> Iterator[Any]:
    """The rows, refused at once if there are none, or if they lack the field that is needed."""
    if not (first := list(islice(rows, _FIRST_ROWS))):
        raise HaludetError(f"There are no rows in {name}: it is empty, or holds only a header.")
    _refuse_unusable(name, first, columns or {}, needs, labelled)
    return chain(first, rows)


def long_text(value: Any, path: str = "", depth: int = 0) -> str | None:
    """The path of the first long text in a row's other cells."""
    value = cells.structure(value)
    if depth > 4:
        return None
    if isinstance(value, Mapping):
        inner = [(item, f"{path}.{name}" if path else str(name)) for name, item in value.items()]
    elif isinstance(value, list):
        inner = [(item, path) for item in value[:5]]
    else:
        is_long = isinstance(value, str) and len(value) >= _LONG_TEXT and is_prose(value)
        return path if is_long else None
    return next(filter(None, (long_text(*each, depth + 1) for each in inner)), None)
