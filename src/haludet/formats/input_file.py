"""A file that is being read, with what the user said about it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from haludet.formats.cells import key
from haludet.formats.columns import Columns
from haludet.formats.rows import BadRow
from haludet.progress import log

_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class InputFile:
    name: str
    columns: Columns | None = None
    encoding: str | None = None
    """Detected, if None."""
    note: Callable[[str], object] = log.info
    """Called with each remark for the user about how the file was read."""
    check_size: Callable[[int, int], None] | None = None
    """Called with a workbook's numbers of cells and characters. It raises if they are too many."""

    def bad_row(self, number: int, fault: str, cells: dict[str, Any]) -> BadRow:
        """A `BadRow` for these cells. If it has no id, `parse_rows` numbers it later."""
        kept = {
            name: _UNDECODED.sub("\ufffd", cell) if isinstance(cell, str) else cell
            for name, cell in cells.items()
        }
        own_id = next((cell for name, cell in kept.items() if key(name) == "id"), None)
        return BadRow(own_id or "", f"Row {number} of {self.name} {fault}.", kept)


def undecoded(text: str) -> str | None:
    """The fault to report if `text` holds bytes that its encoding could not decode."""
    if _UNDECODED.search(text):
        return "has bytes that are not text: correct it, or name the encoding with --encoding"
    return None
