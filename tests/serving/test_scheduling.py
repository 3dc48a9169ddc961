"""Sharing one detector: large beside small, full queues, and clients that stall or vanish."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from haludet.serving import gate
from haludet.serving.settings import NOTICE
from tests.serving.stand_in import POOL, RIGHT, WRONG

SMALL = [{"answer": RIGHT, "context": POOL}]
FILE = [{"answer": f"Held row {n} of a file. " * 5, "context": POOL} for n in range(100)]
HUGE = [{"answer": "".join(f"Held claim {n} of a long row. " for n in range(400)), "context": POOL}]


@pytest.fixture
def holding(guarded):
    """A service that stops at each claim that starts with "Held", until it is released."""
    reached, release = threading.Event(), threading.Event()

    def hold(text):
        if text.startswith("Held"):
            reached.set()
            assert release.wait(20)

    def start(*replies, **settings):
        service = guarded(*replies, **settings)
        service.detector.checker.on_read = hold
        return service, reached, release

    yield start
    release.set()


def check(service, rows):
    return service.http.post("/v1/check", json={"records": rows})


def wait_for_queue(service, rows):
    for _ in range(2000):
        if f"haludet_queued_rows {rows}.0" in service.http.get("/metrics").text:
            return
        time.sleep(0.01)
    pytest.fail(f"The queue never had {rows} rows.")


def connect(service, length, body):
    connection = socket.create_connection(("127.0.0.1", service.http.base_url.port))
    head = "POST /v1/check HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    connection.sendall(f"{head}Content-Length: {length}\r\n\r\n{body}".encode())
    return connection


@pytest.mark.parametrize("large", [FILE, HUGE], ids=["file", "row"])
def test_a_large_request_holds_up_neither_small_ones_nor_the_guard(holding, large):
    service, reached, release = holding(WRONG, policy="withhold", queue=100)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(check, service, large)
        assert reached.wait(20)
        assert check(service, SMALL).json()["verdicts"][0]["verdict"] == "faithful"
        assert service.post().json()["haludet"]["verdict"] == "hallucinated"
        assert service.http.get("/ready").status_code == 200 and not waiting.done()
        release.set()
        assert len(waiting.result().json()["verdicts"]) == len(large)


def test_small_requests_do_not_stop_a_file_for_good(holding):
    service, reached, release = holding()
    with ThreadPoolExecutor() as pool:
        pool.submit(check, service, FILE[:1])
        assert reached.wait(20)
        assert len(check(service, SMALL * 30).json()["verdicts"]) == 30
        assert "haludet_queued_rows 1.0" in service.http.get("/metrics").text
        release.set()


def test_two_files_take_turns(holding):
    service, reached, release = holding()
    other = [row | {"answer": row["answer"].replace("Held", "Other")} for row in FILE]
    with ThreadPoolExecutor() as pool:
        pool.submit(check, service, FILE)
        assert reached.wait(20)
        pool.submit(check, service, other)
        wait_for_queue(service, 200)
        release.set()
    order = [text.split()[0] for text in service.detector.checker.read]
    assert "Held" in order[order.index("Other") :]


def test_a_full_queue_refuses_requests_and_passes_no_answer(holding):
    service, _, release = holding(WRONG, policy="withhold", queue=5)
    judge, batches = service.detector.judge, []
    service.detector.judge = lambda rows, *rest: batches.append(len(rows)) or judge(rows, *rest)
    with ThreadPoolExecutor(5) as pool:
        waiting = [pool.submit(check, service, [FILE[n] | {"id": n}]) for n in range(5)]
        wait_for_queue(service, 5)
        assert check(service, SMALL).status_code == 429
        assert service.http.get("/ready").status_code == 503
        (choice,) = service.post().json()["choices"]
        assert choice["message"]["content"] == NOTICE and "full" in choice["haludet"]["reason"]
        release.set()
        assert [reply.result().json()["verdicts"][0]["id"] for reply in waiting] == list("01234")
    assert len(batches) <= 2


@pytest.mark.parametrize("large", [FILE, HUGE], ids=["file", "row"])
def test_a_vanished_clients_work_is_dropped(holding, large):
    service, reached, release = holding()
    body = json.dumps({"records": large})
    with connect(service, len(body), body):
        assert reached.wait(20)
    wait_for_queue(service, 0)
    release.set()
    # The same worker takes this one, so it is answered only after the first has stopped.
    check(service, json.loads(json.dumps(large).replace("Held", "Next")))
    assert sum(text.startswith("Held") for text in service.detector.checker.read) == 1


def test_a_stalled_upload_gets_408(guarded, monkeypatch):
    monkeypatch.setattr(gate, "STALL_SECONDS", 0.05)
    with connect(guarded(), 100, "{") as connection:
        assert b" 408 " in connection.recv(100)
