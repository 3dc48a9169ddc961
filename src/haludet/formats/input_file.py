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
    """Is told what a user should know about how the file was read."""
    check_size: Callable[[int, int], None] | None = None
    """Is told a workbook's cells and characters before they are laid out, and may refuse it."""

    def bad_row(self, number: int, fault: str, cells: dict[str, Any]) -> BadRow:
        """Without an id, it is numbered later, among the rows of all the files."""
        kept = {
            name: _UNDECODED.sub("\ufffd", cell) if isinstance(cell, str) else cell
            for name, cell in cells.items()
        }
        own_id = next((cell for name, cell in kept.items() if key(name) == "id"), None)
        return BadRow(own_id or "", f"Row {number} of {self.name} {fault}.", kept)


def undecoded(text: str) -> str | None:
    """The fault of a row that holds bytes which are no characters in its file's encoding."""
    if _UNDECODED.search(text):
        return "has bytes that are not text: correct it, or name the encoding with --encoding"
    return None
