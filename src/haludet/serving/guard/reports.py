"""What the app is told about an answer, and the upstream about its mistakes."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Literal

from haludet.records.verdict import Claim, Verdict
from haludet.serving.guard.answers import Json
from haludet.serving.guard.codec import only

Action = Literal["passed", "redacted", "withheld"]
_REMEMBERED = 10_000


def _why(wrong: Sequence[Claim]) -> str:
    """A reason that doesn't quote the answer, as the detector's own would."""
    if not wrong:
        return "The answer is likely to be wrong."
    worst = max(wrong, key=lambda claim: claim.probability)
    place = worst.evidence[0].place if worst.evidence else ""
    if worst.verdict == "contradicted" and place:
        why = f"A claim is contradicted by {place}."
    elif worst.verdict == "unsupported":
        why = "No passage supports a claim."
    else:
        why = "A claim is likelier wrong than right."
    return why if len(wrong) == 1 else f"{why} {len(wrong)} claims are in doubt."


def report(verdict: Verdict, action: Action, wrong: Sequence[Claim], gap: str | None) -> Json:
    """The verdict, without any text that the app was not given. `gap` says what wasn't checked."""
    told = verdict.model_dump() | {"action": action}
    if action == "passed":
        return told
    claims = [
        claim.model_dump() | ({"text": None} if action == "withheld" or claim in wrong else {})
        for claim in verdict.claims
    ]
    return told | {"reason": gap or _why(wrong), "spans": [], "claims": claims}


def feedback(wrong: Sequence[Claim]) -> str:
    """A user's turn that asks for another try."""
    points = []
    for claim in wrong:
        quotes = " ".join(f'"{quote.text}"' for quote in claim.evidence[:2])
        relation = "The sources say" if claim.verdict == "contradicted" else "The sources say only"
        points.append(f'- "{claim.text}"' + (f"\n  {relation}: {quotes}" if quotes else ""))
    found = "these claims are not supported by the sources:" if wrong else "it is likely wrong."
    return "\n".join(
        [
            f"Your answer was checked, and {found}",
            *points,
            "Write the whole answer again, in the same language and format. Correct or leave out "
            "what you cannot support. Do not mention this check.",
        ]
    )


class RecentVerdicts:
    """Recent verdicts by id, for clients that drop unknown fields. It keeps no text of the chat."""

    def __init__(self) -> None:
        self._summaries: OrderedDict[str, Json] = OrderedDict()

    def add(self, name: str, told: Json) -> None:
        summary = only(told, ("verdict", "probability", "action", "retries"))
        # The reason for an answer that passed may quote it.
        self._summaries[name] = summary | {
            "reason": None if told["action"] == "passed" else told["reason"]
        }
        self._summaries.move_to_end(name)
        if len(self._summaries) > _REMEMBERED:
            self._summaries.popitem(last=False)

    def get(self, name: str) -> Json | None:
        return self._summaries.get(name)
