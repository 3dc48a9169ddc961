"""The checker for rows with evidence: claim by claim."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np

from haludet.claims.checking import Reviewer, check_claims
from haludet.claims.combining import Combiner
from haludet.claims.filtering import ClaimFilter
from haludet.claims.findings import Finding
from haludet.claims.preparing import Preparer
from haludet.claims.splitting import split_answer
from haludet.claims.verifier import Verifier, VerifierState
from haludet.detectors.checker import Checker, Scored, State
from haludet.detectors.claim_verdicts import verdict_fields
from haludet.detectors.conditions import Condition
from haludet.detectors.languages import evidence_language
from haludet.reading.cache import ReadingCache
from haludet.reading.embedder import shared_embedder
from haludet.reading.settings import ReaderSpec, Runtime
from haludet.records.record import Record
from haludet.records.verdict import CLAIMS_NOTHING, Verdict

MAX_CLAIMS = 3_000


class ClaimModels(NamedTuple):
    preparer: Preparer
    verifier: Verifier


class ClaimsState(State):
    kind: Literal["claims"] = "claims"
    embedder: ReaderSpec
    claim_filter: ClaimFilter
    verifier: VerifierState
    combiner: Combiner

    @property
    def readers(self) -> list[ReaderSpec]:
        screen = self.verifier.screen
        return [self.reader, self.embedder, *([screen.reader] if screen else [])]

    def preparer(self, runtime: Runtime) -> Preparer:
        return Preparer(self.claim_filter, shared_embedder(self.embedder, runtime.device))

    def open_models(self, runtime: Runtime) -> ClaimModels:
        return ClaimModels(
            self.preparer(runtime), Verifier.open(self.verifier, self.reader, runtime)
        )


def _obstacle(record: Record) -> str | None:
    if not record.answer.strip():
        return "The answer is empty."
    if not record.context:
        return "This detector needs evidence: add it as context."
    if len(record.answer) > 2 * MAX_CLAIMS and (count := len(split_answer(record))) > MAX_CLAIMS:
        return f"The answer has {count:,} sentences and cells, and the limit is {MAX_CLAIMS:,}."
    return None


class ClaimsChecker(Checker[ClaimsState, ClaimModels]):
    reviewers: Sequence[Reviewer] = ()
    """Who is asked about doubtful claims, in order."""

    def findings(
        self, records: Sequence[Record], cache: ReadingCache | None
    ) -> list[list[Finding]]:
        usable = [not _obstacle(record) for record in records]
        kept = list(compress(records, usable))
        found = iter(check_claims(*self.models, self.reviewers, kept, cache))
        return [next(found) if is_usable else [] for is_usable in usable]

    def scored(self, record: Record, findings: Sequence[Finding]) -> Scored:
        scores = np.array([found.scores.wrong for found in findings])
        return Scored(
            Condition.of_claims(record, len(findings), findings[0].on_data),
            self.state.combiner(scores),
        )

    def scores(
        self, records: Sequence[Record], cache: ReadingCache | None = None
    ) -> Iterator[Scored | None]:
        for record, findings in zip(records, self.findings(records, cache), strict=True):
            yield self.scored(record, findings) if findings else None

    def judge(
        self, records: Sequence[Record], all_spans: bool = False, cache: ReadingCache | None = None
    ) -> list[Verdict]:
        results = zip(records, self.findings(records, cache), strict=True)
        return [self._verdict(record, findings, all_spans) for record, findings in results]

    def _verdict(self, record: Record, findings: Sequence[Finding], all_spans: bool) -> Verdict:
        if not findings and (obstacle := _obstacle(record)):
            return self.unchecked(record, obstacle)
        if not findings:
            fields = {"verdict": "unsure", "probability": 0.0, "reason": CLAIMS_NOTHING}
            return self.unchecked(record).model_copy(update=fields)
        (condition, score), calibration = self.scored(record, findings), self.state.calibration
        if condition.length in ("summary", "description") and not calibration.has_seen(condition):
            condition = condition._replace(length="long")
        decision = calibration.decide(condition, score)
        if decision.validated and (other := evidence_language(record)) not in (
            None,
            "en",
            record.lang,
        ):
            # The reader must know the evidence's language as well as the answer's.
            by_evidence = calibration.decide(condition._replace(lang=other), score)
            decision = decision if by_evidence.validated else by_evidence
        return self.unchecked(record).model_copy(
            update=verdict_fields(record, findings, decision, all_spans)
        )
