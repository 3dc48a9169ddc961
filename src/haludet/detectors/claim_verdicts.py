"""An answer's verdict, claims, spans and reason, made to agree with each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from haludet.arrays import sigmoid
from haludet.claims.findings import Finding
from haludet.claims.locating import wrong_ranges
from haludet.claims.sentences import opening
from haludet.claims.statements import Statement
from haludet.detectors.calibration import Decision
from haludet.records.record import Record
from haludet.records.verdict import Claim, ClaimKind, Quote, Span

_WRONG_ABOVE = 0.5
_SUPPORTED_BELOW = 0.15
_QUOTED_WORDS = 12


def _quote(record: Record, statement: Statement) -> Quote:
    assert statement.passage is not None
    passage, start, end = record.context[statement.passage], statement.start, statement.end
    return Quote(
        passage=statement.passage,
        source=passage.source,
        start=start,
        end=end,
        text=passage.text[start:end],
    )


def _passage(statement: Statement) -> int:
    """As people count."""
    return (statement.passage or 0) + 1


def _wrong_words(found: Finding, answer: str) -> str:
    start, end, _ = max(wrong_ranges(found, answer), key=lambda each: each[2])
    return opening(" ".join(answer[start:end].replace("**", "").split()), _QUOTED_WORDS)


def _why_wrong(found: Finding, answer: str, others: int) -> str:
    words = _wrong_words(found, answer)
    if found.miscalculated:
        reason = f'The sum does not come to "{words}".'
    elif found.scores.contradicted > 0:
        reason = f'Passage {_passage(found.evidence[0])} contradicts "{words}".'
    else:
        reason = f'No passage supports "{words}".'
    more = "One more claim is" if others == 1 else f"{others} more claims are"
    return f"{reason} {more} wrong." if others else reason


def _reviewed(
    decision: Decision, worst: Finding, disputed: Sequence[Finding], answer: str
) -> Decision:
    """Two things that a score can't settle."""
    if decision.verdict == "hallucinated" and worst.rests_on_arithmetic:
        return Decision(
            "unsure",
            min(decision.probability, 0.5),
            f'"{_wrong_words(worst, answer)}" is not in the evidence, but could be worked out from '
            "it: check the arithmetic.",
        )
    if (
        decision.verdict != "hallucinated"
        and decision.validated
        and disputed
        and (rival := disputed[0].rival)
    ):
        passages = sorted(map(_passage, (disputed[0].evidence[0], rival)))
        claim = opening(disputed[0].sentence.words.text, _QUOTED_WORDS)
        reason = f'Passages {passages[0]} and {passages[1]} disagree about "{claim}": check which applies.'
        return Decision("unsure", decision.probability, reason)
    return decision


def verdict_fields(
    record: Record, findings: Sequence[Finding], decision: Decision, all_spans: bool
) -> dict[str, Any]:
    """A `hallucinated` answer has a wrong claim, and a `faithful` one has only supported claims."""
    answer = record.answer
    chances = sigmoid(np.array([found.scores.wrong for found in findings]))
    excused = np.array([found.rests_on_arithmetic for found in findings])
    is_wrong = (chances > _WRONG_ABOVE) & ~excused
    worst = int((chances + is_wrong).argmax())
    disputed = [found for found in findings if found.rival]
    validated, decision = decision.validated, _reviewed(decision, findings[worst], disputed, answer)
    if decision.verdict == ("faithful" if is_wrong[worst] else "hallucinated"):
        decision = decision._replace(verdict="unsure", reason="Have a person check it.")
    is_wrong &= decision.verdict == "hallucinated"
    # The worst claim follows the answer's calibration, and none is likelier wrong than its answer.
    shown = np.minimum(chances, decision.probability)
    if len(findings) == 1:
        shown[0] = decision.probability
    in_doubt = (chances > _SUPPORTED_BELOW) & (decision.verdict != "faithful")
    in_doubt[worst] |= decision.verdict == "unsure" and not disputed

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
                suspect=bool(chances[at] > _WRONG_ABOVE and not excused[at]),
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
        why = _why_wrong(findings[worst], answer, int(is_wrong.sum()) - 1)
        reason = f"{why} {reason}" if reason else why
    return {
        "verdict": decision.verdict,
        "probability": round(decision.probability, 6),
        "reason": reason,
        "spans": spans,
        "claims": claims,
        "profile": [(span.start, span.end, span.probability) for span in spans if all_spans],
    }
