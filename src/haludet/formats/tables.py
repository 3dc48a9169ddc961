"""CSV, TSV and Parquet files as rows. Every cell of a text table stays text."""

import csv
import io
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

from haludet.errors import HaludetError, require
from haludet.formats.headers import SEARCHED_ROWS, header_place, named_fields, under_header
from haludet.formats.input_file import InputFile
from haludet.formats.rows import BadRow

_SEPARATORS = ",;\t|"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _unguarded(row: list[str]) -> list[str]:
    """Undo the apostrophe that keeps a spreadsheet from running a cell."""
    return [c[1:] if c[:1] == "'" and c.lstrip("'").startswith(FORMULA_STARTS) else c for c in row]


def delimited_rows(
    file: InputFile, lines: Iterator[str], likely: str, cell_limit: int
) -> Iterator[dict[str, Any] | BadRow]:
    top = list(islice(lines, SEARCHED_ROWS))
    csv.field_size_limit(max(cell_limit, csv.field_size_limit()))

    def header(separator: str) -> list[str]:
        rows = list(csv.reader(top, delimiter=separator))
        return rows[header_place(rows, file.columns)]

    def fit(separator: str) -> tuple[bool, bool, int]:
        """Rank a separator. Two field names are the best sign; a single one may be a word of the data."""
        named = named_fields(header(separator), file.columns)
        return named > 1, separator in top[0], named

    reader = csv.reader(top)
    try:
        separator = max(likely + _SEPARATORS, key=fit)
        # If the header has a space after each separator, so do the rows, and it is not their text.
        spaced = {cell[:1] for cell in header(separator)[1:]} == {" "}
        if top[0].lower().startswith("sep=") and top[0][4:5] in list(_SEPARATORS):  # Excel's hint
            separator = top.pop(0)[4]
        # Strict, or an unclosed quote would swallow the rows after it without a word.
        reader = csv.reader(
            chain(top, lines), delimiter=separator, strict=True, skipinitialspace=spaced
        )
        yield from under_header(file, map(_unguarded, reader))
    except csv.Error as error:
        raise HaludetError(
            f"{file.name}, line {reader.line_num}: {error}; quote each cell that holds a quotation "
            "mark, and double the marks inside it."
        ) from None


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
    except polars.exceptions.PolarsError, polars.exceptions.PanicException:
        raise HaludetError(f"{name} is not a readable Parquet file: write it again.") from None
