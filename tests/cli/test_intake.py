"""What `haludet check` says about its input, and what it keeps of it."""

import json
import logging
import stat

import pytest

from haludet.cli import checking
from haludet.formats.sources import read_rows
from tests.cli import stand_in

POOL = "The pool opens at 6 am on weekdays. An adult ticket costs 7 euros."


@pytest.fixture(autouse=True)
def without_a_model(monkeypatch, caplog, tmp_path):
    monkeypatch.setattr(checking, "Detector", stand_in.Detector)
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "haludet")


def test_the_columns_are_named_first_and_the_summary_counts(command, jsonl, caplog):
    jsonl(
        [
            {"input": {"query": "q", "docs": [POOL]}, "Reply": "It is 9."},
            {"input": {"query": "q"}, "Reply": "Which pool?"},
            {"input": {"query": "q"}},
        ]
    )
    assert command("check", "rows.jsonl")[0] == 0
    assert caplog.messages == [
        "Reading rows.jsonl: answer from 'Reply', question from 'input.query', evidence from "
        "'input.docs'.",
        "Checked 3 answers: 1 hallucinated, 1 with no claims, 1 unchecked. 1 had no evidence.",
    ]


def test_unused_long_text_and_the_encoding_are_named(command, tmp_path, caplog):
    (tmp_path / "rows.csv").write_text(f"answer,Help page\nIt is 9.,{POOL}\n", "utf-16")
    command("check", "rows.csv")
    assert "--columns 'context=Help page'" in caplog.messages[-1]
    assert "read as UTF-16" in caplog.messages[-1]
    verdict = json.loads(command("check", "rows.csv", "--columns", "context=Help page")[1])
    assert verdict["claims"][0]["evidence"][0]["text"] == POOL


def test_a_row_that_cannot_be_read_keeps_its_cells(command, tmp_path):
    (tmp_path / "rows.csv").write_text("id,response,output\nA,a,\nB,a,b\nC,Ann, I,think\n")
    assert command("check", "rows.csv", "--out", "out.jsonl")[0] == 0
    assert [
        (row["id"], row["verdict"], row["response"], row.get("column_4"))
        for row in read_rows("out.jsonl")
    ] == [
        ("A", "hallucinated", "a", None),
        ("B", "unchecked", "a", None),
        ("C", "unchecked", "Ann", "think"),
    ]


def test_context_may_be_a_file(command, tmp_path):
    (tmp_path / "notes.md").write_text(POOL)
    output = command("check", "--answer", "a", "--context", "notes.md", "--context", POOL * 9)[1]
    quotes = json.loads(output)["claims"][0]["evidence"]
    assert [(q["source"], q["text"]) for q in quotes] == [("notes.md", POOL), (None, POOL * 9)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("empty.jsonl", "no rows in empty.jsonl"),
        ("page.md", "is a document"),
        ("--answer a --context nots.md", "nots.md can't be read"),
        ("--answer a --context .", "is a folder"),
        ("--answer a --out out.csv", "no work that can be resumed"),
    ],
)
def test_what_is_no_input_exits_2_with_the_cause(command, tmp_path, arguments, message):
    (tmp_path / "empty.jsonl").touch()
    for name in ("page.md", ".out.csv.partial"):
        (tmp_path / name).write_text("Summary\n\nWe tested the bot.\n" * 9)
    code, output, error = command("check", *arguments.split())
    assert (code, output, error.count("\n")) == (2, "", 1) and message in error


def test_an_output_is_an_ordinary_file_and_keeps_its_mode(command, tmp_path):
    out, ordinary = tmp_path / "out.csv", tmp_path / "ordinary"
    ordinary.touch()
    command("check", "--answer", "a", "--out", out)
    assert out.stat().st_mode == ordinary.stat().st_mode
    out.chmod(0o640)
    assert command("check", "--answer", "b", "--out", out, "--overwrite")[0] == 0
    assert stat.S_IMODE(out.stat().st_mode) == 0o640


def test_a_resumed_run_checks_only_what_is_new_or_changed(command, jsonl, tmp_path, monkeypatch):
    rows = [{"answer": f"It is {n}."} for n in range(4)]
    judged, verdict_on = [], stand_in.verdict_on

    def stopping_once(record):
        judged.append(record.answer)
        if len(judged) == 4:
            raise OSError(28, "No space left on device")
        return verdict_on(record)

    monkeypatch.setattr(stand_in, "verdict_on", stopping_once)
    code, _, message = command("check", jsonl(rows), "--out", "out.jsonl")
    assert code == 2 and "No space" in message and not (tmp_path / "out.jsonl").exists()
    rows[0]["answer"] = "It is 9."
    assert command("check", jsonl(rows), "--out", "out.jsonl")[0] == 0
    assert judged[4:] == ["It is 9.", "It is 3."] and not list(tmp_path.glob(".*"))
    assert [r["spans"][0]["text"] for r in read_rows("out.jsonl")] == [r["answer"] for r in rows]
