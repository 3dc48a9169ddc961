import json
import resource
import subprocess
import sys

MEMORY_CAP, CPU_SECONDS_CAP = 2 * 2**30, 60


def capped_check(path, detector_folder):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))

    # Each thread reserves memory, which would make the cap depend on the machine's cores.
    threads = [f"{name}_NUM_THREADS=1" for name in ("OMP", "OPENBLAS", "RAYON")]
    command = [sys.executable, "-m", "haludet", "check", path, "--detector", detector_folder]
    return subprocess.run(
        ["env", *threads, *command, "--device", "cpu"],
        preexec_fn=cap,
        capture_output=True,
        text=True,
    )


def test_rows_past_each_limit_are_refused_under_a_cap(jsonl, detector_folder):
    nested = json.loads("[" * 500 + "]" * 500)
    rows = {
        "characters in the answer": {"answer": "word " * 2_000_000},
        "characters in the question": {"answer": "a", "question": "word " * 2_000_000},
        "characters in the context": {"answer": "a", "context": "word " * 2_000_000},
        "passages": {"answer": "a", "context": ["word"] * 200_000},
        "nested": {"answer": "a", "context": nested},
        "windows": {"answer": "word " * 19_000, "context": "word " * 190_000},
    }
    result = capped_check(jsonl([*rows.values(), {"answer": "It is 12."}]), detector_folder)
    assert result.returncode == 0, result.stderr
    *refused, ordinary = map(json.loads, result.stdout.splitlines())
    for cause, verdict in zip(rows, refused, strict=True):
        assert verdict["verdict"] == "unchecked" and cause in verdict["reason"]
    assert ordinary["probability"] is not None


def test_a_line_larger_than_the_cap_is_refused_unread(tmp_path, detector_folder):
    path = tmp_path / "rows.jsonl"
    with path.open("wb") as file:
        file.write(b'{"answer": "' + "é".encode() * 100_000)
        file.truncate(2 * MEMORY_CAP)
    result = capped_check(path, detector_folder)
    assert result.returncode == 2 and "has a line of over" in result.stderr
