"""The Dockerfile's own commands, as far as they run without a container engine."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import httpx2
import pytest

from haludet.errors import HaludetError
from haludet.serving.settings import ServiceSettings

ROOT = Path(__file__).parents[2]


def instructions():
    found = defaultdict(list)
    for line in (ROOT / "Dockerfile").read_text().splitlines():
        name, _, rest = line.partition(" ")
        found[name].append(rest)
    return found


def test_the_image_installs_serves_and_stops(tmp_path, detector_folder):
    steps = instructions()
    for *sources, target in map(str.split, steps["COPY"]):
        for source in sources:
            assert f"!{source}" in (ROOT / ".dockerignore").read_text().split()
            copy = shutil.copytree if (ROOT / source).is_dir() else shutil.copy
            copy(ROOT / source, tmp_path / target)
    site = tmp_path / "site"
    environment = os.environ | {
        "PATH": f"{site / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(site),
    }
    for command in (each for each in steps["RUN"] if "$TORCH_INDEX" not in each):
        # The dependencies, torch among them, are those that the tests run with.
        command = command.replace("pip install", "pip install --no-deps --target site")
        done = subprocess.run(
            ["sh", "-c", command], cwd=tmp_path, env=environment, check=True, stdout=subprocess.PIPE
        )
    assert b"mDeBERTa" in done.stdout and b"MiniLM" in done.stdout

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def on_loopback(command):
        return json.loads(command.replace("8000", str(port)).replace("0.0.0.0", "127.0.0.1"))

    environment |= dict(pair.split("=") for pair in steps["ENV"][-1].split())
    environment |= {"HOME": str(tmp_path), "HALUDET_SERVE_KEY": "k\n"}
    serve = on_loopback(*steps["ENTRYPOINT"])
    serve += ["--detector", detector_folder, "--shutdown-seconds", "1"]
    health = on_loopback(steps["HEALTHCHECK"][0].partition("CMD")[2])
    with subprocess.Popen(serve, env=environment) as server:
        try:
            while subprocess.run(health, env=environment, capture_output=True).returncode:
                assert server.poll() is None
                time.sleep(1)
            with socket.create_connection(("127.0.0.1", port)) as stalled:
                stalled.sendall(
                    b"POST /v1/check HTTP/1.1\r\nHost: a\r\nX-API-Key: k\r\nContent-Length: 9\r\n\r\n"
                )
                reply = httpx2.post(
                    f"http://127.0.0.1:{port}/v1/check",
                    json={"records": [{"answer": "It is abcd."}]},
                    headers={"X-API-Key": "k"},
                )
                assert reply.json()["verdicts"][0]["probability"] is not None
                server.terminate()
                assert b" 503 " in stalled.recv(100)
                assert server.wait(60) in (0, -signal.SIGTERM)
        finally:
            server.kill()


def test_the_version(command):
    assert command("--version")[:2] == (0, f"haludet {version('haludet')}\n")


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"host": "0.0.0.0"}, "HALUDET_SERVE_KEY"),
        ({"policy": "redact"}, "--upstream"),
        ({"upstream": "http://127.0.0.1:port"}, "must be a URL"),
        ({"notice": " "}, "notice is empty"),
        ({"upstream_key": "clé"}, "API key"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, remedy):
    with pytest.raises(HaludetError, match=remedy):
        ServiceSettings(**settings)
