"""What a policy does with a verdict. It is the same for every protocol, streamed or not."""

from typing import NamedTuple

from haludet.records.record import Record
from haludet.records.verdict import Claim, Verdict
from haludet.serving.guard.reports import Action
from haludet.serving.settings import ServiceSettings
from haludet.serving.worker import Parsed

NO_TEXT = "The reply has no text to check."


class Ruling(NamedTuple):
    action: Action
    wrong: list[Claim]
    """The claims that count as wrong."""
    gap: str | None = None
    """Why the answer could not be checked."""
    deserves_retry: bool = False


def rule(settings: ServiceSettings, row: Parsed, verdict: Verdict, divisible: bool) -> Ruling:
    """Decide what to do with an answer. One that is not `divisible` (JSON, speech) can't be redacted."""
    if verdict.claims_nothing or verdict.reason == NO_TEXT:
        return Ruling("passed", [])
    suspects = [claim for claim in verdict.claims if claim.suspect]
    # If some evidence was unreadable, a suspect claim may be supported there: that is a gap.
    lacks_evidence = isinstance(row, Record) and row.unread_evidence
    if verdict.verdict == "unchecked" or (lacks_evidence and (suspects or not verdict.claims)):
        gap = verdict.reason or "The answer could not be checked."
        return Ruling("withheld" if settings.fails_closed else "passed", suspects, gap)
    if settings.fails_closed and any(claim.judge_failed for claim in verdict.claims):
        return Ruling("withheld", suspects, "The judge gave no usable answer.")
    if settings.policy == "redact" and suspects:
        return Ruling("redacted" if divisible else "withheld", suspects, deserves_retry=True)
    if verdict.verdict == "hallucinated":
        return Ruling("withheld" if settings.blocks else "passed", suspects, deserves_retry=True)
    return Ruling("passed", [])
