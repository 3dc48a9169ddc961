"""The rows that the bundled verifiers learn from and are calibrated on, all from training files."""

import zlib
from collections.abc import Callable
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

from benchmarks.common import by_sentence, load, mushroom_contexts, sample
from benchmarks.mixture import (
    bangla_statements,
    from_source,
    halueval_matched,
    judged_with_gold,
    written_cases,
)
from benchmarks.written import scenario_rows
from haludet.data.minimal_pairs import minimal_pairs
from haludet.detectors.languages import with_language
from haludet.metrics.splits import question_key

UNSEEN_DOMAIN = "scitldr"
"""The SummEdits domain that is left out, so that adapting to a new domain can be measured."""
EDITED_WEIGHT = 0.7
GROUNDED = ("ar", "de", "es", "hi", "zh", "ru", "tr", "vi", "th", "fr", "am", "ja", "pt", "cross")


class Source(NamedTuple):
    rows: Callable
    weight: float = 1.0
    """Of each of its lessons. Noisy labels count for less, and scarce real errors for more."""
    development: float = 0.0
    """The share of its questions or documents that is not learned from."""
    calibrating: Callable = list
    """From its development rows to those that set thresholds."""
    pairs: int = 0
    """How many minimal pairs to ask for, from its training rows."""


def _evidence(name):
    return partial(load, f"evidence/{name}.train")


def _scenarios(english):
    return list(chain(*(rows for rows in scenario_rows() if (rows[0].lang == "en") == english)))


def _one_twin_each(rows):
    """A scenario has eight wrong twins or so, and one is enough to set thresholds by."""
    twins = sorted((row for row in rows if row.label), key=lambda row: zlib.crc32(row.id.encode()))
    return [row for row in rows if not row.label] + list({r.group: r for r in twins}.values())


def _few_of_each_document(rows):
    """SummEdits has dozens of near copies of one summary, which would set the thresholds alone."""
    alike = {}
    for row in rows:
        alike.setdefault((row.group, row.label), []).append(row)
    return [row for own in alike.values() for row in own[:6]]


def _of_rare_languages():
    """Their development scenarios are too few to validate them, but their sentences are not."""
    return [row for row in _scenarios(english=False) if row.lang in ("nl", "sv", "uk")]


def _only_for_calibration():
    rows = chain(*scenario_rows("scenarios/calibration"))
    return [row.model_copy(update={"group": f"calibration-{row.group}"}) for row in rows]


def _distinct_sentences(rows):
    return list({row.answer: row for row in by_sentence(rows)}.values())


def _short_replies(english):
    cases = written_cases("paraphrases") + written_cases("contradictions")
    return [row for row in cases if (row.lang == "en") == english]


def _summedits():
    return [r for r in load("evidence/summedits.train") if r.extra["subset"] != UNSEEN_DOMAIN]


def _grounded():
    """XQuAD's languages hold the same questions, so each gives a different stretch of them."""
    rows = []
    for number, lang in enumerate(GROUNDED):
        own = load(f"grounded/{lang}.train")
        start = 140 * number % max(len(own) - 560, 1) // 2 * 2
        rows += own[start : start + 560]
    return rows


def _some(rows):
    return partial(sample, rows=rows)


ENGLISH = {
    "scenarios": Source(partial(_scenarios, english=True), 1, 0.2, _one_twin_each, pairs=1400),
    "ragtruth-qa": Source(_evidence("ragtruth-qa"), 1, 0.15, pairs=1800),
    "ragtruth-summary": Source(_evidence("ragtruth-summary"), 2, 0.25, pairs=1200),
    "ragtruth-data": Source(_evidence("ragtruth-data"), 2, 0.25, pairs=1200),
    "summedits": Source(_summedits, 1, 0.12, _few_of_each_document),
    "structured": Source(_evidence("structured"), 0.5, 0.08, _some(60), pairs=700),
    "mtrag": Source(_evidence("mtrag"), 1, 0.4),
    "bump": Source(_evidence("more/bump"), pairs=500),
    "diasumfact": Source(_evidence("more/diasumfact"), 0.7),
    "factcg": Source(_evidence("more/factcg"), 0.7),
    "factcheck": Source(_evidence("more/factcheck"), 0.5),
    "wice": Source(_evidence("more/wice"), 0.5),
    "grounded": Source(partial(load, "grounded/en.train"), 1, 0.2),
    "short-replies": Source(partial(_short_replies, english=True), 1, 0.25),
    "judged-gold": Source(judged_with_gold, 1, 0.2),
    "halueval": Source(halueval_matched, 0.7, 0.15),
}
OTHER_LANGUAGES = {
    "scenarios": Source(partial(_scenarios, english=False), 1.5, 0.2, _one_twin_each, pairs=1000),
    "short-replies": Source(partial(_short_replies, english=False), 1, 0.3),
    "grounded": Source(_grounded, 1, 0.2),
    "mfava-gold": Source(_evidence("mfava-gold"), 0.7, 0.12, by_sentence, pairs=400),
    "mfava-silver": Source(_evidence("mfava-silver"), 0.7, 0.25, by_sentence, pairs=600),
    "scenario-sentences": Source(_of_rare_languages, 1, 0.2, _distinct_sentences),
    "more-sentences": Source(_only_for_calibration, 1, 1, _distinct_sentences),
    "facts": Source(bangla_statements, 1, 0.5),
    "mushroom": Source(partial(mushroom_contexts, "val"), 1.5),
}


class Part(NamedTuple):
    source: str
    english: bool = True
    edited: bool = False
    """The minimal pairs made from the source, and not its own rows."""

    @property
    def origin(self):
        return (ENGLISH if self.english else OTHER_LANGUAGES)[self.source]


def _other(source):
    return Part(source, english=False)


LESSONS = {
    "english": {
        Part("scenarios"): 7400,
        Part("ragtruth-qa"): 3800,
        Part("ragtruth-data"): 1800,
        Part("ragtruth-data", edited=True): 700,
        Part("ragtruth-summary"): 1000,
        Part("ragtruth-summary", edited=True): 500,
        Part("summedits"): 1100,
        Part("bump"): 500,
        Part("diasumfact"): 250,
        Part("factcg"): 250,
        Part("mtrag"): 200,
        Part("grounded"): 500,
        Part("short-replies"): 450,
        Part("structured", edited=True): 200,
        Part("judged-gold"): 250,
        Part("halueval"): 100,
    },
    "english-large": {
        Part("scenarios"): 1150,
        Part("ragtruth-qa"): 400,
        Part("ragtruth-data"): 300,
        Part("ragtruth-summary"): 150,
        Part("summedits"): 150,
        Part("grounded"): 80,
        Part("short-replies"): 70,
    },
    "english screen": {
        Part("scenarios"): 8000,
        Part("ragtruth-qa"): 5000,
        Part("ragtruth-data"): 1800,
        Part("ragtruth-data", edited=True): 700,
        Part("ragtruth-summary"): 1300,
        Part("ragtruth-summary", edited=True): 600,
        Part("summedits"): 700,
        Part("bump"): 500,
        Part("grounded"): 500,
        Part("short-replies"): 450,
        Part("judged-gold"): 250,
        Part("mtrag"): 200,
    },
    "multilingual": {
        _other("scenarios"): 3000,
        _other("grounded"): 1500,
        _other("mfava-silver"): 900,
        _other("short-replies"): 150,
        _other("mushroom"): 500,
        Part("ragtruth-qa"): 400,
        Part("scenarios"): 600,
    },
}
"""How many claims each verifier draws: one core takes one to two hours over each.

The sources above hold several times as many, for a build with more time.
"""
CALIBRATING = {
    "english": {
        **{Part(name): 1000 for name in ("short-replies", "grounded", "judged-gold", "halueval")},
        Part("summedits"): 36,
        Part("scenarios"): 300,
        Part("ragtruth-data"): 1000,
        Part("structured"): 1000,
        Part("ragtruth-summary"): 1000,
        Part("ragtruth-qa"): 170,
    },
    "english-large": {
        **{Part(name): 40 for name in ("short-replies", "grounded", "summedits")},
        Part("scenarios"): 64,
        Part("ragtruth-qa"): 30,
    },
    "multilingual": {
        **{_other(name): 1000 for name in ("short-replies", "facts", "scenarios")},
        _other("grounded"): 44,
        _other("scenario-sentences"): 40,
        _other("more-sentences"): 40,
        _other("mfava-silver"): 36,
        **{Part(name): 40 for name in ("scenarios", "grounded", "short-replies")},
    },
}
"""The most development rows of each language that set thresholds."""
SEARCHING = {
    "english": {
        Part("scenarios"): 100,
        Part("ragtruth-qa"): 60,
        Part("grounded"): 50,
        Part("short-replies"): 50,
    },
    "multilingual": {_other("scenarios"): 4, _other("grounded"): 6, _other("short-replies"): 4},
}
"""The same, for rows that are checked against a folder."""


def _is_development(row, share):
    key = row.group or question_key(row) or row.evidence
    return zlib.crc32(key.encode()) % 1000 < 1000 * share


@cache
def _split(source):
    rows = [with_language(row) for row in source.rows() if row.context and row.answer.strip()]
    held_out = [_is_development(row, source.development) for row in rows]
    return [[r for r, own in zip(rows, held_out, strict=True) if own == part] for part in (0, 1)]


def training_rows(part):
    """With the weight of their lessons."""
    rows = _split(part.origin)[0]
    if not part.edited:
        return from_source(part.source, rows), part.origin.weight
    # A written twin has the same right sentences as its scenario.
    editable = [r for r in rows if r.label == 0 or (r.spans and part.source != "scenarios")]
    editable = sample(editable, part.origin.pairs // 2)
    pairs = minimal_pairs(editable, round(part.origin.pairs / len(editable))).records
    return from_source("scripted-twins", pairs), EDITED_WEIGHT


def _development(counts):
    found = []
    for part, count in counts.items():
        rows = part.origin.calibrating(_split(part.origin)[1])
        for lang in sorted({row.lang or "" for row in rows}):
            own = sample([row for row in rows if (row.lang or "") == lang], count)
            found += from_source(part.source, own)
    return found


def development_rows(name):
    return _development(CALIBRATING[name])


def rows_to_search_for(name):
    """Those rows, and all the rows whose passages make the folder."""
    counts = SEARCHING[name]
    return _development(counts), [row for part in counts for row in part.origin.rows()]
