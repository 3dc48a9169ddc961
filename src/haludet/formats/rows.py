"""Recognising rows: our own fields under their common names, and the formats of known data sets."""

import ast
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from haludet.errors import HaludetError, RowError
from haludet.formats import cells
from haludet.formats.columns import Columns, match_columns
from haludet.formats.conversations import content, from_messages
from haludet.records.languages import language_code
from haludet.records.record import LabelledSpan, Record

Row = Mapping[str, Any]


@dataclass(frozen=True)
class BadRow:
    """A row that is not a usable record. It still gets a verdict, in its place."""

    id: str
    reason: str
    extra: dict[str, Any] = field(default_factory=dict)


def iterate(rows: Any) -> Iterable[Any]:
    """The rows of a pandas or Polars DataFrame, a Dataset or any iterable."""
    if isinstance(rows, str | bytes | Mapping | Record):
        raise HaludetError("Expected several rows: pass a list of dicts or records, or a table.")
    if hasattr(rows, "iter_rows"):
        return rows.iter_rows(named=True)  # type: ignore[no-any-return]
    if hasattr(rows, "itertuples"):
        names = list(rows.columns)
        return (dict(zip(names, row, strict=True)) for row in rows.itertuples(index=False))
    return rows  # type: ignore[no-any-return]


def to_records(
    rows: Any, columns: Columns | None = None, labelled: bool = True
) -> Iterator[Record | BadRow]:
    """One result for each row, or two for a HaluEval pair. Checking leaves the labels unread."""
    for number, row in enumerate(iterate(rows), start=1):
        yield from parse_row(row, str(number), columns, labelled)


def usable_records(rows: Any, columns: Columns | None = None) -> list[Record]:
    """All rows as records, for work in which a dropped row would bend the result."""
    records = []
    for result in to_records(rows, columns):
        if isinstance(result, BadRow):
            raise HaludetError(f"Row {result.id}: {result.reason}")
        records.append(result)
    return records


def parse_row(
    row: Any,
    number: str,
    columns: Columns | None = None,
    labelled: bool = True,
    needs_answer: bool = True,
) -> list[Record | BadRow]:
    if isinstance(row, BadRow):
        return [row]
    if isinstance(row, Record):
        return [row if row.id is not None else row.model_copy(update={"id": number})]
    if not isinstance(row, Mapping):
        return [BadRow(number, f"A row must have named fields, but this is {type(row).__name__}.")]
    names = match_columns(tuple(row), tuple((columns or {}).items()), labelled)
    values = {name: row[column] for name, column in names.items() if not cells.missing(row[column])}
    extra = {str(column): value for column, value in row.items() if column not in names.values()}
    if isinstance(values.get("answer"), Mapping) and "aliases" in values["answer"]:  # TriviaQA
        values["gold"] = values.pop("answer")
    if not needs_answer:
        values.setdefault("answer", "")
    row_id = number
    try:
        row_id = cells.text(values.get("id", number))
        if "right_answer" in names and "wrong_answer" in names and "answer" not in names:
            return [
                *parse_row(_half(values, extra, f"{row_id}-right", "right_answer", 0), number),
                *parse_row(_half(values, extra, f"{row_id}-wrong", "wrong_answer", 1), number),
            ]
        return [_record(values | {"id": row_id}, extra)]
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
        return [BadRow(row_id, f"{problem[0].upper()}{problem[1:]}.", extra)]
    except RowError as error:
        return [BadRow(row_id, str(error), extra)]


def _half(values: Row, extra: Row, row_id: str, answer: str, label: int) -> Row:
    shared = {key: values[key] for key in ("question", "context", "lang", "group") if key in values}
    return {**extra, **shared, "id": row_id, "answer": values.get(answer), "label": label}


def _record(values: dict[str, Any], extra: dict[str, Any]) -> Record:
    if "messages" in values and "answer" not in values:
        conversation = from_messages(cells.structure(values["messages"]))
        conversation["context"] += cells.passages(values.pop("context", ()))
        values = values | conversation
    if "answer" not in values:
        raise RowError("The answer is missing.")
    answer = cells.text(values["answer"])
    question = cells.structure(values.get("question", ""))
    if isinstance(question, list) and all(isinstance(turn, Mapping) for turn in question):
        values["question"] = "\n".join(content(turn) for turn in question)
    label = cells.label(values["label"]) if "label" in values else None
    if "correct" in values:
        label = cells.label(values["correct"], yes_means=0)
    hard = _spans(values["hard_spans"]) if "hard_spans" in values else None
    spans = _spans(values["spans"]) if "spans" in values else hard
    if "span_texts" in values:
        quotes = cells.passages(values["span_texts"])
        found = [match for quote in quotes if (match := re.search(re.escape(quote), answer))]
        if len(found) < len(quotes):
            extra["spans_not_found"] = len(quotes) - len(found)
        spans = (
            tuple(LabelledSpan(*match.span()) for match in found) if found or not label else None
        )
    tokens, logits = _generator(values)
    return Record(
        answer=answer,
        question=cells.text(values.get("question", "")),
        context=cells.passages(values.get("context", ())),
        history=cells.structure(values.get("history", ())),
        id=values["id"],
        lang=language_code(cells.text(values.get("lang", ""))),
        label=label,
        spans=spans,
        hard_spans=hard,
        group=cells.text(values["group"]) if "group" in values else None,
        gold=cells.aliases(values.get("gold", ())),
        generator_tokens=tokens,
        generator_logits=logits,
        extra=extra,
    )


def _spans(value: Any) -> tuple[LabelledSpan, ...]:
    spans = []
    try:
        for span in cells.structure(value) or ():
            if isinstance(span, Mapping):
                span = span["start"], span["end"], span.get("prob", span.get("probability", 1.0))
            start, end, *probability = span
            spans.append(LabelledSpan(int(start), int(end), *map(float, probability)))
    except (TypeError, ValueError, KeyError, OverflowError):
        raise RowError("Spans must be a list of [start, end] pairs.") from None
    return tuple(spans)


def _generator(values: Row) -> tuple[tuple[str, ...], tuple[float, ...]]:
    """The generator's tokens and logits. They are optional, so malformed ones count as absent."""
    try:
        # Mu-SHROOM's Catalan rows hold both lists as Python source.
        tokens, logits = (
            ast.literal_eval(value) if isinstance(value, str) else value
            for value in (values.get("generator_tokens", ()), values.get("generator_logits", ()))
        )
        numbers = tuple(map(float, logits))
        return tuple(map(str, tokens)), numbers if all(map(math.isfinite, numbers)) else ()
    except (TypeError, ValueError, SyntaxError, RecursionError, MemoryError, OverflowError):
        return (), ()
