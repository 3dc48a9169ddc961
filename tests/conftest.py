import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import pytest
import uvicorn

import haludet
from haludet.cli.main import run
from tests import tiny


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["HALUDET_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """The folder of a tiny model, by name."""
    return cache(lambda name, side="right": tiny.build(name, tmp_path_factory.mktemp(name), side))


@pytest.fixture(scope="session")
def detector(model):
    return haludet.train(tiny.toy_rows(200), model("llama"), precision="float32")


@pytest.fixture(scope="session")
def detector_folder(detector, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "toy"
    detector.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def bundled():
    return haludet.Detector.from_pretrained()


@pytest.fixture
def jsonl(tmp_path):
    def write(rows, name="rows.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / name

    return write


@pytest.fixture
def command(capsys):
    """Runs haludet in this process, and gives its exit code, output and messages."""

    def call(*arguments):
        capsys.readouterr()
        code = run([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return call


@pytest.fixture(scope="session")
def serving():
    """Serves an ASGI app from a real server on loopback, and gives its URL and the server."""

    @contextmanager
    def serve(app):
        server = uvicorn.Server(uvicorn.Config(app, host="127.0.0.1", port=0, log_level="error"))
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        while not server.started:
            assert thread.is_alive()
            time.sleep(0.01)
        try:
            yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}", server
        finally:
            server.should_exit = True
            thread.join(20)

    return serve


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "Install Chromium, or set CHROMIUM to its path."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-quic", "--disable-background-networking"]
        )


@pytest.fixture(scope="session")
def real_llm():
    """The URL and model name of `transformers serve` on loopback."""
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = [
        "serve",
        name,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--device",
        "cpu",
        "--dtype",
        "float32",
    ]
    environment = os.environ | {"HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    with subprocess.Popen(
        [Path(sys.executable).with_name("transformers"), *arguments], env=environment
    ) as server:
        try:
            for _ in range(1200):
                assert server.poll() is None
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.25)
            yield f"http://127.0.0.1:{port}/v1", name
        finally:
            server.kill()
