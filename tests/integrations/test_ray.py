import json
import os
import signal
from functools import partial

import pytest

from haludet import HaludetError
from haludet.formats.rows import usable_records
from haludet.integrations import ray_jobs
from haludet.reading.cache import ReadingCache
from haludet.reading.reader import Reader
from haludet.reading.reading import ReadingParts
from tests import tiny

ROWS = tiny.toy_rows(64, seed=11)


@pytest.fixture(scope="module")
def ray():
    with ray_jobs.cluster("local") as started:
        assert [node["NodeManagerAddress"] for node in started.nodes()] in (["127.0.0.1"], ["::1"])
        yield started


def test_verdicts_equal_one_processes_though_a_worker_is_killed(
    ray, command, jsonl, detector_folder, tmp_path, monkeypatch
):
    spread, marker = ray_jobs._spread, tmp_path / "killed"

    def dying_once(build):
        work = build()

        def run(rows):
            if any(row.id == "r40" for row in rows) and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return work(rows)

        return run

    monkeypatch.setattr(
        ray_jobs, "_spread", lambda ray, rows, build: spread(ray, rows, partial(dying_once, build))
    )
    arguments = [
        "check",
        jsonl([*ROWS, {"answer": None}]),
        "--detector",
        detector_folder,
        "--precision",
        "float32",
    ]
    alone, spread_out = (
        [json.loads(line) for line in command(*arguments, *more)[1].splitlines()]
        for more in ([], ["--ray", "local"])
    )
    assert marker.exists() and len(alone) == 65
    assert [(v["id"], v["verdict"]) for v in spread_out] == [(v["id"], v["verdict"]) for v in alone]
    assert [v["probability"] for v in spread_out] == pytest.approx(
        [v["probability"] for v in alone], abs=1e-4
    )


def test_the_cluster_fills_the_cache_for_training(ray, model, tmp_path):
    reader, cache, records = Reader(model("llama")), ReadingCache(tmp_path), usable_records(ROWS)
    ray_jobs.ray_reading("local")(reader, records, ReadingParts(reader.standard_layers), cache)
    assert len(list(reader.read(records, cache=cache))) == 64 and reader.tokens_run == 0


def test_rows_that_kill_every_worker_stop_the_run(ray):
    def build():
        return lambda rows: os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(HaludetError, match="killed a worker 3 times"):
        list(ray_jobs._spread(ray, ["row"], build))
