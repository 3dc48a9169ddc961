"""The chosen statements as one short text for the reader."""

from collections.abc import Sequence
from typing import NamedTuple

from haludet.claims.index import EvidenceIndex
from haludet.claims.terms import Term

_STOPS = tuple('.!?。！？।።…;:"”')


class Premise(NamedTuple):
    text: str
    ranges: dict[int, tuple[int, int]]
    """Where each statement stands in it."""


def _in_claims_words(text: str, own: Sequence[Term], claim: str, claimed: Sequence[Term]) -> str:
    """Equal values are written as the claim writes them: readers don't know that 17:0 is 5 PM."""
    written = {
        term.key: claim[term.start : term.end]
        for term in claimed
        if term.quantity and not term.quantity.in_words
    }
    for term in reversed(own):
        if term.quantity and term.key in written and not term.quantity.in_words:
            text = text[: term.start] + written[term.key].lstrip("$€£") + text[term.end :]
    return text


def write_premise(
    chosen: Sequence[int], index: EvidenceIndex, claim: str, claimed: Sequence[Term]
) -> Premise:
    """The most relevant passage comes first, and a passage's statements keep their order."""
    passages = list(dict.fromkeys(index.passage_of[list(chosen)].tolist()))
    text, ranges = "", {}
    before: tuple[int, tuple[str, ...], str] = -1, (), ""
    for at in sorted(chosen, key=lambda at: (passages.index(index.passage_of[at]), at)):
        statement, passage = index.statements[at], int(index.passage_of[at])
        known, last = before[1:] if before[0] == passage else ((), "")
        headings = [
            heading
            for heading in statement.headings
            if heading not in known and not last.startswith(heading.rstrip("…"))
        ]
        if headings:
            text += ", ".join(headings) + (" " if headings[-1].endswith(_STOPS) else ": ")
        said = _in_claims_words(statement.text, index.terms[at], claim, claimed)
        ranges[at] = len(text), len(text) + len(said)
        text += said + (" " if said.endswith(_STOPS) else ". ")
        before = passage, statement.headings, statement.text
    return Premise(text.rstrip(), ranges)
