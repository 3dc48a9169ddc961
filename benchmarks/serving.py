"""The service against the library, over loopback: python -m benchmarks.serving"""

import asyncio
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np

import haludet
from benchmarks.common import load
from benchmarks.timing import seconds
from haludet.reading.cache import ReadingCache
from tests import tiny


@contextmanager
def served(detector, *options, source=None):
    """`source` is a folder with another version's package, to run in place of this one."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "haludet", "serve", "--port", str(port), *options]
    command += ["--detector", detector] if detector else []
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment) as server:
        try:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    httpx.get(f"http://127.0.0.1:{port}/health")
                    break
                time.sleep(0.2)
            if server.poll() is not None:
                raise SystemExit(f"The service did not start: {' '.join(command)}")
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


async def clients(url, rows, count):
    waiting = iter(rows)
    async with httpx.AsyncClient(base_url=url, timeout=120) as client:

        async def one():
            for row in waiting:
                (await client.post("/v1/check", json={"records": [row]})).raise_for_status()

        await asyncio.gather(*(one() for _ in range(count)))


async def flood(url, rows, rate, expected):
    """Requests leave on schedule, whether or not earlier ones were answered."""
    outcomes, memory, start = Counter(), [], time.perf_counter()
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
    async with (
        httpx.AsyncClient(base_url=url, timeout=120, limits=limits) as client,
        asyncio.TaskGroup() as tasks,
    ):

        async def one(number):
            reply = await client.post("/v1/check", json={"records": [rows[number % len(rows)]]})
            if reply.status_code == 200:
                gap = abs(reply.json()["verdicts"][0]["probability"] - expected[number % len(rows)])
                outcomes["right" if gap < 0.02 else "WRONG"] += 1
            else:
                outcomes[reply.status_code] += 1
            if number % 1_000 == 999:
                found = re.search(
                    r"^process_resident_memory_bytes (\S+)",
                    (await client.get("/metrics")).text,
                    re.M,
                )
                memory.append(round(float(found[1]) / 2**20))

        for number in range(5_000):
            await asyncio.sleep(start + number / rate - time.perf_counter())
            tasks.create_task(one(number))
    print(
        f"5,000 requests at {5_000 / (time.perf_counter() - start):.0f} a second: "
        f"{dict(outcomes)}; megabytes after each 1,000: {memory}"
    )


def throughput():
    # One answer a question, since separate requests rarely share a prompt.
    rows = [{"question": r.question, "answer": r.answer} for r in load("judged/triviaqa.test")[::5]]
    detector = haludet.Detector.from_pretrained("english")
    detector.warm_up()
    library = len(rows) / seconds(lambda: detector.check_many(rows))
    with served("english") as url:
        service = len(rows) / seconds(lambda: asyncio.run(clients(url, rows, 16)))
    print(
        f"16 clients: {service:.2f} rows/s, {service / library:.0%} of check_many's {library:.2f}"
    )


def latency_and_overload():
    """With a tiny reader, so that the service's own cost shows and 5,000 requests take a minute."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        detector = haludet.train(
            tiny.toy_rows(120), tiny.build("deep", folder / "reader"), cache=ReadingCache(folder)
        )
        detector.save_pretrained(folder / "toy")
        rows = tiny.toy_rows(128, seed=1)
        with (
            served(str(folder / "toy"), "--queue", "32") as url,
            httpx.Client(base_url=url) as client,
        ):
            direct = np.median(
                [seconds(lambda row=row: detector.check_many([row])) for row in rows[:40]]
            )
            over_http = np.median(
                [
                    seconds(lambda row=row: client.post("/v1/check", json={"records": [row]}))
                    for row in rows[:40]
                ]
            )
            print(
                f"A lone request: {1000 * over_http:.1f} ms, against {1000 * direct:.1f} ms in the library"
            )
            capacity = len(rows) / seconds(lambda: asyncio.run(clients(url, rows, 16)))
            print(f"Capacity: {capacity:.0f} requests a second")
            asyncio.run(
                flood(url, rows, 2 * capacity, [v.probability for v in detector.check_many(rows)])
            )


if __name__ == "__main__":
    throughput()
    latency_and_overload()
