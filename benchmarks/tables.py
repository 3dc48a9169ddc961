"""The tables of docs/methods.md: python -m benchmarks.tables [SECTION...] [SET...] [--narrow]

The paper's network has its published size, which wants a GPU; --narrow lets two cores finish.
lm-polygraph runs from its own environment: set POLYGRAPH_PYTHON to that environment's python.
"""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import (
    CAUSAL,
    XLM_R,
    chosen,
    load,
    narrowed,
    print_table,
    run_sections,
    sample,
)
from benchmarks.splits import LANGUAGE_SETS, SETS
from haludet.baselines import registry
from haludet.baselines.bench import Workbench
from haludet.evaluation.compare import Result, compare, labels_of, rank
from haludet.evaluation.languages import language_matrices
from haludet.generation.prompts import answer_request
from haludet.metrics.classification import weighted_auroc
from haludet.metrics.intervals import bootstrap
from haludet.metrics.splits import group_ids
from haludet.reading.reader import Reader
from haludet.reports.tables import language_tables
from haludet.training.recipes import RECIPES

COSTLY = ["p-true", "eubhd", "unigram", "nli", "inside"]
CHEAP = [name for name in registry.STANDARD if name not in COSTLY]
FOR_ENCODERS = [name for name in CHEAP if name not in ("avg-prob", "avg-ent", "mind")]
SAMPLED_ROWS = {"halueval": 60, "pairs": 60, "judged": 80, "own": 80}


def factories(names):
    found = {name: registry.find_method(name) for name in names}
    for name in found:
        if name.startswith("paper") and "--narrow" in sys.argv:
            recipe = narrowed((registry.ABLATIONS | RECIPES)[name])
            found[name] = partial(registry.RecipeHead, recipe)
    return found


def run(names, training, test, recipe="default", model=CAUSAL):
    passages = [
        r.answer for r in load("judged/nq.train") if not r.label and 50 < len(r.answer) < 110
    ]
    reader = Reader(RECIPES[recipe].reader_spec(training, model=model))
    return compare(Workbench(reader, passages=passages), factories(names), training, test).methods


def paired(test, scores, reference):
    """The AUROC of `scores`, and how far above that of `reference` it is."""

    def figures(weights):
        own, other = (weighted_auroc(weights, labels_of(test), s) for s in (scores, reference))
        return {"auroc": own, "change": own - other}

    return [figure.text() for figure in bootstrap(figures, group_ids(test)).values()]


def polygraph(rows):
    if "POLYGRAPH_PYTHON" not in os.environ:
        return {}
    given = json.dumps([CAUSAL, [[answer_request(row).plain, row.answer] for row in rows]])
    command = [os.environ["POLYGRAPH_PYTHON"], Path(__file__).with_name("peer_polygraph.py")]
    scores = json.loads(subprocess.check_output(command, input=given, text=True))
    return {f"lm-polygraph {name}": Result(np.array(own), 1) for name, own in scores.items()}


def print_methods(results):
    rows = {}
    for column, own in enumerate(results.values(), start=1):
        for method, result in own.items():
            row = rows.setdefault(method, [method, *"–" * len(results), f"{result.passes:g}"])
            row[column] = result.figures["auroc"].text() if result.figures else "failed"
    print_table(["Method", *results, "Passes"], rows.values())


def methods():
    results = {}
    for name, split in chosen(SETS).items():
        training, test = split()
        results[name] = own = run(CHEAP, training, test)
        rival = max(own.keys() - {"default"}, key=lambda m: own[m].figures["auroc"].value)
        _, lead = paired(test, own["default"].scores, own[rival].scores)
        print(f"{name}: {len(training):,} and {len(test):,} rows; default over {rival}: {lead}")
    print_methods(results)


def costly():
    """Methods that need passes of their own, on a sample of the test rows, beside `default`."""
    results = {}
    for name, rows in chosen(SAMPLED_ROWS).items():
        training, test = SETS[name]()
        # The pairs are made from the first own answers, so the two sets share their samples.
        few = sample(test, rows) if name == "judged" else test[:rows]
        results[name] = run(["surface", *COSTLY, "default"], training, few)
        results[name] |= polygraph(few) if name == "own" else {}
        rank(results[name], few)
    print_methods(results)


def ablations():
    training, test = SETS["own"]()
    results = run(["paper", "default", *registry.ABLATIONS], training, test)
    rows = [
        [name, *paired(test, result.scores, results[name.partition("-")[0]].scores)]
        for name, result in sorted(results.items())
    ]
    print_table(["Recipe", "AUROC", "Change from the whole recipe"], rows)


def prompts():
    """`default` as it reads, against the same heads on the paper's bare prompt."""
    rows = []
    for name in ("own", "judged"):
        training, test = SETS[name]()
        bare, ours = (run(["default"], training, test, r)["default"] for r in ("paper", "default"))
        rows.append([name, *paired(test, bare.scores, ours.scores)])
    print_table(["Data", "With the bare prompt", "Change from the whole recipe"], rows)


def languages():
    bench = Workbench(Reader(XLM_R))
    for name, split in chosen(LANGUAGE_SETS).items():
        matrices = language_matrices(bench, factories(FOR_ENCODERS), *split())
        print(name, *(table.markdown() for table in language_tables(matrices)), sep="\n")


if __name__ == "__main__":
    run_sections(methods, costly, ablations, prompts, languages)
