"""The sentences that teach the bundled detectors what claims nothing."""

import random
import re

from benchmarks.common import load, sample
from benchmarks.written import labelled_sentences, scenario_rows
from haludet.claims.splitting import split_answer

# Real sentences have no such labels, so only the clear cases are taken, by their wording.
_ABOUT_THE_TASK = re.compile(
    r"passage|unable|cannot|can't|\bI\b|\bme\b|here('s| is| are)|hope|sure|please|consult|question"
    r"|answer|information|provided|mention|specif|summary|overview|\bdata\b|note|[?:]\W*$",
    re.I,
)
_CLEARLY_NOTHING = re.compile(
    r"^\W*(?:(?:however|therefore|unfortunately|(?:please )?note that),? )?(?:"
    r"(?:the (?:given |provided )?passages?(?: \d)?|passage \d) (?:do|does) not "
    r"(?:provide|mention|contain|specify)"
    r"|none of the passages|(?:I am |I'm )?unable to answer|here(?:'s| is| are) .*:$"
    r"|(?:un)?(?:clear|implied) (?:from|in) passages?)(?!.*(?:\bbut\b|, and ))",
    re.I,
)


def _real():
    rng, claims, nothing = random.Random(0), {}, {}
    for task, count in (("qa", 1500), ("summary", 350), ("data", 350)):
        rows = sample(load(f"evidence/ragtruth-{task}.train"), 1500)
        texts = sorted({s.words.text for row in rows for s in split_answer(row) if not s.is_cell})
        plain = [text for text in texts if not _ABOUT_THE_TASK.search(text)]
        # Short sentences look most like courtesies, and are the cheapest to learn from.
        plain = sorted(rng.sample(plain, min(len(plain), 2 * count)), key=len)
        claims |= dict.fromkeys(plain[: 3 * count // 4] + rng.sample(plain, count // 4), False)
        empty = [text for text in texts if _CLEARLY_NOTHING.match(text)]
        nothing |= dict.fromkeys(rng.sample(empty, min(len(empty), count // 6)), True)
    return claims | nothing


def _with_twins():
    """The scenarios' sentences that have a wrong twin, in their right form."""
    found = []
    for right, *twins in scenario_rows():
        starts = [twin.spans[0].start for twin in twins]
        found += [
            sentence.words.text
            for sentence in split_answer(right)
            if any(sentence.span[0] <= start < sentence.span[1] for start in starts)
        ]
    return dict.fromkeys(sorted(found, key=lambda text: len(text.encode()))[:1100], False)


def _short_answers():
    rows = load("grounded/*.train")
    return dict.fromkeys((row.answer for row in random.Random(0).sample(rows, 900)), False)


def filter_sentences():
    """For each sentence, whether it claims nothing."""
    written = {sentence: nothing for _, sentence, nothing in labelled_sentences()}
    return _real() | _with_twins() | _short_answers() | written
