"""Rows to a JSONL, JSON, CSV, TSV, Parquet or Excel file, under its final name only when whole."""

import codecs
import csv
import gzip
import io
import json
import math
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from haludet.errors import HaludetError, first_line, require
from haludet.files import OUTPUT_MODE, atomic_file
from haludet.formats.cells import jsonable
from haludet.formats.tables import FORMULA_STARTS

Row = Mapping[str, Any]
_FORMATS = (".jsonl", ".json", ".csv", ".tsv", ".parquet", ".xlsx")
_EXCEL_CELL, _EXCEL_ROWS = 32_767, 1_048_575


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def json_line(value: Any) -> str:
    """Valid JSON on one line, whatever the user's own columns held."""
    text = json.dumps(_finite(value), ensure_ascii=False, default=jsonable)
    for separator in "\x85\u2028\u2029":  # Some line readers split on these.
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text.encode(errors="backslashreplace").decode()


def file_format(path: Path) -> str:
    """The format that `path` names. Call it early: it raises on an unknown suffix or a missing extra."""
    name = path.name.lower()
    suffix = ".jsonl" if name.endswith(".jsonl.gz") else Path(name).suffix
    if suffix not in _FORMATS:
        raise HaludetError(
            f"{path} has no known format: end its name with {', '.join(_FORMATS)} or .jsonl.gz."
        )
    if suffix in (".parquet", ".xlsx"):
        require("polars" if suffix == ".parquet" else "xlsxwriter", "tables")
    return suffix


def _flat(value: Any) -> Any:
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return json_line(value) if isinstance(value, list | dict) else value


def _guarded(value: Any) -> Any:
    """Text that a spreadsheet would run gets an apostrophe, which our reader takes off again."""
    runs = isinstance(value, str) and value.lstrip("'").startswith(FORMULA_STARTS)
    return f"'{value}" if runs else value


def _write_delimited(
    file: IO[bytes], rows: Iterator[Row], kinds: Mapping[str, set[type]], separator: str
) -> None:
    # The byte-order mark makes Excel read UTF-8.
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file), delimiter=separator)
    writer.writerow(_guarded(_flat(name)) for name in kinds)
    writer.writerows([_guarded(_flat(row.get(name))) for name in kinds] for row in rows)


def within_excel_cells(row: Row, name: str) -> Row:
    """The row, with as much of its list `name` as a cell holds, and the rest under `name_2` and on."""
    parts: list[list[Any]] = [[]]
    size = 0
    for item in row[name]:
        if (size := size + (own := len(json_line(item)) + 2)) > _EXCEL_CELL and parts[-1]:
            parts.append([])
            size = own
        parts[-1].append(item)
    more = {f"{name}_{number}": part for number, part in enumerate(parts[1:], start=2)}
    return {**row, name: parts[0], **more}


def _write_excel(file: IO[bytes], rows: Iterator[Row], kinds: Mapping[str, set[type]]) -> None:
    # In memory, since XlsxWriter would otherwise keep the cells in named temporary files.
    packed = io.BytesIO()
    with require("xlsxwriter", "tables").Workbook(packed, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for column, name in enumerate(kinds):
            sheet.write_string(0, column, _flat(name))
        for number, row in enumerate(rows, start=1):
            for column, value in enumerate(_flat(row.get(name)) for name in kinds):
                # Excel keeps 15 digits, which would change a long id.
                if isinstance(value, str) or (isinstance(value, int) and abs(value) >= 10**15):
                    sheet.write_string(number, column, str(value))
                elif value is not None:
                    sheet.write(number, column, value)
    file.write(packed.getbuffer())


def _write_parquet(path: Path, rows: Iterator[Row], kinds: Mapping[str, set[type]]) -> None:
    polars = require("polars", "tables")
    plain: list[tuple[set[type], Any]] = [
        ({bool}, polars.Boolean),
        ({int}, polars.Int64),
        ({int, float}, polars.Float64),
    ]
    schema = {
        name: next((dtype for held, dtype in plain if seen and seen <= held), polars.String)
        for name, seen in kinds.items()
    }

    def cell(value: Any, dtype: Any) -> Any:
        return str(_flat(value)) if dtype == polars.String and value is not None else value

    with tempfile.TemporaryFile() as typed:
        for row in rows:
            typed.write(
                json_line({name: cell(row.get(name), t) for name, t in schema.items()}).encode()
                + b"\n"
            )
        typed.seek(0)
        frame = polars.scan_ndjson(typed, schema=schema) if schema else polars.LazyFrame()
        try:
            frame.sink_parquet(path)
        except polars.exceptions.PolarsError as error:  # As when the disk is full.
            raise OSError(first_line(error)) from None


def _write_lines(
    file: IO[bytes], kind: str, lines: IO[bytes], kinds: Mapping[str, set[type]]
) -> None:
    if kind == ".xlsx":
        _write_excel(file, map(json.loads, lines), kinds)
    elif kind in (".csv", ".tsv"):
        _write_delimited(file, map(json.loads, lines), kinds, "," if kind == ".csv" else "\t")
    elif kind == ".json":
        file.write(b"[")
        file.writelines((b",\n" if at else b"\n") + row[:-1] for at, row in enumerate(lines))
        file.write(b"\n]\n")
    else:
        file.writelines(lines)


def _spool(rows: Iterable[Row], kind: str, spool: IO[bytes]) -> dict[str, set[type]]:
    """Write the rows to `spool`, and return each column's types, which only the last row settles."""
    kinds: dict[str, set[type]] = defaultdict(set)
    for number, row in enumerate(rows, start=1):
        line = json_line(row)
        for name, value in json.loads(line).items():
            if kind == ".xlsx" and (number > _EXCEL_ROWS or len(str(_flat(value))) > _EXCEL_CELL):
                raise HaludetError(
                    f"Row {number} is more than Excel can hold: write .csv or .parquet."
                )
            huge = isinstance(value, int) and abs(value) >= 2**63
            kinds[name] |= {str if huge else type(value)} - {type(None)}
        spool.write(line.encode() + b"\n")
    spool.seek(0)
    return kinds


def rows_as_bytes(kind: str, rows: Iterable[Row]) -> bytes:
    """A file of any format but Parquet, made without touching the disk."""
    spool, file = io.BytesIO(), io.BytesIO()
    _write_lines(file, kind, spool, _spool(rows, kind, spool))
    return file.getvalue()


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    """Write the rows atomically. They are spooled in an unnamed file, so a killed run leaves none."""
    kind = file_format(path)
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        kinds = _spool(rows, kind, spool)
        with atomic_file(path, OUTPUT_MODE) as scratch:
            if kind == ".parquet":
                _write_parquet(scratch, map(json.loads, spool), kinds)
            else:
                with opener(scratch, "wb") as file:
                    _write_lines(file, kind, spool, kinds)
