import io
import json
import subprocess
import sys

import pytest
from rich.console import Console

from haludet.formats.sources import read_rows
from haludet.records.verdict import Span, Verdict
from haludet.reports.terminal import show_verdict
from tests import tiny

ROWS = tiny.toy_rows(300, seed=7)


def test_help_imports_no_heavy_library():
    code = (
        "import sys; from haludet.cli.main import run; run(['--help']); "
        "print({'torch', 'numpy', 'pydantic'} & {*sys.modules})"
    )
    assert subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True
    ).stdout.endswith("set()\n")


def test_train_calibrate_evaluate_and_check(command, jsonl, model, tmp_path):
    assert (
        command(
            "train", jsonl(ROWS[:120]), "--reader", model("xlm-roberta"), "--out", tmp_path / "a"
        )[0]
        == 0
    )
    assert (
        command(
            "calibrate", jsonl(ROWS[120:220]), "--detector", tmp_path / "a", "--out", tmp_path / "b"
        )[0]
        == 0
    )
    result = json.loads(
        command(
            "evaluate", jsonl(ROWS[110:120] + ROWS[220:]), "--detector", tmp_path / "b", "--json"
        )[1]
    )
    assert (
        result["auroc"] > 0.9
        and result["languages"]["en"]["rows"] == 90
        and result["shortcuts"]["seen_in_training"] == 10
    )
    assert (
        result["shown_iou"] > result["iou"] > result["mark_all_iou"]
        and result["mark_none_iou"] == 0.5
    )
    assert (
        "Shortcut audit" in command("evaluate", jsonl(ROWS[220:]), "--detector", tmp_path / "b")[1]
    )
    submission = json.loads(
        command("check", jsonl(ROWS[1:2]), "--detector", tmp_path / "b", "--format", "mushroom")[1]
    )
    assert submission["hard_labels"] == ROWS[1]["spans"] and {*submission["soft_labels"][0]} == {
        "start",
        "end",
        "prob",
    }


def test_each_piped_row_gets_one_verdict_in_order(detector_folder):
    lines = [
        json.dumps(ROWS[0]),
        "{broken",
        '{"answer": null}',
        json.dumps(ROWS[1] | {"label": "?"}),
    ]
    done = subprocess.run(
        [sys.executable, "-m", "haludet", "check", "-", "--detector", detector_folder],
        input="\n".join(lines),
        capture_output=True,
        text=True,
    )
    verdicts = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(v["id"], v["verdict"]) for v in verdicts] == [
        ("r0", "faithful"),
        ("2", "unchecked"),
        ("3", "unchecked"),
        ("r1", "hallucinated"),
    ]


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet", "xlsx"])
def test_the_users_columns_stay_beside_the_verdict(
    command, jsonl, detector_folder, tmp_path, suffix
):
    out = tmp_path / f"out.{suffix}"
    command(
        "check",
        jsonl([{"Text": "It is 123.", "ticket": "007", "verdict": "mine"}]),
        "--columns",
        "answer=text",
        "--detector",
        detector_folder,
        "--out",
        out,
    )
    (row,) = read_rows(out)
    assert (row["Text"], row["ticket"], row["input_verdict"], row["verdict"]) == (
        "It is 123.",
        "007",
        "mine",
        "unsure",
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check", "either files"),
        ("check absent.csv", "absent.csv can't be read"),
        ("check rows.jsonl --out rows.jsonl --overwrite", "also an input"),
        ("check rows.jsonl --out taken.jsonl", "already exists"),
        ("check rows.jsonl --out x.doc", "no known format"),
        ("check rows.jsonl --detector nothing", "no detector nothing"),
        ("check rows.jsonl --misses 2", "misses"),
        ("check rows.jsonl --bogus", "No such option"),
        ("train rows.jsonl --reader ./nothing --out new", "not a folder or a Hub id"),
        ("train rows.jsonl --reader m --out .", "not a detector's"),
        ("serve --host 0.0.0.0", "HALUDET_SERVE_KEY"),
    ],
)
def test_bad_usage_exits_2_with_one_line(command, jsonl, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    jsonl(ROWS), jsonl([], "taken.jsonl")
    code, output, error = command(*arguments.split())
    assert (code, output, error.count("\n")) == (2, "", 1) and message in error


def test_a_missing_extra_is_named(command, jsonl, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "polars", None)
    assert ".[tables]" in command("check", jsonl(ROWS), "--out", tmp_path / "o.parquet")[2]


def test_the_terminal_highlights_spans_and_disarms_escapes():
    console = Console(
        file=io.StringIO(), force_terminal=True, color_system="standard", no_color=False
    )
    span = Span(start=0, end=3, text="bad", probability=0.9)
    show_verdict(
        console,
        Verdict(
            id="1",
            verdict="hallucinated",
            probability=0.9,
            answer="bad [bold]\x1b[2J",
            spans=[span],
        ),
    )
    assert "\x1b[7;31mbad\x1b[0m [bold]\ufffd[2J" in console.file.getvalue()
