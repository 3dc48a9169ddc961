"""`check --fail-over`, `check --by` and `diff`."""

import json
import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest

from haludet.cli import checking
from haludet.formats.sources import read_rows
from tests.by_rule import DOUBTFUL, POOL, RIGHT, WRONG, ByRule


@pytest.fixture(autouse=True)
def without_a_model(monkeypatch, caplog, tmp_path):
    monkeypatch.setattr(checking, "Detector", ByRule)
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "haludet")


def rows(answers, **columns):
    own = [{name: values[at] for name, values in columns.items()} for at in range(len(answers))]
    return [{"answer": a, "context": POOL} | more for a, more in zip(answers, own, strict=True)]


@pytest.mark.parametrize(
    ("wrong", "unreadable", "rate", "code"),
    [(29, 0, "0.29", 0), (7, 0, "7%", 0), (8, 0, "7%", 1), (0, 0, "0", 0), (0, 99, "0.9", 1)],
)
def test_the_gate(command, jsonl, caplog, wrong, unreadable, rate, code):
    answers = [DOUBTFUL] + [WRONG] * wrong + [None] * unreadable
    jsonl(rows(answers + [RIGHT] * (100 - len(answers))))
    assert command("check", "rows.jsonl", "--fail-over", rate, "--out", "out.csv")[0] == code
    assert caplog.messages[-1].startswith(
        f"{['Passed', 'Failed'][code]}: {wrong + unreadable} of 100"
    )
    assert len(list(read_rows("out.csv"))) == 100


@pytest.mark.parametrize("rate", ["5", "1", "-0.1", "nan", "inf", "some", ""])
def test_a_rate_that_is_no_share_is_refused(command, rate):
    code, _, message = command("check", "--answer", RIGHT, "--fail-over", rate)
    assert code == 2 and "as in 0.05 or 5%" in message


@pytest.mark.parametrize("format", ["verdicts", "text"])
def test_a_closed_pipe_does_not_pass_the_gate(jsonl, format):
    reading, writing = os.pipe()
    os.close(reading)
    arguments = "check", jsonl(rows([WRONG] * 3)), "--fail-over", "0.5", "--format", format
    stand_in = Path(__file__).with_name("stand_in.py")
    done = subprocess.run(
        [sys.executable, stand_in, "0", *arguments], stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert done.returncode == 1 and b"Failed: 3 of 3" in done.stderr


def test_the_summary_gives_the_share_of_a_higher_tier(command, jsonl, caplog):
    command("check", jsonl(rows([f"{RIGHT} It surely opens at 6. {RIGHT} {RIGHT}"])))
    assert caplog.messages[-1].endswith("1 faithful. The judge decided 1 of 4 claims (25.0%).")


def test_a_run_is_broken_down_by_the_users_columns(command, jsonl):
    teams = ["web", "web", "app", "app", None]
    meta = [{"tags": tags} for tags in (["a"], [], ["a", "b"], ["b"], ["b"])]
    jsonl(rows([RIGHT, DOUBTFUL, WRONG, None, RIGHT], Team=teams, meta=meta))
    _, output, tables = command("check", "rows.jsonl", "--by", "team", "--by", "meta.tags")
    assert len([json.loads(line) for line in output.splitlines()]) == 5
    lines = [" ".join(line.split()) for line in tables.splitlines() if "% (" in line]
    assert lines[:3] == [
        "app 2 100.0% (20.7–100.0) 1 0 0 0 1",
        "web 2 0.0% (0.0–65.8) 0 1 0 1 0",
        "(empty) 1 0.0% (0.0–79.3) 0 0 0 1 0",
    ]
    assert [line.split()[:2] for line in lines[3:]] == [["a", "2"], ["b", "3"], ["(empty)", "1"]]
    code, output, message = command("check", "rows.jsonl", "--by", "taem")
    assert (code, output) == (2, "") and "no column 'taem' among 'answer'" in message


@pytest.fixture
def diff(command, jsonl):
    def run(before, after, *arguments):
        files = jsonl(before, "before.jsonl"), jsonl(after, "after.jsonl")
        code, output, message = command("diff", *files, "--json", *arguments)
        return json.loads(output) if code == 0 else message

    return run


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "xlsx", "parquet"])
def test_saved_runs_give_what_checking_now_gives(command, diff, monkeypatch, suffix):
    long = f"{WRONG} " * 200  # In Excel, its claims go on in a second column.
    before = rows([RIGHT, WRONG, RIGHT, RIGHT, RIGHT, RIGHT], id="abcdef")
    now = diff(before, rows([long, RIGHT, "Which?", None, RIGHT, RIGHT], id="abcdeg")[::-1])
    assert [pair["after"]["id"] for pair in now["worse"] + now["better"]] == ["a", "c", "b"]
    assert (now["pairs"], now["unchecked"], now["only_before"], now["only_after"]) == (
        4,
        1,
        ["f"],
        ["g"],
    )
    assert (now["hallucinated"]["before"], now["no_claims"]["change"]) == (0.25, 0.25)
    for name in ("before", "after"):
        command("check", f"{name}.jsonl", "--out", f"{name}-out.{suffix}")
    monkeypatch.setattr(checking, "Detector", None)
    saved = command("diff", f"before-out.{suffix}", f"after-out.{suffix}", "--json")[1]
    assert json.loads(saved) == now


ANSWERS = [RIGHT, WRONG, RIGHT]
TEXTS = [f"{POOL} Part {name}." for name in "xyz"]


@pytest.mark.parametrize(
    ("before", "after", "arguments", "paired_by"),
    [
        ({"question": ["A?", "B?", "C?"]}, {"question": ["b? ", "A?", "C?"]}, [], "question"),
        ({"id": "abc", "question": "ABC"}, {"id": "xyz", "question": "BAC"}, [], "question"),
        ({"id": "abc", "question": "ABC"}, {"id": "bac", "question": "XYZ"}, [], "id"),
        (
            {"question": "SSS", "context": TEXTS},
            {"question": "SSS", "context": [TEXTS[1], TEXTS[0], TEXTS[2]]},
            [],
            "question",
        ),
        ({"context": TEXTS}, {"context": [TEXTS[1], TEXTS[0], TEXTS[2]]}, [], "evidence"),
        ({"Case": "abc"}, {"Case": "bac"}, ["--pair-by", "case"], "case"),
    ],
)
def test_reordered_rows_find_their_partners(diff, before, after, arguments, paired_by):
    found = diff(rows(ANSWERS, **before), rows([WRONG, RIGHT, RIGHT], **after), *arguments)
    assert (found["paired_by"], found["pairs"], found["worse"]) == (paired_by, 3, [])
    low, high = found["hallucinated"]["intervals"]["change"]
    assert low < 0 < high


def test_a_change_is_called_clear_only_when_its_interval_is(command, jsonl):
    questions = [f"Question {n}" for n in range(40)]
    for name, wrong in (("a", 2), ("b", 4), ("c", 30)):
        jsonl(rows([WRONG] * wrong + [RIGHT] * (40 - wrong), question=questions), f"{name}.jsonl")
    assert "may be chance" in command("diff", "a.jsonl", "b.jsonl")[1]
    output = command("diff", "a.jsonl", "c.jsonl")[1]
    assert "from 5.0% to 75.0%: +70.0" in output and "a clear rise" in output
    assert "Got worse: 20 of 28" in output and 'contradicts "12"' in output
    assert "a clear fall" in command("diff", "c.jsonl", "a.jsonl")[1]


SAVED = {"id": "a", "verdict": "faithful", "probability": 0.1}


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        (
            rows([RIGHT], id="a", question="A"),
            rows([RIGHT], id="b", question="B"),
            "no id or question in common",
        ),
        (rows([RIGHT], id="a"), rows([None], id="a"), "No pair of rows was checked"),
        (rows([RIGHT]), [], "no rows in"),
        ([SAVED], [SAVED, {"answer": RIGHT}], "row 2: It holds no verdict"),
        ([SAVED], [SAVED | {"claims": "[{"}], "changed or cut"),
    ],
)
def test_runs_that_cannot_be_compared_say_why(diff, before, after, message):
    assert message in diff(before, after)
