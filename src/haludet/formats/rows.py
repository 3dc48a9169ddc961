"""Recognising rows: our own fields under their common names, and the formats of known data sets."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import ValidationError

from haludet.errors import HaludetError, RowError
from haludet.formats import cells
from haludet.formats.columns import Columns, Fields, find_fields, other_cells
from haludet.formats.exchanges import read_exchange
from haludet.formats.messages import is_chat
from haludet.formats.orientations import column_rows
from haludet.formats.traces import NoAnswer, joined_traces
from haludet.records.languages import language_code
from haludet.records.record import LabelledSpan, Record

Row = Mapping[str, Any]
_SHARED_BY_A_PAIR = ("question", "history", "lang", "group")


@dataclass(frozen=True)
class BadRow:
    """A row that is not a usable record. It still gets a verdict, in its place."""

    id: str
    reason: str
    extra: dict[str, Any] = field(default_factory=dict)
    """Its cells."""


class ParsedRow(NamedTuple):
    row: Any
    """As it was given."""
    results: list[Record | BadRow]
    """One, or two for a HaluEval pair."""
    paths: dict[str, list[str]]
    """The columns that each field was read from."""

    def cells_of(self, result: Record | BadRow) -> Row:
        """The user's own cells, to write beside the verdict on one of the results."""
        if isinstance(self.row, BadRow):
            return self.row.extra
        row = self.row if isinstance(self.row, Mapping) else {"row": self.row}
        if len(self.results) > 1 and isinstance(result, Record):
            return {**row, "answer": result.answer}
        return row


def iterate(rows: Any) -> Iterable[Any]:
    """The rows of a pandas or Polars DataFrame, a Dataset, a dict of columns or any iterable."""
    if isinstance(rows, Mapping) and (found := column_rows(rows)) is not None:
        return found
    if isinstance(rows, str | bytes | Mapping | Record):
        raise HaludetError("Expected several rows: pass a list of dicts or records, or a table.")
    if hasattr(rows, "iter_rows"):
        return rows.iter_rows(named=True)  # type: ignore[no-any-return]
    if hasattr(rows, "itertuples"):
        names = list(rows.columns)
        return (dict(zip(names, row, strict=True)) for row in rows.itertuples(index=False))
    return rows  # type: ignore[no-any-return]


def parse_rows(
    rows: Any,
    columns: Columns | None = None,
    labelled: bool = True,
    needs_answer: bool = True,
    first_number: int = 1,
) -> Iterator[ParsedRow]:
    """Parse each row, numbering those with no `id`. Labels are read only if `labelled`."""
    given = (row if isinstance(row, Record | BadRow) else cells.plain(row) for row in iterate(rows))
    for number, (row, readable) in enumerate(joined_traces(given), start=first_number):
        yield ParsedRow(row, *_parse(readable, str(number), columns, labelled, needs_answer))


def to_records(
    rows: Any, columns: Columns | None = None, labelled: bool = True
) -> Iterator[Record | BadRow]:
    """One result for each row, or two for a HaluEval pair."""
    for parsed in parse_rows(rows, columns, labelled):
        yield from parsed.results


def usable_records(rows: Any, columns: Columns | None = None) -> list[Record]:
    """All rows as records. A bad row is an error, since dropping it would bias the result."""
    records = []
    for result in to_records(rows, columns):
        if isinstance(result, BadRow):
            raise HaludetError(f"Row {result.id}: {result.reason}")
        records.append(result)
    return records


def _parse(
    row: Any, row_id: str, columns: Columns | None, labelled: bool, needs_answer: bool
) -> tuple[list[Record | BadRow], dict[str, list[str]]]:
    if isinstance(row, BadRow):
        return [row if row.id else BadRow(row_id, row.reason, row.extra)], {}
    if isinstance(row, NoAnswer):
        return [BadRow(str(row.id or row_id), row.reason)], {}
    if isinstance(row, Record):
        return [row if row.id is not None else row.model_copy(update={"id": row_id})], {}
    paths: dict[str, list[str]] = {}
    try:
        if isinstance(row, list) and is_chat(row):
            row = {"messages": row}
        if not isinstance(row, Mapping):
            raise RowError(f"A row must have named fields, but this is {type(row).__name__}.")
        # First, so that a row that can't be read is still known by its id.
        own_id = next((value for name, value in row.items() if cells.key(name) == "id"), None)
        row_id = row_id if cells.blank(own_id) else cells.text(own_id)
        fields = find_fields(row, columns, labelled)
        paths = {
            name: [cell.path for cell in held]
            for name, held in fields.items()
            if not cells.blank(held[0].value)
        }
        extra = other_cells(row, [cell.path for held in fields.values() for cell in held])
        values = {name: c.value for name, (c, *_) in fields.items() if not cells.missing(c.value)}
        row_id = row_id if cells.blank(values.get("id")) else cells.text(values["id"])
        if isinstance(values.get("answer"), Mapping) and "aliases" in values["answer"]:  # TriviaQA
            values["gold"] = values.pop("answer")
        variants = [values | {"id": row_id}]
        if "right_answer" in fields and "wrong_answer" in fields and "answer" not in fields:
            shared = {name: value for name, value in values.items() if name in _SHARED_BY_A_PAIR}
            variants = [
                shared
                | {"id": f"{row_id}-{name}", "answer": values.get(f"{name}_answer"), "label": label}
                for label, name in enumerate(("right", "wrong"))
            ]
        return [_result(each, fields, row, dict(extra), needs_answer) for each in variants], paths
    except RowError as error:
        return [BadRow(row_id, str(error), dict(row) if isinstance(row, Mapping) else {})], paths


def _result(
    values: dict[str, Any], fields: Fields, row: Row, extra: dict[str, Any], needs_answer: bool
) -> Record | BadRow:
    try:
        exchange = read_exchange(values, fields, row, needs_answer)
        return Record(**exchange, **_about(values, exchange["answer"], extra), extra=extra)
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
        return BadRow(values["id"], f"{problem[0].upper()}{problem[1:]}.", dict(row))
    except RowError as error:
        return BadRow(values["id"], str(error), dict(row))


def _about(values: Row, answer: str, extra: dict[str, Any]) -> dict[str, Any]:
    """A record's fields beside the exchange itself: its id, language and labels."""
    label = cells.label(values["label"]) if "label" in values else None
    if "correct" in values:
        label = cells.label(values["correct"], yes_means=0)
    hard = _spans(values["hard_spans"]) if "hard_spans" in values else None
    spans = _spans(values["spans"]) if "spans" in values else hard
    if "span_texts" in values:
        quotes = cells.strings(values["span_texts"])
        found = [match for quote in quotes if (match := re.search(re.escape(quote), answer))]
        if len(found) < len(quotes):
            extra["spans_not_found"] = len(quotes) - len(found)
        spans = (
            tuple(LabelledSpan(*match.span()) for match in found) if found or not label else None
        )
    tokens, logits = _generator(values)
    return {
        "id": values["id"],
        "lang": language_code(cells.text(values.get("lang", ""))),
        "label": label,
        "spans": spans,
        "hard_spans": hard,
        "group": cells.text(values["group"]) if "group" in values else None,
        "gold": cells.aliases(values.get("gold", ())),
        "generator_tokens": tokens,
        "generator_logits": logits,
    }


def _spans(value: Any) -> tuple[LabelledSpan, ...]:
    spans = []
    try:
        for span in cells.structure(value) or ():
            if isinstance(span, Mapping):
                span = span["start"], span["end"], span.get("prob", span.get("probability", 1.0))
            start, end, *probability = span
            spans.append(LabelledSpan(int(start), int(end), *map(float, probability)))
    except TypeError, ValueError, KeyError, OverflowError:
        raise RowError("Spans must be a list of [start, end] pairs.") from None
    return tuple(spans)


def _generator(values: Row) -> tuple[tuple[str, ...], tuple[float, ...]]:
    """The generator's tokens and logits. They are optional, so malformed ones count as absent."""
    try:
        tokens = cells.structure(values.get("generator_tokens", ()))
        logits = cells.structure(values.get("generator_logits", ()))
        if not (isinstance(tokens, list) and isinstance(logits, list)):
            return (), ()
        numbers = tuple(map(float, logits))
        return tuple(map(str, tokens)), numbers if all(map(math.isfinite, numbers)) else ()
    except TypeError, ValueError, OverflowError:
        return (), ()
