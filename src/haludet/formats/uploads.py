"""A file that was sent to the service: read in memory, within limits on what it unpacks to."""

import gzip
import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.parsers import expat

from haludet.errors import HaludetError, require
from haludet.formats.cells import refuse_deep_nesting
from haludet.formats.columns import Columns
from haludet.formats.input_file import InputFile
from haludet.formats.rows import BadRow
from haludet.formats.sources import EXCEL, GZIP, PARQUET, explained, stream_rows
from haludet.formats.writers import json_line

MOST_BYTES = 64_000_000
MOST_ROWS = 20_000
_MOST_CELLS = 1_000_000
_RANGES_THAT_MAKE_CELLS = ("mergeCell", "hyperlink")


def _too_large(name: str) -> HaludetError:
    return HaludetError(
        f"{name} is too large for the page, which takes {MOST_ROWS:,} rows and "
        f"{MOST_BYTES // 1_000_000} MB: split it, or use haludet check --report."
    )


def unpacked(name: str, content: bytes) -> bytes:
    """Un-gzip up to twice: the page compresses every upload, which may itself be a .gz file."""
    for _ in range(2):
        if content.startswith(GZIP):
            with explained(name):
                content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MOST_BYTES + 1)
            if len(content) > MOST_BYTES:
                raise _too_large(name)
    if content.startswith(GZIP):
        raise HaludetError(f"{name} is packed several times over: unpack it.")
    return content


def _refuse_huge_workbook(name: str, content: bytes) -> None:
    """openpyxl makes an object for each cell of a merged or linked range, however large."""
    boundaries = require("openpyxl.utils", "tables").range_boundaries
    covered = 0

    def count(tag: str, attributes: dict[str, str]) -> None:
        nonlocal covered
        if tag.rpartition(":")[2] in _RANGES_THAT_MAKE_CELLS:
            with suppress(ValueError):
                left, top, right, bottom = boundaries(attributes.get("ref", ""))
                width, height = (right or 2**14) - (left or 1), (bottom or 2**20) - (top or 1)
                covered += (abs(width) + 1) * (abs(height) + 1)

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(part.file_size for part in archive.infolist())
            for part in archive.infolist() if size <= MOST_BYTES else ():
                parser = expat.ParserCreate()
                parser.StartElementHandler = count
                with (
                    suppress(expat.ExpatError),
                    archive.open(part) as stream,
                ):  # An image is no XML.
                    parser.ParseFile(stream)
    except Exception:  # A damaged or foreign archive fails in any of a dozen ways.
        raise HaludetError(
            f"{name} is not a readable .xlsx workbook: save it as one, without a password."
        ) from None
    if size > MOST_BYTES or covered > _MOST_CELLS:
        raise _too_large(name)


def uploaded_format(name: str, content: bytes) -> str:
    """The file format in which to return the rows. `content` must be unpacked already."""
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    if content.startswith(EXCEL):
        return ".xlsx"
    if suffix in (".csv", ".tsv", ".json", ".jsonl"):
        return suffix
    return ".jsonl" if content.lstrip()[:1] in (b"{", b"[") else ".csv"


def uploaded_rows(
    name: str,
    content: bytes,
    columns: Columns | None = None,
    note: Callable[[str], object] = lambda _: None,
) -> Iterator[Any]:
    """An upload's rows. Parquet is refused, since its unpacked size can't be known beforehand."""
    content = unpacked(name, content)
    if content.startswith(PARQUET):
        raise HaludetError(f"{name} is a Parquet file: save it as CSV, or use haludet check.")
    if content.startswith(EXCEL):
        _refuse_huge_workbook(name, content)

    def check_size(cells: int, characters: int) -> None:
        if cells > _MOST_CELLS or characters > MOST_BYTES:
            raise _too_large(name)

    file = InputFile(name.removesuffix(".gz"), columns, note=note, check_size=check_size)
    size = 0
    with explained(name):
        for number, row in enumerate(stream_rows(file, io.BytesIO(content)), start=1):
            refuse_deep_nesting(row)
            # Headers and merged cells repeat in every row, so rows can be far larger than the file.
            size += len(json_line(row.extra if isinstance(row, BadRow) else row))
            if number > MOST_ROWS or size > MOST_BYTES:
                raise _too_large(name)
            yield row
