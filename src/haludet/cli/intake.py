"""The rows that `haludet check` takes in, and what it tells the user about them."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from haludet.errors import HaludetError
from haludet.evaluation.tally import VERDICT_COLUMNS
from haludet.formats.columns import Columns, cell_at
from haludet.formats.rows import BadRow, ParsedRow, parse_rows
from haludet.formats.sources import read_table, read_text, source_name
from haludet.formats.usable import long_text
from haludet.progress import log
from haludet.records.languages import language_code
from haludet.records.record import Record

_NAMED_FIELDS = {
    "answer": "answer",
    "right_answer": "right answer",
    "wrong_answer": "wrong answer",
    "question": "question",
    "messages": "chat",
    "system": "system message",
    "history": "history",
    "context": "evidence",
    "tools_called": "tool results",
}
_ROWS_AT_ONCE = 50
_ROWS_SEARCHED = 1_000
_FILE_NAME = re.compile(r"\S+\.(?:md|markdown|txt|jsonl?|csv|tsv|html?|pdf|docx?|rst|ya?ml)", re.I)


class Item(NamedTuple):
    row: Mapping[str, Any]
    """The user's own cells."""
    parsed: Record | BadRow

    @property
    def record(self) -> Record | None:
        return self.parsed if isinstance(self.parsed, Record) else None


def context_option(value: str, encoding: str | None) -> str | dict[str, str]:
    """`--context` is the evidence itself, or the name of a file that holds it."""
    # os.path, unlike pathlib, doesn't raise on text that is too long for a file name.
    if os.path.isdir(value):  # noqa: PTH112
        raise HaludetError(
            f"{value} is a folder: give --context the text, or a file that holds it."
        )
    if os.path.exists(value) or _FILE_NAME.fullmatch(value):  # noqa: PTH110
        return {"text": read_text(Path(value), encoding), "source": value}
    return value


def with_columns(items: Iterator[Item], names: list[str]) -> Iterator[Item]:
    """The same items. Raises before any checking if a `--by` column is in none of the first rows."""
    first: list[Item] = []
    absent = [name for name in names if name not in VERDICT_COLUMNS]
    while absent and len(first) < _ROWS_SEARCHED and (item := next(items, None)):
        first.append(item)
        absent = [name for name in absent if cell_at(item.row, name) is None]
    if absent:
        headers = dict.fromkeys(repr(str(name)[:40]) for item in first for name in item.row)
        raise HaludetError(
            f"There is no column {absent[0]!r} among {', '.join(islice(headers, 12))}: give --by "
            "one of them."
        )
    return chain(first, items)


class Intake:
    """Turns rows into items, and keeps count of what the summary says about them."""

    def __init__(self, columns: Columns, encoding: str | None, lang: str | None) -> None:
        self._columns, self._encoding = columns, encoding
        self._lang = language_code(lang or "")
        self._rows = self._with_evidence = self._without_evidence = 0
        self._unused: str | None = None
        self._notes: dict[str, None] = {}

    def _table(self, name: str) -> Iterator[Any]:
        return read_table(
            name,
            self._columns,
            labelled=False,
            encoding=self._encoding,
            note=self._notes.setdefault,
        )

    def from_files(self, files: list[str]) -> Iterator[Item]:
        """The items of all files. Each is opened first, so a wrong name or header fails before any work."""
        # A pipe can be read only once, and a single file need not be read twice.
        tables = {
            name: self._table(name) for name in files if len(files) == 1 or not Path(name).is_file()
        }
        for name in files:
            if name not in tables:
                self._table(name)
        return (
            item
            for name in files
            for item in self.from_rows(tables.get(name) or self._table(name), name)
        )

    def from_rows(self, rows: Iterable[Any], file: str | None = None) -> Iterator[Item]:
        """With `file`, the user is told which of its columns are read."""
        parsed = parse_rows(rows, self._columns, labelled=False, first_number=self._rows + 1)
        said: dict[str, dict[str, None]] = {}
        while batch := list(islice(parsed, _ROWS_AT_ONCE)):
            if file and _note_columns(batch, said):
                log.info(_columns_sentence(file, said, batch))
            for each in batch:
                self._rows += 1
                yield from (self._item(each, result) for result in each.results)

    def _item(self, given: ParsedRow, parsed: Record | BadRow) -> Item:
        if isinstance(parsed, BadRow):
            return Item(given.cells_of(parsed), parsed)
        if parsed.context:
            self._with_evidence += 1
        else:
            self._without_evidence += 1
        if not self._with_evidence and not self._unused:
            self._unused = long_text(parsed.extra)
        if self._lang and not parsed.lang:
            parsed = parsed.model_copy(update={"lang": self._lang})
        return Item(given.cells_of(parsed), parsed)

    def summary(self, searched: bool = False) -> list[str]:
        fate = "were checked against the documents" if searched else "had no evidence"
        said = [f"{self._without_evidence:,} {fate}."] if self._without_evidence else []
        if self._unused and not self._with_evidence:
            said.append(
                f"The long text in {self._unused!r} was not used: if it is the evidence, pass "
                f"--columns {shlex.quote(f'context={self._unused}')}."
            )
        return [*said, *self._notes]


def _note_columns(batch: list[ParsedRow], said: dict[str, dict[str, None]]) -> bool:
    """Add the columns that `batch` uses to `said`, and return whether any was new."""
    before = sum(map(len, said.values()))
    for each in batch:
        for field in _NAMED_FIELDS.keys() & each.paths.keys():
            said.setdefault(field, {}).update(dict.fromkeys(each.paths[field]))
    return sum(map(len, said.values())) > before


def _columns_sentence(file: str, said: dict[str, dict[str, None]], batch: list[ParsedRow]) -> str:
    parts = [
        f"{name} from {' and '.join(map(repr, said[field]))}"
        for field, name in _NAMED_FIELDS.items()
        if field in said
    ]
    if "context" not in said:
        records = (r for each in batch for r in each.results if isinstance(r, Record))
        found = any(record.context for record in records)
        parts.append("evidence from the chat" if found else "no column of evidence")
    return f"Reading {source_name(file)}: {', '.join(parts)}."
