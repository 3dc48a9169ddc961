"""How time and memory grow: python -m benchmarks.growth [SECTION...]

The reader is tiny and random, so that the costs are haludet's own.
"""

import json
import os
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import httpx
import numpy as np
import torch

import haludet
from benchmarks.common import print_table, run_sections
from benchmarks.serving import served
from benchmarks.timing import measured, seconds
from haludet.probing.answers.head import fit_answer_head
from haludet.probing.answers.settings import AnswerSettings
from haludet.probing.features.tokens import Example
from haludet.reading.reading import Reading
from haludet.records.record import Record
from tests import tiny

PROSE = "The ferry leaves the north pier at 7, and it calls at two islands. "


def prose(characters):
    return (PROSE * (characters // len(PROSE) + 1))[:characters]


def command(name, rows, *options):
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    taken, peak = measured("-m", "haludet", name, "rows.jsonl", *options, "--overwrite")
    return f"{taken:.1f} s, {peak:.0f} MB"


def check(rows):
    return command("check", rows, "--detector", "toy", "--out", "out.csv")


def interfaces():
    detector = haludet.Detector.from_pretrained("toy")
    detector.warm_up()
    files = {f"{count:,} short": tiny.toy_rows(count, seed=1) for count in (1, 1_000, 10_000)}
    for count in (1, 100, 1_000):
        rows = tiny.toy_rows(count, seed=2)
        files[f"{count:,} with 2,000 characters of context"] = [
            row | {"context": row["id"] + prose(2_000)} for row in rows
        ]
    with served("toy") as url, httpx.Client(base_url=url, timeout=600) as client:

        def post(rows):
            for at in range(0, len(rows), 1_000):
                client.post("/v1/check", json={"records": rows[at : at + 1_000]}).raise_for_status()

        def timed(rows):
            calls = (seconds(lambda: detector.check_many(rows)), seconds(lambda: post(rows)))
            return [*(f"{taken:.3g} s" for taken in calls), check(rows)]

        table = ([title, *timed(rows)] for title, rows in files.items())
        print_table(["Rows", "Library", "HTTP", "Command, from cold"], table)


def sizes():
    def row(**fields):
        return [{"question": "When does it leave?", "answer": "It leaves at 9."} | fields]

    def train(count):
        return command("train", tiny.toy_rows(count, count), "--reader", "reader", "--out", "new")

    def evaluate(count):
        return command("evaluate", tiny.toy_rows(count, count + 1), "--detector", "toy")

    cases = {
        "`check`, characters of answer": (10_000, lambda size: check(row(answer=prose(size)))),
        "`check`, characters of context": (50_000, lambda size: check(row(context=prose(size)))),
        "`check`, passages": (200, lambda count: check(row(context=[prose(200)] * count))),
        "`train`, rows": (200, train),
        "`evaluate`, rows": (200, evaluate),
    }
    table = (
        [title, f"{size:,}", run(size), run(10 * size)] for title, (size, run) in cases.items()
    )
    print_table(["What grows", "Size", "At that size", "At ten times that"], table)


def streaming():
    for count in (1_000, 100_000):
        print(f"`check` on {count:,} rows: {check(tiny.toy_rows(count))}", flush=True)


def _fit_wide(rows=100_000, layers=6, tokens=2, width=4_096):
    rng = np.random.default_rng(0)
    noise = rng.standard_normal(2**24, dtype=np.float32)
    shapes = {
        "states": (tokens, layers, width),
        "anchors": (3, layers, width),
        "alignment": (tokens, layers, 5),
        "predictions": (tokens, 5),
        "trajectory": (32, 12),
        "global_values": (30,),
        "summary": (2, width),
    }
    offsets = np.column_stack([np.arange(tokens), np.arange(tokens) + 1]) * 5
    records = [Record(answer="word " * tokens, label=number % 2) for number in range(rows)]

    def examples():
        for record in records:
            starts = rng.integers(2**23, size=len(shapes))
            values = {
                name: noise[start : start + np.prod(shape)].reshape(shape).copy()
                for start, (name, shape) in zip(starts, shapes.items(), strict=True)
            }
            fixed = np.arange(layers), offsets, np.arange(tokens)
            yield Example(record, Reading(*fixed, windows=np.ones(1), **values))

    groups = np.arange(rows)
    fit_answer_head(AnswerSettings(), examples, groups % 2, groups // 2, torch.device("cpu"), 0)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def wide():
    """Training on random readings of a 7B model's width, which stream in as from the cache."""
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        print(f"Training on 100,000 rows: {fresh.submit(_fit_wide).result():.1f} GB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HALUDET_CACHE"] = folder
        os.chdir(folder)
        haludet.train(tiny.toy_rows(120), tiny.build("llama", "reader")).save_pretrained("toy")
        run_sections(interfaces, sizes, streaming, wide)
