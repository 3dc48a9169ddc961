"""The guard's delay and what `redact` removes: python -m benchmarks.guard [ROWS] [SECTION...]

The default detector stands before a mock upstream that streams `chat.test`. The sections are
`delay` (10 rows unless ROWS is given), `redaction` (all rows) and `upload` (8 rows).
"""

import asyncio
import io
import json
import re
import socket
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice, pairwise
from pathlib import Path

import httpx2
import numpy as np
import uvicorn
from tokenizers import Tokenizer

from benchmarks.common import CAUSAL, load, print_table, run_sections, sample
from benchmarks.serving import served
from benchmarks.timing import seconds
from haludet.metrics.intervals import bootstrap, weighted_mean
from haludet.metrics.splits import group_ids
from haludet.records.text import sentences, words
from haludet.serving.settings import MARKER
from tests import mock_llm

TOKENS_A_SECOND = 40
VERSION_0_2 = "dca95a1"
UPLOAD_ROWS = 1_000


def rows(default):
    count = next((int(argument) for argument in sys.argv[1:] if argument.isdigit()), default)
    return sample(load("evidence/chat.test"), count)


class Upstream:
    """Streams the answer that a request's `model` holds, and notes when it ended."""

    def __init__(self, paced):
        self._paced, self._tokenizer = paced, Tokenizer.from_pretrained(CAUSAL)
        self.ended = None

    async def _wait(self, due):
        await asyncio.sleep((due - time.perf_counter()) * self._paced)
        self.ended = time.perf_counter()

    def reply(self, body, _headers):
        text, start = body["model"], time.perf_counter()
        starts = sorted({0, len(text), *(at for at, _ in self._tokenizer.encode(text).offsets)})
        turn = mock_llm.Turn(text, tokens=[text[a:b] for a, b in pairwise(starts)])
        opening, *chunks = mock_llm.chat(turn)[1]
        events = [opening]
        for number, chunk in enumerate(chunks, start=1):
            due = start + min(number, len(turn.tokens)) / TOKENS_A_SECOND
            events += [partial(self._wait, due), chunk]
        return mock_llm.streamed(events)

    @contextmanager
    def running(self):
        app = mock_llm.mock_llm(self.reply)
        server = uvicorn.Server(uvicorn.Config(app, port=0, log_level="error"))
        threading.Thread(target=server.run, daemon=True).start()
        while not server.started:
            time.sleep(0.01)
        try:
            yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
        finally:
            server.should_exit = True


def messages(record):
    """The evidence as tool results, which 0.2 reads too."""
    return [
        *(turn.model_dump() for turn in record.history),
        {"role": "user", "content": record.question},
        *({"role": "tool", "tool_call_id": "t", "content": text} for text in record.passages),
    ]


def ask(client, record, **fields):
    """The text that the app gets, the verdict, and when the first and the last text came."""
    body = {"model": record.answer, "messages": messages(record), "stream": True} | fields
    text, report, times = "", None, []
    with client.stream("POST", "/v1/chat/completions", json=body) as reply:
        for event in httpx2.EventSource(reply):
            chunk = {} if event.data == "[DONE]" else event.json()
            report = chunk.get("haludet", report)
            for choice in chunk.get("choices", ()):
                if content := choice["delta"].get("content"):
                    text += content
                    times.append(time.perf_counter())
    return text, report, times[0], times[-1]


@contextmanager
def guard(upstream, policy, source=None):
    with (
        upstream.running() as behind,
        served(None, "--upstream", behind, "--policy", policy, source=source) as url,
        httpx2.Client(base_url=url, timeout=300) as client,
    ):
        yield client


def delays(records, policy, source=None):
    upstream, table = Upstream(paced=True), []
    with guard(upstream, policy, source) as client:
        for record in records:
            start = time.perf_counter()
            _, _, first, last = ask(client, record)
            done = time.perf_counter()
            table.append((first - start, max(last - upstream.ended, 0), done - upstream.ended))
    return np.median(table, axis=0)


def delay():
    records = rows(10)
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", VERSION_0_2, "src"])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        medians = {"0.2 `withhold`": delays(records, "withhold", Path(folder) / "src")}
    medians |= {f"`{p}`": delays(records, p) for p in ("annotate", "withhold", "redact")}
    print(f"Medians of {len(records)} answers, streamed at {TOKENS_A_SECOND} tokens a second:\n")
    before = medians["0.2 `withhold`"][0]
    print_table(
        [
            "Policy",
            "First text",
            "Sooner than 0.2",
            "Last text, after upstream's",
            "Verdict, after",
        ],
        (
            [name, f"{first:.2f} s", f"{before / first:.1f}×", f"{last:.2f} s", f"{done:.2f} s"]
            for name, (first, last, done) in medians.items()
        ),
    )


def removed_by_guard(client, record):
    """The ranges of the claims that were removed, and the characters that were kept."""
    text, report, _, _ = ask(client, record, haludet={"context": record.as_row()["context"]})
    if report["action"] == "withheld":
        return [(0, len(record.answer))], 0
    ranges = [(c["start"], c["end"]) for c in report["claims"] if c["text"] is None]
    return ranges, len(text.replace(MARKER, "") if ranges else text)


def removed_for_new_numbers(record):
    known = {*words(record.evidence), *words(record.question)}
    ranges = [
        (start, end)
        for start, end in sentences(record.answer)
        if any(word[0].isdigit() for word in set(words(record.answer[start:end])) - known)
    ]
    return ranges, len(record.answer) - sum(end - start for start, end in ranges)


def redaction_figures(records, outcomes):
    def is_gone(record, span, ranges):
        letters = (m.start() for m in re.compile(r"\w").finditer(record.answer, *span[:2]))
        return all(any(start <= at < end for start, end in ranges) for at in letters)

    counts = np.array(
        [
            (sum(is_gone(r, span, ranges) for span in r.spans), len(r.spans), kept, len(r.answer))
            for r, (ranges, kept) in zip(records, outcomes, strict=True)
        ]
    )
    gone, spans, kept, length = counts.T
    right = np.array([record.label == 0 for record in records])
    figures = bootstrap(
        lambda weights: {
            "removed": weighted_mean(weights, gone / np.maximum(spans, 1), spans),
            "kept": weighted_mean(weights, kept / length, length * right),
            "untouched": weighted_mean(weights, kept == length, right),
        },
        group_ids(records),
    )
    return [f"{f.value:.1%} ({f.low or 0:.1%}–{f.high or 1:.1%})" for f in figures.values()]


def redaction():
    records = rows(sys.maxsize)
    with guard(Upstream(paced=False), "redact") as client:
        outcomes = [removed_by_guard(client, record) for record in records]
    baseline = list(map(removed_for_new_numbers, records))
    print_table(
        [f"{len(records)} answers", "Wrong spans removed", "Right answers' text kept", "Untouched"],
        [
            ["`redact`", *redaction_figures(records, outcomes)],
            ["Removing sentences with a new number", *redaction_figures(records, baseline)],
        ],
    )


def upload():
    def plain(record):
        return {k: v for k, v in record.as_row().items() if k in ("question", "answer", "context")}

    small = [{"records": [plain(record)]} for record in rows(8)]
    file = [plain(record) for record in islice(cycle(load("evidence/chat.test")), UPLOAD_ROWS)]
    body = json.dumps({"records": file}).encode()
    with served(None) as url, httpx2.Client(base_url=url, timeout=300) as client:

        def timed(request):
            time.sleep(0.5)  # So that it meets the upload at work, and not while that gives way.
            return seconds(lambda: client.post("/v1/check", json=request).raise_for_status())

        idle = np.array([timed(request) for request in small])
        # On a socket of its own, so that closing it ends the upload.
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
            head = (
                "POST /v1/check HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            )
            connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            while f"haludet_queued_rows {UPLOAD_ROWS}.0" not in client.get("/metrics").text:
                time.sleep(0.1)
            busy = np.array([timed(request) for request in small])
        memory = re.search(
            r"^process_resident_memory_bytes (\S+)", client.get("/metrics").text, re.M
        )
    print(
        f"One row alone: {np.median(idle):.2f} s. Beside {UPLOAD_ROWS:,} rows: "
        f"{np.median(busy):.2f} s, {np.median(busy / idle):.1f}× at the median of {len(small)} and "
        f"{max(busy / idle):.1f}× at worst. Memory: {float(memory[1]) / 1e9:.1f} GB."
    )


if __name__ == "__main__":
    run_sections(delay, redaction, upload)
