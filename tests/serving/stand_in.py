"""A detector without a model: a claim is wrong if it has a number that the evidence lacks."""

import re

from haludet.claims.splitting import split_answer
from haludet.detectors.detector import Detector
from haludet.records.verdict import CLAIMS_NOTHING, Claim, Quote, Span, Verdict

POOL = "The pool opens at 6 am on weekdays. An adult ticket costs 7 euros. The sauna is closed."
QUESTION = "When does the pool open, and how much is a ticket?"
RIGHT = "The pool opens at 6 am. A ticket costs 7 euros. The sauna is closed."
WRONG = "The pool opens at 6 am. A ticket costs 4821 euros. The sauna is closed."
REDACTED = "The pool opens at 6 am. […] The sauna is closed."


class NumberChecker:
    def __init__(self):
        self.records, self.read = [], []
        self.on_read = lambda text: None

    def is_wrong(self, text, record):
        return bool(set(re.findall(r"\d+", text)) - set(re.findall(r"\d+", record.evidence)))

    def judge(self, records, all_spans=False, cache=None):
        self.records += records
        return [self._verdict(record, cache) for record in records]

    def _claim(self, sentence, record, cache):
        text, (start, end), passage = sentence.words.text, sentence.span, record.context[0]
        if not (cache and cache.get(text, str)):
            if cache:
                cache.between_batches()
            self.read.append(text)
            self.on_read(text)
            if cache:
                cache.put(text, text)
        wrong = self.is_wrong(text, record)
        return Claim(
            start=start,
            end=end,
            text=record.answer[start:end],
            verdict="contradicted" if wrong else "supported",
            probability=float(wrong),
            evidence=[Quote(passage=0, start=0, end=len(passage.text), **passage.model_dump())],
            suspect=wrong,
        )

    def _verdict(self, record, cache):
        about = {"id": record.id or "", "lang": record.lang, "answer": record.answer}
        sentences = [s for s in split_answer(record) if not s.words.text.endswith(("?", "!"))]
        if not sentences:
            return Verdict(**about, verdict="unsure", probability=0, reason=CLAIMS_NOTHING)
        if not record.context:
            wrong = self.is_wrong(record.answer, record)
            return Verdict(**about, verdict="hallucinated" if wrong else "faithful")
        claims = [self._claim(sentence, record, cache) for sentence in sentences]
        spans = [Span(**c.model_dump(include=set(Span.model_fields))) for c in claims if c.suspect]
        return Verdict(
            **about,
            verdict="hallucinated" if spans else "faithful",
            probability=float(bool(spans)),
            reason=f'Passage 1 contradicts "{spans[0].text}".' if spans else None,
            spans=spans,
            claims=claims,
        )


class StandIn(Detector):
    def __init__(self):
        self.checker = NumberChecker()
        super().__init__("numbers", [self.checker], "cpu")

    def warm_up(self):
        pass
