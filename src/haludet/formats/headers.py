"""Finding a table's header, and naming the cells under it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from haludet.errors import HaludetError
from haludet.formats.columns import Columns, known_column
from haludet.formats.input_file import InputFile, undecoded
from haludet.formats.rows import BadRow

SEARCHED_ROWS = 30
Cells = Sequence[str]


def _width(row: Cells) -> int:
    return max((place for place, cell in enumerate(row, start=1) if cell.strip()), default=0)


def _filled(row: Cells) -> int:
    return sum(bool(cell.strip()) for cell in row)


def named_fields(row: Cells, columns: Columns | None, doubtful: bool = True) -> int:
    return len({c.lower() for c in row if len(c) < 99 and known_column(c, columns, doubtful)})


def header_place(rows: Sequence[Cells], columns: Columns | None) -> int:
    """The first row that names a field, fills the table's width and has only titles above it.

    A title has fewer cells than the header, so that a row of data is never taken for one.
    """
    above: list[Cells] = []
    for at, row in enumerate(rows):
        below = Counter(filter(None, map(_width, rows[at + 1 :]))).most_common(1)
        # A title such as "Date, March" looks like data, so a header below it must name two fields.
        needed = 2 if any(_width(title) > 1 for title in above) else 1
        after_gap = at > 0 and not _filled(rows[at - 1]) and named_fields(row, columns, False) > 0
        if (
            named_fields(row, columns) >= needed
            and (named_fields(row, columns) > 1 or not below or _width(row) >= below[0][0])
            and all(_filled(t) < _filled(row) or (after_gap and _width(t) == 1) for t in above)
        ):
            return at
        above += [row] if _filled(row) else []
    first = next((at for at, row in enumerate(rows) if _filled(row)), 0)
    if not rows or named_fields(rows[first], columns):
        return first
    return next((at for at, row in enumerate(rows) if _width(row) > 1), first)


def under_header(file: InputFile, rows: Iterable[Cells]) -> Iterator[dict[str, Any] | BadRow]:
    rows = iter(rows)
    top = list(islice(rows, SEARCHED_ROWS))
    at = header_place(top, file.columns)
    header = [cell.strip() for cell in top[at]] if top else []
    if twice := [cell for cell, count in Counter(header).items() if cell and count > 1]:
        raise HaludetError(f"{file.name} has two columns named {twice[0]!r}: rename one.")
    if titles := sum(map(bool, map(_filled, top[:at]))):
        file.note(
            f"{file.name} has {titles} title {'row' if titles == 1 else 'rows'} above its header."
        )
    for number, row in enumerate(filter(_filled, chain(top[at + 1 :], rows)), start=1):
        names = chain(header, [""] * len(row))
        given = zip(names, chain(row, [""] * len(header)), strict=True)
        cells = {
            name or f"column_{place}": cell or None
            for place, (name, cell) in enumerate(given, start=1)
            if name or cell
        }
        fault = undecoded("".join(row))
        if _width(row) > len(header):
            fault = (
                f"has {len(row)} cells under {len(header)} headers: put quotes around text that "
                "holds the separator"
            )
        yield file.bad_row(number, fault, cells) if fault else cells
