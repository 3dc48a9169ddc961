"""The tables of docs/comparison.md: python -m benchmarks.tables [SECTION...] [SET...]

Run benchmarks.paper_fits first, with the work folder as its FOLDER. lm-polygraph runs from its own
environment: set POLYGRAPH_PYTHON to that environment's python.
"""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import CAUSAL, ENCODER, load, print_table, sample, work_folder
from benchmarks.splits import LANGUAGE_SETS, SETS
from haludet.baselines import registry
from haludet.baselines.bench import Bench
from haludet.evaluation.compare import Result, compare, labels_of, rank
from haludet.evaluation.languages import language_matrices
from haludet.generation.prompts import answer_request
from haludet.metrics.classification import weighted_auroc
from haludet.metrics.intervals import bootstrap
from haludet.metrics.splits import group_ids
from haludet.reading.priming import suits_priming
from haludet.reading.reader import Reader
from haludet.reading.settings import ReaderSpec
from haludet.reports.tables import language_tables

COSTLY = ["p-true", "eubhd", "unigram", "nli", "inside"]
CHEAP = [name for name in registry.STANDARD if name not in [*COSTLY, "paper"]]
SAMPLED_ROWS = {"halueval": 60, "pairs": 60, "judged": 80, "own": 80}


def paper_scores():
    path = work_folder() / "paper-scores.jsonl"
    lines = map(json.loads, path.open() if path.exists() else ())
    return {(name, method, language): np.array(scores) for name, method, language, scores in lines}


def causal_bench(training):
    passages = [
        r.answer for r in load("judged/nq.train") if not r.label and 50 < len(r.answer) < 110
    ][:900:6]
    return Bench(
        Reader(ReaderSpec(model=CAUSAL, primed=suits_priming(training))), passages=passages
    )


def run(bench, names, training, test):
    return compare(
        bench, {name: registry.find_method(name) for name in names}, training, test
    ).methods


def cell(results, name):
    return (
        results[name].figures["auroc"].text() if name in results and results[name].figures else "–"
    )


def sampled(name, test):
    """The pairs are made from the first own answers, so the two sets share their samples."""
    return sample(test, SAMPLED_ROWS[name]) if name == "judged" else test[: SAMPLED_ROWS[name]]


def polygraph(rows):
    if "POLYGRAPH_PYTHON" not in os.environ:
        return {}
    given = json.dumps([CAUSAL, [[answer_request(row).plain, row.answer] for row in rows]])
    script = Path(__file__).with_name("peer_polygraph.py")
    scores = json.loads(
        subprocess.check_output([os.environ["POLYGRAPH_PYTHON"], script], input=given, text=True)
    )
    return {f"lm-polygraph {name}": Result(np.array(own), 1) for name, own in scores.items()}


def methods():
    whole, parts, paper = {}, {}, paper_scores()
    for name in [name for name in sys.argv if name in SETS] or SETS:
        training, test = SETS[name]()
        bench = causal_bench(training)
        whole[name] = run(bench, CHEAP, training, test)
        if (name, "paper", "") in paper:
            whole[name]["paper"] = Result(paper[name, "paper", ""], 1)
        best = rank(whole[name], test)
        print(
            name,
            len(training),
            len(test),
            "best:",
            best,
            {m: r.figures["difference"].text() for m, r in whole[name].items() if r.figures},
            flush=True,
        )
        if name in SAMPLED_ROWS:
            few = sampled(name, test)
            positions = [test.index(record) for record in few]
            parts[name] = {
                m: Result(r.scores[positions], r.passes, r.seconds)
                for m, r in whole[name].items()
                if r.figures
            }
            parts[name] |= run(bench, COSTLY, training, few) | (
                polygraph(few) if name == "own" else {}
            )
            print(name, len(few), "sampled; best:", rank(parts[name], few), flush=True)
    print_table(
        ["Method", *whole],
        [
            [m, *(cell(own, m) for own in whole.values())]
            for m in registry.STANDARD
            if m not in COSTLY
        ],
    )
    costs = {m: f"{r.passes:g}" for m, r in parts.get("own", {}).items()}
    print_table(
        ["Method", *parts, "Passes"],
        [
            [m, *(cell(own, m) for own in parts.values()), costs.get(m, "–")]
            for m in dict.fromkeys([*registry.STANDARD, *parts.get("own", ())])
        ],
    )


def paired(labels, without, full, weights):
    own, whole = (weighted_auroc(weights, labels, scores) for scores in (without, full))
    return {"auroc": own, "change": own - whole}


def ablations():
    rows = []
    fitted = {key[:2]: scores for key, scores in paper_scores().items()}
    for name in ("halueval", "own"):
        training, test = SETS[name]()
        if name == "own":
            ours = [
                "default",
                *(method for method in registry.ABLATIONS if method.startswith("default")),
            ]
            fitted |= {
                (name, method): result.scores
                for method, result in run(causal_bench(training), ours, training, test).items()
            }
        for method in registry.ABLATIONS:
            if (name, method) in fitted:
                without, full = fitted[name, method], fitted[name, method.partition("-")[0]]
                figures = bootstrap(
                    partial(paired, labels_of(test), without, full), group_ids(test)
                )
                rows.append([name, method, figures["auroc"].text(), figures["change"].text()])
    print_table(["Data", "Ablation", "AUROC", "Change from the whole recipe"], rows)


def languages():
    bench = Bench(Reader(ENCODER))
    factories = {
        name: registry.find_method(name)
        for name in ("surface", "saplma", "probe-exact", "neural-ode", "default")
    }
    for name, split in LANGUAGE_SETS.items():
        training, test = split()
        matrices = language_matrices(bench, factories, training, test)
        for (own, _, source), scores in paper_scores().items():
            for lang in {record.lang for record in test} if own == name else ():
                chosen = [at for at, record in enumerate(test) if record.lang == lang]
                result = {"paper": Result(scores[chosen])}
                rank(result, [test[at] for at in chosen])
                matrices.setdefault("paper", {}).setdefault(source, {})[lang] = result[
                    "paper"
                ].figures["auroc"]
        print(
            name, *(table.markdown() for table in language_tables(matrices)), sep="\n", flush=True
        )


if __name__ == "__main__":
    sections = {"methods": methods, "ablations": ablations, "languages": languages}
    for section in [name for name in sys.argv if name in sections] or sections:
        sections[section]()
