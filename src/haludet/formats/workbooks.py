"""Excel workbooks as rows: every visible sheet, and each cell as the sheet shows it."""

import datetime
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

from haludet.errors import HaludetError, require
from haludet.formats.headers import SEARCHED_ROWS, Cells, header_place, named_fields, under_header
from haludet.formats.input_file import InputFile
from haludet.formats.rows import BadRow
from haludet.formats.sentence_kinds import is_prose

# Excel shows these two formats in the viewer's locale, so we use ISO order.
_LOCAL_DATES = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd h:mm"}


def _shown(cell: Any) -> str:
    value, style = cell.value, cell.number_format
    if isinstance(value, str):
        return str(require("openpyxl.utils.escape", "tables").unescape(value))
    if style == "General" and type(value) in (int, float):
        return f"{value:.15g}"  # How many digits show depends on the column's width.
    if isinstance(value, datetime.timedelta):
        value /= datetime.timedelta(days=1)
    return str(
        require("xlfmt", "tables").format_value(value, _LOCAL_DATES.get(style, style))
    ).strip()


def _grid(sheet: Any) -> list[list[str]]:
    # Not `iter_rows`, which would make every cell up to the last one that has a style.
    shown = {place: _shown(cell) for place, cell in sheet._cells.items() if cell.value is not None}
    for merged in sheet.merged_cells.ranges:
        if text := shown.get((merged.min_row, merged.min_col)):
            # Merged down, it belongs to each row. Merged across, it is still one cell.
            shown |= dict.fromkeys(merged.left, text)
    rows, columns = (sorted({place[axis] for place in shown}) for axis in (0, 1))
    grid: list[list[str]] = []
    for earlier, row in zip([0, *rows], rows, strict=False):
        grid += [[]] * (row > earlier + 1) + [[shown.get((row, c), "") for c in columns]]
    return grid


def _holds_rows(grid: list[list[str]], file: InputFile) -> bool:
    """Whether a sheet is a table of answers, and not a cover, notes or totals."""
    header: Cells = grid[header_place(grid[:SEARCHED_ROWS], file.columns)]
    is_table = sum(map(bool, header)) > 1 and sum(
        any(map(is_prose, row)) for row in grid
    ) * 2 >= len(grid)
    return is_table or named_fields(header, file.columns, doubtful=False) > 0


def _size(sheet: Any) -> tuple[int, int]:
    """The cells of its grid, empty ones included, and their characters."""
    filled = {place: cell.value for place, cell in sheet._cells.items() if cell.value is not None}
    rows, columns = (len({place[axis] for place in filled}) for axis in (0, 1))
    return rows * columns, sum(len(str(value)) for value in filled.values())


def excel_rows(file: InputFile, stream: IO[bytes]) -> Iterator[dict[str, Any] | BadRow]:
    openpyxl = require("openpyxl", "tables")
    try:
        with warnings.catch_warnings(action="ignore"):  # About features that hold no cells.
            book = openpyxl.load_workbook(stream, data_only=True)
    except Exception:  # A damaged or foreign archive fails in any of a dozen ways.
        raise HaludetError(
            f"{file.name} is not a readable .xlsx workbook: save it as one, without a password."
        ) from None
    if file.check_size:
        file.check_size(*map(sum, zip((0, 0), *map(_size, book.worksheets), strict=True)))
    visible = {s.title: _grid(s) for s in book.worksheets if s.sheet_state == "visible"}
    filled = {title: grid for title, grid in visible.items() if grid}
    sheets = {title: grid for title, grid in filled.items() if _holds_rows(grid, file)} or filled
    for sheet in book.worksheets:
        if sheet.title not in sheets and (sheet.title in filled or sheet.title not in visible):
            why = "holds no answers" if sheet.title in visible else "is hidden"
            file.note(f"The sheet {sheet.title!r} of {file.name} {why}, and was left out.")
    for title, grid in sheets.items():
        if len(sheets) == 1:
            yield from under_header(file, grid)
            continue
        for row in under_header(replace(file, name=f"{file.name}, sheet {title!r}"), grid):
            yield {"sheet": title} | row if isinstance(row, dict) else row
