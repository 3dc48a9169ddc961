"""Real processes that are killed, doubled or cut off."""

import json
import os
import random
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from haludet.formats.sources import read_rows

SECRET = "Zanzibar"
ROWS = [{"id": n, "answer": f"{SECRET} {n}.", "context": f"{SECRET} is hot."} for n in range(240)]


@pytest.fixture
def work(tmp_path):
    (folder := tmp_path / "work").mkdir()
    return folder


@pytest.fixture
def start(tmp_path, work):
    """Starts `haludet check`, with its temporary files and its cache under `work`."""
    places = dict.fromkeys(("TMPDIR", "HALUDET_CACHE"), str(work))
    environment = os.environ | places | {"FINISHED": str(tmp_path / "finished")}
    (tmp_path / "finished").touch()

    def started(*arguments, seconds=0.0, **streams):
        script = Path(__file__).with_name("stand_in.py")
        command = [sys.executable, script, str(seconds), "check", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=environment, text=True, **pipes | streams)

    return started


def finished(work):
    return (work.parent / "finished").read_text().split()


def wait_for(condition, run):
    while not condition() and run.poll() is None:
        time.sleep(0.001)


def test_kills_at_random_moments_lose_a_row_each_and_leave_no_text(start, work, jsonl):
    rows, out, rng = jsonl(ROWS), work / "out.csv", random.Random(0)
    kills = sorted(rng.sample(range(1, 200), 4))
    for count in kills:
        with start(rows, "--out", out, seconds=0.005) as run:
            wait_for(lambda count=count: len(finished(work)) >= count, run)
            time.sleep(rng.uniform(0, 0.01))
            run.kill()
        assert run.returncode < 0 and not out.exists()
        for left in work.iterdir():
            assert SECRET.encode() not in left.read_bytes()
            assert stat.S_IMODE(left.stat().st_mode) == 0o600
    # As a kill leaves it in the moment while the output is written.
    (work / ".0123456789ab.out.csv").write_text(SECRET)
    with start(rows, "--out", out) as run:
        assert run.wait() == 0
    assert list(work.iterdir()) == [out]
    assert len(finished(work)) <= len(ROWS) + len(kills)

    with start(rows, "--out", work / "whole.csv") as run:
        assert run.wait() == 0
    assert out.read_bytes() == (work / "whole.csv").read_bytes()
    (claim,) = json.loads(next(read_rows(out))["claims"])
    assert (claim["text"], claim["evidence"][0]["text"]) == (ROWS[0]["answer"], ROWS[0]["context"])


def test_a_second_run_on_one_output_is_refused(start, work, jsonl):
    arguments = jsonl(ROWS), "--out", work / "out.jsonl"
    with start(*arguments, seconds=1) as first:
        wait_for(lambda: finished(work), first)
        with start(*arguments) as second:
            assert second.wait() == 2 and "Another run" in second.stderr.read()
        assert first.poll() is None and (work / ".out.jsonl.partial").exists()
        first.kill()


def test_an_input_that_comes_as_standard_input_is_never_replaced(start, jsonl):
    rows = jsonl(ROWS)
    with rows.open() as given, start("-", "--out", rows, "--overwrite", stdin=given) as run:
        assert run.wait() == 2 and "also an input" in run.stderr.read()
    assert list(read_rows(rows)) == ROWS


def test_a_reader_that_stops_early_ends_the_run_quietly(start, jsonl):
    with start(jsonl(ROWS), seconds=0.01) as run:
        assert json.loads(run.stdout.readline())["id"] == "0"
        run.stdout.close()
        assert run.wait() == 0 and "Error" not in run.stderr.read()
