"""Noticing that a claim fits a look-alike of what was asked about.

Asked about the Pro plan, "You get 10 GB" matches the Basic plan's passage word for word.
"""

from dataclasses import replace

import numpy as np

from haludet.arrays import Array
from haludet.claims.index import EvidenceIndex, Matches
from haludet.claims.standalone import ClaimText
from haludet.claims.terms import Term

_SAME_WORD = 0.85
_TELLING = 0.6
_PARALLEL = 0.8
_LOOKS_ALIKE = 0.4


def _naming(matches: Matches, index: EvidenceIndex) -> Array:
    """[terms, statements]: whether the term says what the statement is about."""
    names_itself = index.is_field.copy()
    names_itself[index.passage_starts] = True
    named = np.maximum(matches.in_headings, matches.in_text * names_itself) > _SAME_WORD
    return np.asarray(named & ((matches.weights >= _TELLING) | matches.is_name)[:, None])


def _can_name(term: Term, question: str) -> bool:
    """Not a number, and not the second half of "non-member"."""
    after_hyphen = "-" in question[max(term.start - 8, 0) : term.start]
    return term.end <= len(question) and not term.quantity and not after_hyphen


def with_subject(
    claim: ClaimText, matches: Matches, subject: Matches, first: int, index: EvidenceIndex
) -> tuple[ClaimText, int] | None:
    """The claim with the subject's name before it, and that subject's statement.

    None unless the question names another statement that gives the same sort of value as `first`.
    """
    if claim.answers_question or not any(term.quantity for term in matches.terms):
        return None
    words = np.array([term.quantity is None for term in matches.terms]) * matches.weights
    likeness = words @ matches.anywhere**1.5
    asked, said = _naming(subject, index), _naming(matches, index)
    own: slice | Array = slice(first, first + 1)
    if not index.is_field[first]:
        own = index.passage_of == index.passage_of[first]
    elsewhere = subject.anywhere[:, own].max(1) < 0.5
    in_question = np.array([_can_name(term, claim.topic) for term in subject.terms])
    only_other = asked & (elsewhere & in_question)[:, None]
    # Naming the first statement's own subject, in the claim or the question, settles it.
    only_first = (said[:, first, None] & ~said & (words[:, None] > 0)).any(0)
    only_first |= (asked[:, first, None] & (subject.anywhere < 0.5)).any(0)
    rivals = only_other.any(0) & ~only_first & (likeness >= _PARALLEL * likeness[first])
    if not rivals.any() or likeness[first] < 0.25 * words.sum():
        return None
    wording = index.match(index.statements[first].text, index.lang)
    shared = np.array([term.quantity is None for term in wording.terms]) * wording.weights
    alike = shared @ wording.in_text**1.5 / max(shared.sum(), 1e-6) * rivals
    if alike.max() < _LOOKS_ALIKE:
        return None
    rival = int(((alike >= _LOOKS_ALIKE) * likeness).argmax())
    naming = (subject.terms[at] for at in np.flatnonzero(only_other[:, rival]))
    name = " ".join(list(dict.fromkeys(claim.subject[t.start : t.end] for t in naming))[:3])
    if name.lower() in claim.text.lower():
        return None
    return replace(claim, lead=f"{name}: {claim.lead}"), rival


def passage_focus(subject: Matches, index: EvidenceIndex) -> Array:
    """[passages], from 0 to 1: how far the telling words of the question and heading point to each."""
    held = index.by_passage(subject.anywhere) ** 2
    named = index.by_passage(_naming(subject, index).astype(float))
    focus = (subject.weights / held.sum(1).clip(min=1)) @ (held + named)
    return np.asarray(focus / (focus.max() + 0.3))
