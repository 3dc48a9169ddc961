"""Files and standard input as rows, streamed wherever the format allows."""

import codecs
import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO, Any

import chardet

from haludet.errors import HaludetError
from haludet.formats import tables
from haludet.formats.columns import Columns
from haludet.formats.hub_data import HUB_PREFIX, hub_files
from haludet.formats.input_file import InputFile, undecoded
from haludet.formats.json_files import MAX_DOCUMENT_CHARACTERS, json_rows
from haludet.formats.ragtruth import with_ragtruth_sources
from haludet.formats.rows import BadRow, parse_rows
from haludet.formats.usable import usable_table
from haludet.formats.workbooks import excel_rows
from haludet.progress import log
from haludet.records.record import Record

MAX_LINE_CHARACTERS = 16_000_000
ENCODING_ADVICE = "; if its text looks wrong, pass --encoding"

GZIP, PARQUET, EXCEL = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DOCUMENTS = (".md", ".markdown", ".html", ".htm", ".pdf", ".docx", ".doc", ".rtf")
_SAMPLE_BYTES = 8_000_000


def _encoding(file: InputFile, stream: IO[bytes]) -> str:
    sample = stream.read(_SAMPLE_BYTES)
    stream.seek(0)
    # chardet misreads UTF-8 that has one bad byte, which would garble every row.
    text = sample.decode(errors="replace")
    if 0 < 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8"
    found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES)["encoding"]
    if found is None:
        raise HaludetError(f"{file.name} is not text: save it as UTF-8, or pass --encoding.")
    return "utf-8" if found == "ascii" else found


def _text(file: InputFile, stream: IO[bytes]) -> IO[str]:
    """The stream as text. Undecodable bytes become surrogates, and so spoil only their own row."""
    name = file.encoding or _encoding(file, stream)
    try:
        is_utf8 = codecs.lookup(name).name.startswith("utf-8")
        text = io.TextIOWrapper(stream, "utf-8-sig" if is_utf8 else name, "surrogateescape", "")
    except LookupError:
        raise HaludetError(
            f"{name!r} is no encoding: use a name such as utf-8 or cp1252."
        ) from None
    if not is_utf8:
        advice = "" if file.encoding else ENCODING_ADVICE
        file.note(f"{file.name} was read as {name}{advice}.")
    return text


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


def stream_rows(file: InputFile, stream: IO[bytes]) -> Iterator[Any]:
    """The format is told from the content, since names mislead and a pipe has none."""
    start, suffix = stream.read(4), Path(file.name).suffix.lower()
    stream.seek(0)
    if suffix in _DOCUMENTS or start == b"%PDF":
        raise HaludetError(
            f"{file.name} is a document, not a table of answers: give JSONL, JSON, CSV, TSV, "
            "Parquet or Excel."
        )
    if start.startswith(GZIP):
        unzipped: Any = gzip.GzipFile(fileobj=stream)
        yield from stream_rows(replace(file, name=file.name.removesuffix(".gz")), unzipped)
    elif start == PARQUET:
        yield from tables.parquet_rows(file.name, stream)
    elif start in EXCEL:
        yield from excel_rows(file, stream)
    else:
        rest = _lines(file.name, _text(file, stream))
        if not (first := next((line for line in rest if line.strip("\ufeff \t\r\n")), "")):
            return
        lines = chain([first.removeprefix("\ufeff")], rest)
        if suffix in (".json", ".jsonl", ".ndjson") or (
            suffix not in (".csv", ".tsv") and first.lstrip()[:1] in ("{", "[")
        ):
            yield from json_rows(file, lines)
        else:
            likely = "\t" if suffix == ".tsv" else ","
            yield from tables.delimited_rows(file, lines, likely, MAX_LINE_CHARACTERS)


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise HaludetError(f"{name} is damaged, or in another encoding: pass --encoding.") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise HaludetError(f"{name} can't be read ({cause}): check the file.") from None


def read_text(path: Path, encoding: str | None = None) -> str:
    """All of a text file, with its line ends as they are."""
    with explained(str(path)), path.open("rb") as stream:
        if stream.read(4) in (b"%PDF", *EXCEL):
            raise HaludetError(f"{path} is not plain text: save it as text or Markdown.")
        stream.seek(0)
        text = _text(InputFile(str(path), encoding=encoding), stream).read()
    if fault := undecoded(text):
        raise HaludetError(f"{path} {fault}.")
    return text


def source_name(source: str | Path) -> str:
    return "standard input" if str(source) == "-" else str(source)


def read_rows(
    source: str | Path,
    columns: Columns | None = None,
    encoding: str | None = None,
    note: Callable[[str], object] = log.info,
) -> Iterator[Any]:
    """The rows of a file, of `-` for standard input, or of a data set named with `hf:`."""
    file = InputFile(source_name(source), columns, encoding, note)
    if file.name.startswith(HUB_PREFIX):
        yield from chain.from_iterable(map(read_rows, hub_files(file.name)))
        return
    with explained(file.name), ExitStack() as stack:
        stream: IO[bytes] = (
            sys.stdin.buffer if str(source) == "-" else stack.enter_context(Path(source).open("rb"))
        )
        if not stream.seekable():
            # An unnamed file, so nothing is left behind even if the process is killed.
            spool = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, spool)
            spool.seek(0)
            stream = spool
        yield from with_ragtruth_sources(stream_rows(file, stream), Path(source), read_rows)


def read_table(
    source: str | Path,
    columns: Columns | None = None,
    needs: str | None = "answer",
    labelled: bool = True,
    encoding: str | None = None,
    note: Callable[[str], object] = log.info,
) -> Iterator[Any]:
    """A file's rows, if they make a usable table."""
    rows = read_rows(source, columns, encoding, note)
    return usable_table(source_name(source), rows, columns, needs, labelled)


def read_records(
    sources: Sequence[str | Path],
    columns: Columns | None = None,
    needs: str | None = "answer",
    encoding: str | None = None,
) -> list[Record]:
    """Every row of every file, or an error that names the first unusable one."""
    records: list[Record] = []
    count = 0
    for source in sources:
        rows = read_table(source, columns, needs, encoding=encoding)
        parsed = parse_rows(rows, columns, needs_answer=needs == "answer", first_number=count + 1)
        for number, (row, results, _) in enumerate(parsed, start=1):
            count += 1
            for result in results:
                if isinstance(result, BadRow):
                    place = "" if isinstance(row, BadRow) else f"{source}, row {number}: "
                    raise HaludetError(place + result.reason)
                records.append(result)
    return records
