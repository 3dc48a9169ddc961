"""CSV, TSV, Excel and Parquet files as rows. Every cell of a text table stays text."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any

from haludet.errors import HaludetError, require
from haludet.formats.columns import Columns, known_column
from haludet.formats.rows import BadRow

_HEADER_SEARCH_ROWS = 30
_SEPARATORS = ",;\t|"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _header_position(rows: Sequence[Sequence[Any]], columns: Columns | None) -> tuple[int, int]:
    """How many field names the likeliest header row holds, and where it is. Titles may stand above."""
    counts = [len({str(c).lower() for c in row if c and known_column(c, columns)}) for row in rows]
    return max(counts, default=0), counts.index(max(counts)) if counts else 0


def _under_header(
    name: str, rows: Iterable[Sequence[Any]], columns: Columns | None
) -> Iterator[dict[str, Any] | BadRow]:
    filled = (row for row in rows if any(cell is not None and str(cell).strip() for cell in row))
    top = list(islice(filled, _HEADER_SEARCH_ROWS))
    if not top:
        return
    _, at = _header_position(top, columns)
    header = [str(cell or "").strip() for cell in top[at]]
    if twice := [cell for cell in header if cell and header.count(cell) > 1]:
        raise HaludetError(f"{name} has two columns named {twice[0]!r}: rename one.")
    for number, row in enumerate(chain(top[at + 1 :], filled), start=1):
        if any(row[len(header) :]):
            yield BadRow(
                str(number),
                f"Row {number} of {name} has {len(row)} cells under {len(header)} headers: put "
                "quotes around text that holds the separator.",
            )
            continue
        cells = zip(header, chain(row, [None] * len(header)), strict=False)
        yield {
            column or f"column_{place}": None if cell == "" else cell
            for place, (column, cell) in enumerate(cells, start=1)
            if column or cell
        }


def _unguarded(row: list[str]) -> list[str]:
    """Undo the apostrophe that keeps a spreadsheet from running a cell."""
    return [c[1:] if c[:1] == "'" and c.lstrip("'").startswith(FORMULA_STARTS) else c for c in row]


def delimited_rows(
    name: str, lines: Iterator[str], columns: Columns | None, likely: str, cell_limit: int
) -> Iterator[dict[str, Any] | BadRow]:
    top = list(islice(lines, _HEADER_SEARCH_ROWS))
    csv.field_size_limit(max(cell_limit, csv.field_size_limit()))

    def header(separator: str) -> tuple[int, list[str]]:
        rows = [next(csv.reader([line.strip("\r\n")], delimiter=separator), []) for line in top]
        fields, at = _header_position(rows, columns)
        return fields, rows[at]

    separator = max(likely + _SEPARATORS, key=lambda separator: header(separator)[0])
    # If the header has a space after each separator, so do the rows, and it is not their text.
    spaced = {cell[:1] for cell in header(separator)[1][1:]} == {" "}
    if top and top[0].lower().startswith("sep="):  # Excel's own hint
        separator = top.pop(0)[4:5]
    # Strict, or an unclosed quote would swallow the rows after it without a word.
    reader = csv.reader(
        chain(top, lines), delimiter=separator, strict=True, skipinitialspace=spaced
    )
    try:
        yield from _under_header(name, map(_unguarded, reader), columns)
    except csv.Error as error:
        raise HaludetError(
            f"{name}, line {reader.line_num}: {error}; quote each cell that holds a quotation "
            "mark, and double the marks inside it."
        ) from None


def excel_rows(
    name: str, stream: IO[bytes], columns: Columns | None
) -> Iterator[dict[str, Any] | BadRow]:
    fastexcel = require("fastexcel", "tables")
    try:
        book = fastexcel.read_excel(stream.read())
        sheets = {
            title: book.load_sheet(title, header_row=None, dtypes="string").to_polars().rows()
            for title in book.sheet_names
        }
    except fastexcel.FastExcelError:
        raise HaludetError(
            f"{name} is not a readable Excel file: save it again as .xlsx."
        ) from None
    named = {
        t: _header_position(rows[:_HEADER_SEARCH_ROWS], columns)[0] for t, rows in sheets.items()
    }
    best = [title for title, count in named.items() if count == max(named.values())]
    if len(best) > 1 and named[best[0]]:
        raise HaludetError(
            f"{name} has rows in both {best[0]!r} and {best[1]!r}: keep one sheet a file."
        )
    return _under_header(name, sheets[best[0]], columns)


def parquet_rows(name: str, stream: IO[bytes]) -> Iterator[dict[str, Any]]:
    polars = require("polars", "tables")
    source = (
        stream
        if isinstance(getattr(stream, "name", None), str) and stream.seekable()
        else io.BytesIO(stream.read())
    )
    try:
        for batch in polars.scan_parquet(source).collect_batches(chunk_size=1024):
            yield from batch.iter_rows(named=True)
    except (polars.exceptions.PolarsError, polars.exceptions.PanicException):
        raise HaludetError(f"{name} is not a readable Parquet file: write it again.") from None
