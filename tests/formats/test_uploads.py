"""Files that are dropped on the page."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import pytest

from haludet.errors import HaludetError
from haludet.formats import uploads
from haludet.formats.rows import to_records
from haludet.formats.sources import read_rows
from haludet.formats.writers import rows_as_bytes
from haludet.records.record import Record
from haludet.reports.opening import opened_file

EXPORTS = sorted(Path(__file__).with_name("exports").iterdir())


def workbook(rows, addition=b""):
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(rows_as_bytes(".xlsx", rows))) as plain,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as changed,
    ):
        for name in plain.namelist():
            part = plain.read(name).replace(b"</sheetData>", b"</sheetData>" + addition)
            changed.writestr(name, part)
    return packed.getvalue()


@pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.name)
def test_what_the_page_sends_back_is_the_same_record(path):
    records = [r for r in to_records(read_rows(path), labelled=False) if isinstance(r, Record)]
    rows = opened_file(path.name, gzip.compress(path.read_bytes()), {})["rows"]
    sent = json.loads(json.dumps([row["record"] for row in rows if row["record"]]))
    assert records
    assert list(to_records(sent)) == [r.model_copy(update={"extra": {}}) for r in records]


MERGED = b'<mergeCells><mergeCell ref="C1:Z9000"/></mergeCells>'
TOO_LARGE = {
    "packed.csv.gz": lambda: gzip.compress(b"answer\n" + b"a" * 200_000),
    "rows.csv": lambda: b"answer\n" + b"a\n" * 101,
    "padded.xlsx": lambda: workbook([{"answer": "a"}], b" " * 200_000),
    "repeated.xlsx": lambda: workbook([{"answer": "a" * 9_000}] * 20),
    "headed.csv": lambda: b"answer," + b"a" * 9_000 + b"\na,b" * 20,
    "merged.xlsx": lambda: workbook([{"answer": "a"}], MERGED),
    "sparse.xlsx": lambda: workbook([{"answer": "a", str(n): "b"} for n in range(40)]),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_small_file_that_unpacks_to_too_much_is_refused(name, monkeypatch):
    for limit, value in (("MOST_BYTES", 100_000), ("MOST_ROWS", 100), ("_MOST_CELLS", 1_000)):
        monkeypatch.setattr(uploads, limit, value)
    assert len(list(uploads.uploaded_rows(name, workbook([{"answer": "a"}] * 100)))) == 100
    with pytest.raises(HaludetError, match="split it"):
        list(uploads.uploaded_rows(name, TOO_LARGE[name]()))
