"""Noticing that another passage says otherwise than the one that a claim follows."""

from itertools import pairwise

import numpy as np
import regex

from haludet.claims.preparing import PreparedClaim
from haludet.claims.statements import Statement
from haludet.claims.terms import Term
from haludet.claims.values import is_like

_NEGATION = regex.compile(
    r"no|not|never|none|neither|nor|without|cannot|\w+n't|lacks?|non|unavailable|nicht|kein\w*|nie|ohne"
    r"|pas|aucun\w*|sans|jamais|sin|nunca|não|sem|senza|niet|geen|bez|не|нет|без|değil|yok|नहीं|لا|لم|ليس"
    r"|不.*|没.*|无.*|未|.*ません|ない|없.*|않.*"
)
_SAYS_THE_SAME = 0.85
_ON_THE_POINT = 0.45
_STEM = 4


def _counted_things(value: Term, terms: list[Term]) -> set[str]:
    return {
        after.key[:_STEM]
        for term, after in pairwise(terms)
        if term.key == value.key and not after.quantity and after.start == term.end + 1
    }


def _measure_the_same(value: Term, said: list[list[Term]], rival: Term, other: list[Term]) -> bool:
    """A bare number is told by the word after it: 2,000 passages are not 500 characters."""
    assert value.quantity and rival.quantity
    if not is_like(value.quantity, rival.quantity):
        return False
    if value.quantity.unit or value.quantity.kind != "number":
        return True
    own, theirs = (
        set().union(*(_counted_things(value, x) for x in said)),
        _counted_things(rival, other),
    )
    return not (own and theirs and own.isdisjoint(theirs))


def _disagree(claimed: list[Term], followed: list[Term], other: list[Term]) -> bool:
    def values(own: list[Term]) -> list[Term]:
        return [term for term in own if term.quantity]

    def has(own: list[Term], value: Term) -> bool:
        return any(
            value.quantity and t.quantity and value.quantity.same_amount(t.quantity) for t in own
        )

    def negates(own: list[Term]) -> bool:
        return any(_NEGATION.fullmatch(term.key) for term in own)

    for value in values(claimed):
        if has(followed, value) and not has(other, value):
            rivals = (t for t in values(other) if not has(followed, t) and not has(claimed, t))
            if any(_measure_the_same(value, [claimed, followed], t, other) for t in rivals):
                return True
    keys = [{term.key for term in own} for own in (followed, other)]
    nearly_verbatim = len(keys[0] & keys[1]) >= 0.6 * len(keys[0] | keys[1])
    return nearly_verbatim and negates(claimed) == negates(followed) != negates(other)


def rival(prepared: PreparedClaim, deciding: int) -> Statement | None:
    """Another passage's statement that fits the claim and the question as well, with another value."""
    index, matches = prepared.index, prepared.matches
    words = matches.weights * [term.quantity is None for term in matches.terms]
    if not (prepared.claim.answers_question or prepared.claim.sentence.labels):
        words[: -len(prepared.own_terms)] = 0  # The sentence before has evidence of its own.
    covered = matches.anywhere
    likeness = words @ covered**1.5 / max(words.sum(), 1e-6)
    # A name that only the deciding passage has, in the claim or the question, tells the two apart.
    own = index.passage_of == index.passage_of[deciding]
    by_passage = index.by_passage(covered)[:, index.passage_of]
    named = np.maximum(matches.in_headings[:, deciding], matches.in_text[:, own.argmax()]) > 0.85
    in_title = (matches.in_headings[:, deciding] > 0.85) & (words > 0.6)
    apart = ((named & (in_title | matches.is_name))[:, None] & (by_passage < 0.6)).any(0)
    topic = index.by_passage(prepared.topic)[index.passage_of]
    apart |= topic < _SAYS_THE_SAME * topic[deciding] - 0.02
    fits = ~own & ~apart & (likeness >= max(_SAYS_THE_SAME * likeness[deciding], _ON_THE_POINT))
    for at in np.flatnonzero(fits)[np.argsort(-likeness[fits], kind="stable")][:8]:
        if _disagree(matches.terms, index.terms[deciding], index.terms[at]):
            return index.statements[int(at)]
    return None
