"""An answer's verdict, claims, spans and reason, made to agree with each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from haludet.arrays import sigmoid
from haludet.claims.findings import Finding
from haludet.claims.locating import character_chances, wrong_ranges
from haludet.claims.sentences import opening
from haludet.claims.statements import Statement
from haludet.detectors.calibration import Decision
from haludet.probing.spans.decoding import as_profile
from haludet.records.record import Record
from haludet.records.verdict import Claim, ClaimKind, Quote, Span

_WRONG_ABOVE = 0.5
_SUPPORTED_BELOW = 0.15
_QUOTED_WORDS = 12
_JUDGE_FAILED = "The judge gave no usable answer about a doubtful claim: have a person check it."
_ONE_TO_CHECK = "One claim is in doubt: have a person check it."


def _quote(record: Record, statement: Statement) -> Quote:
    assert statement.passage is not None
    passage, start, end = record.context[statement.passage], statement.start, statement.end
    return Quote(
        passage=None if record.searched else statement.passage,
        source=passage.source,
        start=start,
        end=end,
        text=passage.text[start:end],
    )


def _place(record: Record, statement: Statement) -> str:
    """A document's name, or a passage's number as people count."""
    at = statement.passage or 0
    return str(record.context[at].source) if record.searched else f"Passage {at + 1}"


def _wrong_words(found: Finding, answer: str) -> str:
    start, end, _ = max(wrong_ranges(found, answer), key=lambda each: each[2])
    return opening(" ".join(answer[start:end].replace("**", "").split()), _QUOTED_WORDS)


def _why_wrong(found: Finding, record: Record, others: int) -> str:
    words = _wrong_words(found, record.answer)
    if found.miscalculated:
        reason = f'The sum does not come to "{words}".'
    elif found.scores.contradicted > 0:
        reason = f'{_place(record, found.evidence[0])} contradicts "{words}".'
    else:
        reason = f'No {"document" if record.searched else "passage"} supports "{words}".'
    more = "One more claim is" if others == 1 else f"{others} more claims are"
    return f"{reason} {more} wrong." if others else reason


def _is_suspect(found: Finding) -> bool:
    return found.scores.wrong > 0 and not (found.rests_on_arithmetic or found.failed)


def _reviewed(
    decision: Decision, worst: Finding, findings: Sequence[Finding], record: Record
) -> Decision:
    """What the answer's score can't settle."""
    disputed = [found for found in findings if found.rival]
    if not _is_suspect(worst) and any(found.failed for found in findings):
        return Decision("unsure", decision.probability, _JUDGE_FAILED)
    if decision.verdict == "hallucinated" and worst.rests_on_arithmetic:
        return Decision(
            "unsure",
            min(decision.probability, 0.5),
            f'"{_wrong_words(worst, record.answer)}" is not in the evidence, but could be worked out from '
            "it: check the arithmetic.",
        )
    if (
        decision.verdict != "hallucinated"
        and decision.validated
        and disputed
        and (rival := disputed[0].rival)
    ):
        both = sorted((disputed[0].evidence[0], rival), key=lambda each: each.passage or 0)
        places = " and ".join(_place(record, each) for each in both).replace(" Passage", " passage")
        claim = opening(disputed[0].sentence.words.text, _QUOTED_WORDS)
        reason = f'{places} disagree about "{claim}": check which applies.'
        return Decision("unsure", decision.probability, reason)
    # A stream releases the claims that are not suspect, so the whole must not go against that.
    if decision.verdict == ("faithful" if _is_suspect(worst) else "hallucinated"):
        return Decision("unsure", decision.probability, _ONE_TO_CHECK)
    return decision


def verdict_fields(
    record: Record, findings: Sequence[Finding], decision: Decision, all_spans: bool
) -> dict[str, Any]:
    """A `hallucinated` answer has a wrong claim, and a `faithful` one has only supported claims."""
    answer = record.answer
    chances = sigmoid(np.array([found.scores.wrong for found in findings]))
    is_suspect = np.array(list(map(_is_suspect, findings)))
    worst = int((chances + is_suspect).argmax())
    validated, decision = decision.validated, _reviewed(decision, findings[worst], findings, record)
    is_wrong = is_suspect & (decision.verdict == "hallucinated")
    # The worst claim follows the answer's calibration, and none is likelier wrong than its answer.
    shown = np.minimum(chances, decision.probability)
    if len(findings) == 1:
        shown[0] = decision.probability
    in_doubt = (chances > _SUPPORTED_BELOW) & (decision.verdict != "faithful")
    in_doubt |= [found.failed for found in findings]
    in_doubt[worst] |= decision.verdict == "unsure" and not any(
        f.rival or f.failed for f in findings
    )

    claims, spans = [], []
    for at, found in enumerate(findings):
        kind: ClaimKind = "unsure" if in_doubt[at] or found.rival or not validated else "supported"
        if is_wrong[at]:
            kind = "contradicted" if found.scores.contradicted > 0 else "unsupported"
        start, end = found.sentence.span
        quoted = dict.fromkeys(filter(None, [found.evidence[0], found.rival, *found.evidence[1:]]))
        quotes = dict.fromkeys(_quote(record, each) for each in quoted if each.end > each.start)
        claims.append(
            Claim(
                start=start,
                end=end,
                text=answer[start:end],
                verdict=kind,
                probability=round(float(shown[at]), 6),
                evidence=list(quotes),
                tier=found.tier,
                judge_failed=found.failed,
                suspect=bool(is_suspect[at]),
            )
        )
        if all_spans:
            marked, scale = (
                at == worst or chances[at] > _WRONG_ABOVE * chances.max(),
                chances[at] / chances.max(),
            )
        else:
            to_verify = (
                decision.verdict == "unsure"
                and in_doubt[at]
                and (at == worst or chances[at] > _WRONG_ABOVE)
            )
            marked, scale = is_wrong[at] or to_verify, shown[at]
        spans += [
            Span(start=a, end=b, text=answer[a:b], probability=round(float(chance * scale), 6))
            for a, b, chance in (wrong_ranges(found, answer) if marked else ())
        ]

    reason = decision.reason
    if decision.verdict == "hallucinated":
        why = _why_wrong(findings[worst], record, int(is_wrong.sum()) - 1)
        reason = f"{why} {reason}" if reason else why
    return {
        "verdict": decision.verdict,
        "probability": round(decision.probability, 6),
        "reason": reason,
        "spans": spans,
        "claims": claims,
        "profile": as_profile(character_chances(findings, answer)) if all_spans else [],
    }
