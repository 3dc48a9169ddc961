"""The result of a check: a verdict, with its spans, claims and quoted evidence."""

from html import escape
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from haludet.records.highlight import to_html

Kind = Literal["hallucinated", "faithful", "unsure", "unchecked"]
KINDS: tuple[Kind, ...] = ("hallucinated", "unsure", "unchecked", "faithful")
"""Worst first."""
CLAIMS_NOTHING = "The answer makes no claim to check."
ClaimKind = Literal["supported", "contradicted", "unsupported", "unsure"]
Tier = Literal["default", "careful", "judge"]


class Span(BaseModel):
    """`answer[start:end] == text`, counting code points."""

    model_config = ConfigDict(frozen=True)

    start: int
    end: int
    text: str
    probability: float


class Quote(BaseModel):
    """Text from the evidence. `start` and `end` count code points in the passage as it was given.

    For text from the user's documents, they count in the chunk that was retrieved.
    """

    model_config = ConfigDict(frozen=True)

    passage: int | None
    """Its place in the row's context, from 0. None for text from anywhere else."""
    source: str | None = None
    start: int
    end: int
    text: str

    @property
    def place(self) -> str:
        """Where it is, for people, who count passages from 1."""
        number = None if self.passage is None else f"passage {self.passage + 1}"
        return ", ".join(filter(None, (number, self.source)))


class Claim(BaseModel):
    """One thing that the answer asserts. `answer[start:end] == text`, counting code points."""

    model_config = ConfigDict(frozen=True)

    start: int
    end: int
    text: str
    verdict: ClaimKind
    probability: float
    """The probability that the claim is wrong."""
    evidence: list[Quote] = []
    """Quotes from the evidence, with the one that decided the verdict first."""
    tier: Tier = "default"
    """What decided it: the detector's own reader, the larger one of `careful`, or the judge."""
    suspect: bool = Field(default=False, exclude=True, repr=False)
    """Taken alone, the claim is likelier wrong than right. Only such claims are called wrong."""
    judge_failed: bool = Field(default=False, exclude=True, repr=False)


def _claim_row(claim: Claim) -> str:
    quotes = (f"{escape(q.text)} <small>({escape(q.place)})</small>" for q in claim.evidence)
    cells = f"<b>{claim.verdict}</b>", escape(claim.text), "<br>".join(quotes)
    return (
        "<tr>"
        + "".join(f'<td dir="auto" style="text-align:start">{c}</td>' for c in cells)
        + "</tr>"
    )


class Verdict(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    verdict: Kind
    probability: float | None = None
    """The probability that the answer is hallucinated. None when it is unchecked."""
    lang: str | None = None
    detector: str | None = None
    reason: str | None = None
    spans: list[Span] = []
    claims: list[Claim] = []
    """In the answer's order. Empty for a row without evidence."""
    answer: str = Field(default="", exclude=True, repr=False)
    profile: list[tuple[int, int, float]] = Field(default=[], exclude=True, repr=False)
    """With `all_spans`: (start, end, probability) over the whole answer, given that it is wrong."""

    @property
    def claims_nothing(self) -> bool:
        """The answer is only a refusal, a question or a courtesy."""
        return self.reason == CLAIMS_NOTHING

    def _repr_html_(self) -> str:
        chance = "" if self.probability is None else f" ({self.probability:.0%} risk of error)"
        reason = f"<br><small>{escape(self.reason)}</small>" if self.reason else ""
        text = to_html(self.answer, [(s.start, s.end, s.probability) for s in self.spans])
        rows = "".join(map(_claim_row, self.claims))
        table = f'<table class="tex2jax_ignore mathjax_ignore">{rows}</table>' if rows else ""
        return f"<div><b>{self.verdict}{chance}</b>{reason}{text}{table}</div>"
