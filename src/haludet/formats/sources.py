"""Files and standard input as rows, streamed wherever the format allows."""

import codecs
import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

from charset_normalizer import from_bytes

from haludet.errors import HaludetError
from haludet.formats import tables
from haludet.formats.columns import LABEL_FIELDS, Columns, match_columns
from haludet.formats.hub_data import HUB_PREFIX, hub_files
from haludet.formats.json_files import MAX_DOCUMENT_CHARACTERS, json_rows
from haludet.formats.rows import BadRow, parse_row
from haludet.records.record import Record

MAX_LINE_CHARACTERS = 16_000_000

_GZIP, _PARQUET, _EXCEL = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def _encoding(name: str, stream: IO[bytes]) -> str:
    """Judged from the first part that isn't plain ASCII, wherever in the file that is."""
    sample = stream.read(2**16)
    while sample.isascii() and b"\0" not in sample and (block := stream.read(2**16)):
        sample = block
    stream.seek(0)
    # Valid UTF-8 needs no guessing. The decoder allows for a sample that ends inside a character.
    with suppress(UnicodeDecodeError):
        text = codecs.getincrementaldecoder("utf_8")().decode(sample)
        if text.count("\0") <= len(text) // 10:  # More are UTF-16 without a byte-order mark.
            return "utf_8_sig"
    best = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=0.5).best()
    if best is None:
        raise HaludetError(f"{name} is not text in a known encoding: save it as UTF-8.")
    return best.encoding


def _lines(name: str, text: IO[str]) -> Iterator[str]:
    while line := text.readline(MAX_LINE_CHARACTERS):
        # A JSON array may well be one long line; it has its own limit.
        if len(line) == MAX_LINE_CHARACTERS and not line.lstrip().startswith("["):
            raise HaludetError(
                f"{name} has a line of over {MAX_LINE_CHARACTERS:,} characters: split the row."
            )
        if len(line) == MAX_LINE_CHARACTERS:
            line += text.read(MAX_DOCUMENT_CHARACTERS)
        yield line


def _rows(name: str, stream: IO[bytes], columns: Columns | None) -> Iterator[Any]:
    """The format is told from the content, since names mislead and a pipe has none."""
    start = stream.read(4)
    stream.seek(0)
    if start.startswith(_GZIP):
        unzipped: Any = gzip.GzipFile(fileobj=stream)
        yield from _rows(name.removesuffix(".gz"), unzipped, columns)
    elif start == _PARQUET:
        yield from tables.parquet_rows(name, stream)
    elif start in _EXCEL:
        yield from tables.excel_rows(name, stream, columns)
    else:
        lines = _lines(name, io.TextIOWrapper(stream, _encoding(name, stream), newline=""))
        first = next((line for line in lines if line.strip()), "")
        suffix = Path(name).suffix.lower()
        if suffix in (".json", ".jsonl", ".ndjson") or (
            suffix not in (".csv", ".tsv") and first.lstrip()[:1] in ("{", "[")
        ):
            yield from json_rows(
                name,
                first,
                lines,
                columns,
                document=suffix == ".json" and not first.rstrip().endswith("}"),
            )
        else:
            likely = "\t" if suffix == ".tsv" else ","
            yield from tables.delimited_rows(
                name, chain([first], lines), columns, likely, MAX_LINE_CHARACTERS
            )


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise HaludetError(f"{name} mixes encodings: save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise HaludetError(f"{name} can't be read ({cause}): check the file.") from None


def uploaded_rows(name: str, content: bytes) -> Iterator[Any]:
    """Text formats only: a small compressed upload could unpack to any size."""
    if content.startswith((_GZIP, _PARQUET, *_EXCEL)):
        raise HaludetError(
            f"{name} is not a text file: send JSON, JSONL, CSV or TSV, or use haludet check."
        )
    with _explained(name):
        yield from _rows(name, io.BytesIO(content), None)


def read_rows(source: str | Path, columns: Columns | None = None) -> Iterator[Any]:
    """The rows of a file, of `-` for standard input, or of a data set named with `hf:`."""
    name = "standard input" if str(source) == "-" else str(source)
    if name.startswith(HUB_PREFIX):
        yield from chain.from_iterable(map(read_rows, hub_files(name)))
        return
    with _explained(name), ExitStack() as stack:
        stream: IO[bytes] = (
            sys.stdin.buffer if str(source) == "-" else stack.enter_context(Path(source).open("rb"))
        )
        if not stream.seekable():
            # An unnamed file, so nothing is left behind even if the process is killed.
            spool = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, spool)
            spool.seek(0)
            stream = spool
        yield from _rows(name, stream, columns)


def read_table(
    source: str | Path,
    columns: Columns | None = None,
    needs: str | None = "answer",
    labelled: bool = True,
) -> Iterator[Any]:
    """A file's rows, refused at once if the first shows that the file lacks the field it needs."""
    rows = read_rows(source, columns)
    first = next(rows, None)
    if isinstance(first, dict):
        try:
            fields = match_columns(tuple(first), tuple((columns or {}).items()), labelled)
        except HaludetError as error:
            raise HaludetError(f"{source}: {error}") from None
        absent = [
            field
            for field in columns or ()
            if field not in fields and (labelled or field not in LABEL_FIELDS)
        ]
        if absent or (needs and not {needs, "messages", "right_answer"} & fields.keys()):
            # In JSON one row may lack a field that the others have.
            second = next(rows, None)
            rows = chain([] if second is None else [second], rows)
            if not isinstance(second, dict) or second.keys() == first.keys():
                field = absent[0] if absent else needs
                raise HaludetError(
                    f"{source} has no {field} column among {', '.join(map(repr, list(first)[:12]))}: "
                    f"name it with --columns {field}=NAME."
                )
    return chain([] if first is None else [first], rows)


def read_records(
    sources: Sequence[str | Path], columns: Columns | None = None, needs: str | None = "answer"
) -> list[Record]:
    """Every row of every file, or an error that names the first unusable one."""
    records: list[Record] = []
    for source in sources:
        for number, row in enumerate(read_table(source, columns, needs), start=1):
            for result in parse_row(
                row, str(len(records) + 1), columns, needs_answer=needs == "answer"
            ):
                if isinstance(result, BadRow):
                    place = "" if result is row else f"{source}, row {number}: "
                    raise HaludetError(place + result.reason)
                records.append(result)
    if not records:
        raise HaludetError(f"There are no rows in {', '.join(map(str, sources))}: check the name.")
    return records
