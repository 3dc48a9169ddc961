"""`assert_faithful`, and the metrics inside the real RAGAS and DeepEval."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

from haludet import assert_faithful
from tests.by_rule import DOUBTFUL, POOL, RIGHT, WRONG, ByRule

HERE = Path(__file__).parent
PEERS = Path(sys.prefix) / "peers"


def test_a_failure_shows_the_claim_and_its_evidence():
    context = ["We are shut in May.", {"text": POOL, "source": "pool.md"}]
    assert assert_faithful(RIGHT, context, detector=ByRule()).verdict == "faithful"
    with pytest.raises(AssertionError) as failure:
        assert_faithful(f"The pool opens at 6. {WRONG}", context, detector=ByRule())
    assert f"contradicted: {WRONG}\n    passage 2, pool.md: An adult ticket costs 7" in str(
        failure.value
    )


def test_unsure_passes_only_if_allowed_and_unchecked_never():
    with pytest.raises(AssertionError, match="unsure"):
        assert_faithful(DOUBTFUL, POOL, detector=ByRule())
    assert_faithful(DOUBTFUL, POOL, detector=ByRule(), allow_unsure=True)
    for answer, message in ((WRONG, "hallucinated"), (None, "The answer is missing")):
        with pytest.raises(AssertionError, match=message):
            assert_faithful(answer, POOL, detector=ByRule(), allow_unsure=True)


@pytest.fixture
def run_in(tmp_path):
    def run(framework):
        assert PEERS.is_dir(), f"Install the frameworks as {HERE / 'peers.txt'} says."
        # With no switch and no key of the developer's, it is our import that keeps them quiet.
        environment = {
            "PYTHONPATH": os.pathsep.join(map(str, (HERE.parents[1], PEERS))),
            "HOME": str(tmp_path),
            "OMP_NUM_THREADS": "1",
        }
        done = subprocess.run(
            [sys.executable, HERE / "in_peers.py", framework],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run


def test_the_metric_in_ragas(run_in):
    found = run_in("ragas")
    assert found["scores"][:3] == [1, 0.5, 0] and math.isnan(found["scores"][3])
    assert "passage 1: An adult ticket costs 7 euros." in found["reason"]


def test_the_metric_in_deepeval(run_in):
    found = run_in("deepeval")
    assert (found["scores"], found["passed"]) == ([1, 0.5, 0], [True, False, False])
    assert "passage 1, pool.md: An adult ticket costs 7 euros." in found["reason"]
