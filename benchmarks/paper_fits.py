"""The `paper` recipe's heads for the method tables, at their published size.

They take hours on two cores and need only each row's 414 values, so they are fitted apart:
    python -m benchmarks.paper_fits export FOLDER [SET...]   # where the readings are
    python -m benchmarks.paper_fits fit FOLDER [RESULTS]     # best on a GPU
"""

import json
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch

from haludet.answers.head import fit_answer_head
from haludet.baselines.registry import ABLATIONS
from haludet.features.tokens import Example, read_examples
from haludet.metrics.classification import auroc
from haludet.metrics.splits import group_ids
from haludet.reading.cache import ReadingCache
from haludet.reading.hardware import choose_device
from haludet.reading.reader import Reader
from haludet.reading.reading import Reading
from haludet.records.record import Record
from haludet.training.recipes import RECIPES

ABLATED_SETS = ("halueval", "own")


def export(folder, names):
    from benchmarks.splits import LANGUAGE_SETS, READERS, SETS

    for name in names or READERS:
        training, test = (SETS | LANGUAGE_SETS)[name]()
        rows = [*training, *test]
        examples = read_examples(Reader(READERS[name]), rows, None, ReadingCache())
        trajectory, overall = zip(
            *((e.reading.trajectory.copy(), e.reading.overall.copy()) for e in examples),
            strict=True,
        )
        languages = [row.lang if name in LANGUAGE_SETS else "" for row in rows]
        np.savez_compressed(
            folder / f"{name}.npz",
            trajectory=trajectory,
            overall=overall,
            labels=[row.label for row in rows],
            groups=group_ids(rows),
            languages=languages,
            training=len(training),
        )


def fit_one(path, method, language, results):
    torch.set_num_threads(min(2, torch.get_num_threads()))
    data, start = dict(np.load(path)), time.perf_counter()
    blank = dict.fromkeys(Reading.__dataclass_fields__, np.zeros(0))
    examples = [
        Example(
            Record(answer=""), Reading(**blank | {"trajectory": trajectory, "overall": overall})
        )
        for trajectory, overall in zip(data["trajectory"], data["overall"], strict=True)
    ]
    count, labels = int(data["training"]), data["labels"]
    rows = np.flatnonzero(data["languages"][:count] == language)
    settings = (ABLATIONS | RECIPES)[method].answers
    head, _ = fit_answer_head(
        settings,
        lambda: [examples[at] for at in rows],
        labels[rows],
        data["groups"][rows],
        choose_device(),
        0,
    )
    scores = head(examples[count:])
    print(
        path.stem,
        method,
        language,
        f"{100 * auroc(labels[count:], scores):.2f}",
        f"{time.perf_counter() - start:.0f} s",
        head.stack.held_out_auroc,
        flush=True,
    )
    with results.open("a") as file:
        file.write(json.dumps([path.stem, method, language, scores.round(5).tolist()]) + "\n")


def fit(folder, results):
    jobs = []
    for path in sorted(folder.glob("*.npz"), key=lambda path: -path.stat().st_size):
        ablations = [
            name for name in ABLATIONS if name.startswith("paper") and path.stem in ABLATED_SETS
        ]
        languages = np.unique(np.load(path)["languages"]).tolist()
        jobs += [
            (path, method, language, results)
            for method in ["paper", *ablations]
            for language in languages
        ]
    with ProcessPoolExecutor(7 if torch.cuda.is_available() else 1, get_context("spawn")) as pool:
        list(pool.map(fit_one, *zip(*jobs, strict=True)))


if __name__ == "__main__":
    step, folder, *rest = sys.argv[1:]
    Path(folder).mkdir(exist_ok=True, parents=True)
    if step == "export":
        export(Path(folder), rest)
    else:
        fit(Path(folder), Path(rest[0]) if rest else Path(folder, "paper-scores.jsonl"))
