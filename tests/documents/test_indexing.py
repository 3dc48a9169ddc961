import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from importlib.resources import files

import pytest
import typer
from typer.testing import CliRunner

from haludet.cli.index import index
from haludet.documents import folder as folder_module
from haludet.documents import indexing
from haludet.documents.indexing import save_index
from haludet.documents.library import Library
from haludet.documents.words import EMBEDDER
from haludet.errors import HaludetError
from tests.documents.writing import SCAN, write_pdf

FILES = {
    "returns.md": "Unworn items can be returned within 30 days.",
    "shops/leeds.txt": "The Leeds shop opens at nine.",
    "warranty.html": "<p>Kettles have a warranty of two years.</p>",
}


def texts(library):
    return {passage.text for passage in library.search(["anything"]).passages}


@pytest.fixture
def converted(monkeypatch):
    """The content of each file that is converted from now on."""
    seen, real = [], indexing.read_document
    monkeypatch.setattr(indexing, "read_document", lambda c, s: seen.append(c) or real(c, s))
    return seen


def test_an_update_reads_only_what_changed_and_equals_a_new_index(folder, tmp_path, converted):
    root, out = folder(FILES), tmp_path / "index"
    assert save_index(root, out).added == 3
    before, dates = Library.open(out), (root / "returns.md").stat()
    assert save_index(root, out).unchanged == 3 and len(converted) == 3
    assert Library.open(out).revision == before.revision

    folder({"returns.md": FILES["returns.md"].replace("30", "45"), "new.md": "Delivery is free."})
    os.utime(root / "returns.md", ns=(dates.st_atime_ns, dates.st_mtime_ns))
    (root / "warranty.html").unlink()
    result = save_index(root, out)
    assert (result.added, result.changed, result.removed, result.unchanged) == (1, 1, 1, 1)
    assert len(converted) == 5
    after, fresh = Library.open(out), Library.open(root)
    assert before.revision != after.revision == fresh.revision
    assert (after.search(["45 days"]).scores == fresh.search(["45 days"]).scores).all()
    assert b"Kettles" not in out.read_bytes() and b"30 days" not in out.read_bytes()
    assert FILES["returns.md"] in texts(before) - texts(after)
    assert out.stat().st_mode & 0o077 == 0


def test_a_stopped_run_leaves_the_old_index_and_its_own_work(
    folder, tmp_path, monkeypatch, converted
):
    root, out = folder(FILES), tmp_path / "index"

    def stopped_before_the_last_file():
        def stopping(items, *_):
            yield from list(items)[:-1]
            raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(indexing, "_BATCH_CHUNKS", 1)
            patch.setattr(indexing, "track", stopping)
            save_index(root, out)

    stopped_before_the_last_file()
    with pytest.raises(HaludetError, match="never finished"):
        Library.open(out)
    assert save_index(root, out).added == len(converted) == 3
    before = texts(Library.open(out))
    folder({"returns.md": "Nothing can be returned."})
    stopped_before_the_last_file()
    assert texts(Library.open(out)) == before


def test_a_kill_in_the_middle_of_writing_loses_nothing(folder, tmp_path):
    out = tmp_path / "index"
    save_index(folder(FILES), out)
    whole = out.read_bytes()
    script = """import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.execute("PRAGMA cache_size = 1")
database.execute("UPDATE chunks SET text = zeroblob(500000)")
os._exit(9)"""
    subprocess.run([sys.executable, "-c", script, out])
    assert out.read_bytes() != whole
    assert FILES["returns.md"] in texts(Library.open(out))


def test_opening_a_folder_writes_nothing(folder, tmp_path, monkeypatch):
    root = folder(FILES)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("HALUDET_CACHE", str(tmp_path))
    before = set(tmp_path.rglob("*"))
    assert len(Library.open(root)) == 3
    assert set(tmp_path.rglob("*")) == before


def test_what_is_not_read_is_named_and_links_stay_inside(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(folder_module, "MAX_FILE_BYTES", 5_000)
    root = folder(FILES | {"a.png": b"x", "big.txt": "Big. " * 2_000, ".git/x.md": "Hidden."})
    (tmp_path / "private").mkdir()
    (tmp_path / "private/pay.md").write_text("Ann earns a lot.")
    links = {"out.md": "../private/pay.md", "out": "../private", "in.md": "returns.md"}
    for name, target in (links | {"circle": ".", "self.md": "self.md"}).items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe.txt")
    write_pdf(root / "scan.pdf", [SCAN])
    save_index(root, root / "index")
    save_index(root, root / "index")
    library = Library.open(root / "index")
    causes = {
        "a.png": "not Markdown",
        "big.txt": "split it",
        "circle": "link",
        "out": "outside",
        "out.md": "outside",
        "pipe.txt": "ordinary",
        "scan.pdf": "OCR",
        "self.md": "link",
    }
    assert library.unreadable.keys() == causes.keys()
    assert all(cause in library.unreadable[name] for name, cause in causes.items())
    assert len(library) == 3


def test_wrong_paths_get_a_clear_error_and_nothing_is_overwritten(folder, tmp_path):
    root, out = folder(FILES), tmp_path / "index"
    save_index(root, out)
    for name, content in (("empty", None), ("blank", "")):
        (tmp_path / name).mkdir()
        if content is not None:
            (tmp_path / name / "a.md").write_text(content)
        with pytest.raises(HaludetError, match="no document that can be read"):
            save_index(tmp_path / name, out)
    assert len(Library.open(out)) == 3
    for wrong in (root / "returns.md", tmp_path / "empty"):
        with pytest.raises(HaludetError, match="not an index"):
            save_index(root, wrong)
    assert (root / "returns.md").read_text() == FILES["returns.md"]
    with pytest.raises(HaludetError, match="does not exist"):
        Library.open(tmp_path / "missing")
    (tmp_path / "torn").write_bytes(out.read_bytes()[:5_000])
    with pytest.raises(HaludetError, match="delete it"):
        Library.open(tmp_path / "torn")
    with closing(sqlite3.connect(out)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(HaludetError, match="format 99"):
        Library.open(out)


@pytest.mark.parametrize(
    ("module", "limit"),
    [(folder_module, "MAX_FILES"), (folder_module, "MAX_FOLDER_BYTES"), (indexing, "MAX_CHUNKS")],
)
def test_a_folder_past_a_limit_is_refused(folder, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(HaludetError, match="smaller folder"):
        Library.open(folder(FILES))


def test_a_missing_library_is_not_taken_for_a_damaged_file(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "html_to_markdown", None)
    with pytest.raises(HaludetError, match=r"\[documents\]"):
        Library.open(folder(FILES))


def test_the_command_reports_changes_and_files_that_it_could_not_read(folder, tmp_path, caplog):
    app = typer.Typer()
    app.command()(index)
    arguments = [str(folder(FILES | {"torn.pdf": b"%PDF"})), "--out", str(tmp_path / "index")]
    assert "holds 3 chunks. Files: 4 added" in CliRunner().invoke(app, arguments).stdout
    assert "Not read: torn.pdf: it is damaged" in caplog.text
    again = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)
    assert again["unchanged"] == 4 and [*again["unreadable"]] == ["torn.pdf"]


@pytest.mark.parametrize("name", ["english", "multilingual"])
def test_the_embedder_is_the_bundled_detectors_own(name):
    assert EMBEDDER.revision in (files("haludet") / "bundled" / name / "detector.json").read_text(
        "utf-8"
    )
