"""A detector that needs no model, so that tests of what is done with verdicts know them beforehand.

A sentence is contradicted if it has a number that the evidence lacks, and unsure if it says
"maybe". "surely" has the judge decide it. An answer that is a question claims nothing.
"""

import re

from haludet.detectors.detector import Detector
from haludet.records.verdict import CLAIMS_NOTHING, Claim, Quote, Span, Verdict

POOL = (
    "The pool opens at 6 on weekdays. An adult ticket costs 7 euros. The sauna closes on Mondays."
)
RIGHT, WRONG, DOUBTFUL = "A ticket costs 7 euros.", "A ticket costs 12 euros.", "It is maybe warm."
_SENTENCE = re.compile(r"\S[^.\n]*\.?")
_CHANCES = {"contradicted": 0.9, "unsure": 0.5, "supported": 0.02}
_VERDICTS = {"contradicted": "hallucinated", "unsure": "unsure", "supported": "faithful"}


def _place(found):
    return {"start": found.start(), "end": found.end(), "text": found[0]}


def _claim(record, sentence):
    quotes = [
        Quote(passage=at, source=passage.source, **_place(found))
        for at, passage in enumerate(record.context)
        for found in _SENTENCE.finditer(passage.text)
    ]
    words = set(sentence[0].split())
    quotes.sort(key=lambda quote: -len(words & set(quote.text.split())))
    new = set(re.findall(r"\d+", sentence[0])) - set(re.findall(r"\d+", record.evidence))
    kind = "contradicted" if new else "unsure" if "maybe" in words else "supported"
    return Claim(
        **_place(sentence),
        verdict=kind,
        probability=_CHANCES[kind],
        evidence=quotes[:1],
        tier="judge" if "surely" in words else "default",
    )


def verdict_on(record):
    about = {
        "id": record.id or "",
        "answer": record.answer,
        "lang": record.lang,
        "detector": "rule",
    }
    if record.answer.endswith("?") or not record.answer.strip():
        return Verdict(**about, verdict="unsure", probability=0.0, reason=CLAIMS_NOTHING)
    claims = [_claim(record, sentence) for sentence in _SENTENCE.finditer(record.answer)]
    worst = max(claims, key=lambda claim: claim.probability)
    wrong = worst.verdict == "contradicted"
    number = re.compile(r"\d+").search(record.answer, worst.start)
    return Verdict(
        **about,
        verdict=_VERDICTS[worst.verdict],
        probability=worst.probability,
        reason=f'The evidence contradicts "{number[0]}".' if wrong else None,
        spans=[Span(**_place(number), probability=0.9)] if wrong else [],
        claims=claims if record.context else [],
    )


class ByRule(Detector):
    def __init__(self):
        super().__init__("rule", [], "cpu")

    @staticmethod
    def from_pretrained(*_, **__):
        return ByRule()

    def judge(self, records, *_, **__):
        return list(map(verdict_on, records))
