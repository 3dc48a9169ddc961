"""The rows that the bundled detectors' claim checkers learn from, all from training files."""

import random
import zlib
from itertools import chain

from benchmarks.common import load, sample
from benchmarks.mixture import (
    bangla_statements,
    from_source,
    halueval_matched,
    judged_with_gold,
    written_cases,
)
from benchmarks.written import scenario_rows


def scenarios(english):
    return [rows for rows in scenario_rows() if (rows[0].lang == "en") == english]


def ragtruth(task, rows):
    found = load(f"evidence/ragtruth-{task}.train")
    if task == "qa":
        # One answer to each question, for variety, and more of the rare contradictions.
        rng = random.Random(0)
        found = list({row.group: row for row in rng.sample(found, len(found))}.values())
        found.sort(key=lambda row: rng.random() - 0.3 * ("contradicted" in str(row.extra)))
        return from_source("ragtruth-qa", found[:rows])
    return from_source(f"ragtruth-{task}", sample(found, rows))


def grounded(counts):
    """XQuAD's languages hold the same questions, so each gives a different stretch of them."""
    rows = []
    for number, (lang, count) in enumerate(counts.items()):
        own = load(f"grounded/{lang}.train")
        start = 140 * number % (len(own) - count) // 2 * 2
        rows += own[start : start + count]
    return from_source("grounded", rows)


def short_replies(english):
    cases = written_cases("paraphrases") + written_cases("contradictions")
    return from_source("short-replies", [row for row in cases if (row.lang == "en") == english])


def english():
    return [
        *from_source("scenarios", chain(*scenarios(english=True))),
        *ragtruth("data", 252),
        *ragtruth("summary", 270),
        *ragtruth("qa", 230),
        *grounded({"en": 360}),
        *short_replies(english=True),
        *from_source("judged-gold", judged_with_gold()[::4]),
        *from_source("halueval", halueval_matched()[:100]),
    ]


def multilingual():
    counts = dict.fromkeys(["ar", "de", "es", "hi", "zh", "am"], 110) | {"fr": 260, "cross": 80}
    counts |= dict.fromkeys(["ru", "tr", "vi", "th", "ja", "pt"], 30) | {"en": 40}
    return [
        *from_source("scenarios", chain(*(rows[:4] for rows in scenarios(english=False)))),
        *grounded(counts),
        *short_replies(english=False),
        *sample(short_replies(english=True), 200),
        *from_source("facts", bangla_statements()),
        *from_source("scenarios", chain(*(rows[:4] for rows in scenarios(english=True)[::7]))),
        *ragtruth("qa", 24),
    ]


def calibrates(row):
    """A scenario has five wrong twins or so, and one is enough to set thresholds by."""
    if row.extra["source"] != "scenarios" or not row.label:
        return True
    twins = 5 if row.lang == "en" else 3
    return row.id == f"{row.group}-{zlib.crc32(row.group.encode()) % twins}"


def is_exact(row):
    return not row.extra["source"].startswith("ragtruth")
