"""The quality figures in docs/results.md: python -m benchmarks.quality [SECTION...] [--whole]

Some test files are sampled, so that two cores finish; --whole reads all of each.
"""

import sys
import time

import numpy as np

import haludet
from benchmarks import splits
from benchmarks.common import (
    CAUSAL,
    chosen,
    load,
    mushroom_contexts,
    narrowed,
    print_table,
    row_count,
    run_sections,
    sample,
)
from haludet.evaluation.evaluate import evaluate
from haludet.metrics.intervals import bootstrap, weighted_mean
from haludet.metrics.splits import group_ids
from haludet.probing.features.tokens import fill_cache
from haludet.reading.cache import ReadingCache
from haludet.reading.reader import Reader
from haludet.reading.reading import ReadingParts
from haludet.reports.tables import evaluation_tables
from haludet.training.recipes import RECIPES

PAPER = RECIPES["paper"]


def part(name, rows):
    return load(name) if "--whole" in sys.argv else sample(load(name), rows)


def bundled():
    sets = {
        "judged/triviaqa": lambda: load("judged/triviaqa.test"),
        "facts": lambda: load("facts/*.test"),
        "judged/nq": lambda: part("judged/nq.test", 600),
        "halueval/general": lambda: part("halueval/general.test", 120),
    }
    detector, ranking, rates = haludet.Detector.from_pretrained(), [], []
    keys = [
        "right_called_hallucinated",
        "wrong_called_faithful",
        "wrong_called_hallucinated",
        "right_called_faithful",
        "unsure",
    ]
    for name, rows in sets.items():
        result = evaluate(detector, rows())
        whole, shortcuts = result.answers["all"], result.shortcuts
        ranking.append(
            [
                name,
                result.counts["all"],
                whole["auroc"].text(),
                whole["surface_auroc"].text(),
                shortcuts["within_length"].text(),
            ]
        )
        rates.append([name, *(whole[key].text(digits=0) for key in keys), whole["ece"].text(1, 3)])
        if name == "facts":
            languages = {lang: own for lang, own in result.answers.items() if lang != "all"}
            ranking += [
                [
                    f"{name} {lang}",
                    result.counts[lang],
                    own["auroc"].text(),
                    own["surface_auroc"].text(),
                    "",
                ]
                for lang, own in languages.items()
            ]
            print(
                name,
                "mean of languages:",
                round(100 * np.mean([own["auroc"].value for own in languages.values()]), 1),
            )
    print_table(["Data", "Rows", "AUROC", "Surface baseline", "Within length bins"], ranking)
    print_table(
        [
            "Data",
            "Right → hallucinated",
            "Wrong → faithful",
            "Wrong → hallucinated",
            "Right → faithful",
            "Unsure",
            "ECE",
        ],
        rates,
    )


def spans():
    result = evaluate(haludet.Detector.from_pretrained(), load("mushroom/test/*"))
    for table in evaluation_tables(result)[-2:]:
        print(table.markdown())
    rows = load("judged/triviaqa.test")
    verdicts = haludet.Detector.from_pretrained().judge(rows, cache=ReadingCache())
    painted = np.array([v.verdict == "hallucinated" and bool(v.spans) for v in verdicts])
    labels = np.array([row.label for row in rows])
    shares = bootstrap(
        lambda w: {
            "right": weighted_mean(w, painted, labels == 0),
            "wrong": weighted_mean(w, painted, labels == 1),
        },
        group_ids(rows),
    )
    print(
        "judged/triviaqa answers shown a span as hallucinated:",
        {name: share.text() for name, share in shares.items()},
    )


def spans_with_evidence():
    """Mu-SHROOM, with a search engine's written answer to each question as its context."""
    rows = sample(mushroom_contexts("test"), row_count(10_000))
    result = evaluate(haludet.Detector.from_pretrained(), rows)
    for table in evaluation_tables(result):
        print(table.markdown())


def bfloat16():
    """The headline figures again in bfloat16, and how far a row's batch moves its probability."""
    detector, table = haludet.Detector.from_pretrained(precision="bfloat16"), []
    sets = {
        "grounded": splits.grounded_test(),
        "judged/triviaqa": load("judged/triviaqa.test"),
        "mushroom": load("mushroom/test/*"),
    }
    for name, rows in sets.items():
        result, few = evaluate(detector, rows), sample(rows, 200)
        moves = [
            abs(verdict.probability - detector.check_many([row])[0].probability)
            for row, verdict in zip(few, detector.check_many(few), strict=True)
        ]
        on_spans = name == "mushroom"
        figure = (
            result.spans["all"]["iou"].text(1, 3)
            if on_spans
            else result.answers["all"]["auroc"].text()
        )
        table.append([name, figure, f"{max(moves):.3f}"])
    print_table(["Data", "AUROC or IoU", "Largest move with the batch"], table)


def trained():
    sets = {
        "judged/triviaqa": splits.judged,
        "halueval/qa without knowledge": splits.halueval,
        "The reader's own answers": splits.own,
    }
    for name, split in sets.items():
        training, test = split()
        figures = evaluate(haludet.train(training, CAUSAL), test).answers["all"]
        print(
            f"| {name} | {len(training):,} | {len(test):,} | "
            f"{figures['auroc'].text(digits=2)} | {figures['surface_auroc'].text()} |",
            flush=True,
        )


def paper():
    training, test = splits.halueval()
    reader = Reader(CAUSAL)
    fill_cache(reader, training, ReadingParts(reader.standard_layers), ReadingCache())
    for name, recipe in chosen({"published": PAPER, "narrow": narrowed(PAPER)}).items():
        start = time.process_time()
        detector = haludet.train(training, CAUSAL, recipe)
        minutes = (time.process_time() - start) / 60
        figures = evaluate(detector, test).answers["all"]
        print(
            f"| {name} | {figures['auroc'].text(digits=2)} | "
            f"{figures['surface_auroc'].text()} | {minutes:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    run_sections(bundled, spans, spans_with_evidence, bfloat16, trained, paper)
