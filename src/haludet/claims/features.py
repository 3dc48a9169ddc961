"""What the verifier knows about a claim and each of its words, besides the reader's states."""

import itertools
from dataclasses import dataclass
from typing import get_args

import numpy as np
import regex

from haludet.arrays import Array
from haludet.claims.preparing import PreparedClaim
from haludet.claims.sentences import word_count
from haludet.claims.values import Comparison
from haludet.learning.probes import unit_states
from haludet.reading.pairs import PairReading

COMPARISONS: tuple[Comparison, ...] = get_args(Comparison)
NEGATION = regex.compile(
    r"no|not|never|none|neither|nor|without|cannot|\w+n't|lacks?|non|unavailable|nicht|kein\w*|nie|ohne"
    r"|pas|aucun\w*|sans|jamais|sin|nunca|não|sem|senza|niet|geen|bez|не|нет|без|değil|yok|नहीं|لا|لم|ليس"
    r"|不.*|没.*|无.*|未|.*ません|ない|없.*|않.*"
)
NEWNESS = slice(5, 7)
"""The word features that say how much is missing from the chosen evidence, and from all of it."""
_FLAGS = ("yes", "no", "unknown")
_SAME = 0.95


@dataclass(frozen=True)
class ClaimFeatures:
    """N is the words of the claim's own sentence, L the reader's kept layers and D its width."""

    words: Array
    """[N, features]"""
    word_states: Array
    """[N, L, D]"""
    claim: Array
    """[features]"""
    claim_states: Array
    """[3 × L, D]: the first token's state, the mean of the claim's, and that of its newest words."""
    attention: Array
    """[N, chosen statements]: how closely the reader ties each word to each statement."""

    @property
    def inference(self) -> Array:
        """The reader's log-probabilities of entailment, neutral and contradiction."""
        return self.claim[:3]


def own_terms(prepared: PreparedClaim) -> Array:
    """Which terms belong to the sentence itself, and not to the lead before it."""
    own = np.array([term.end > len(prepared.claim.lead) for term in prepared.matches.terms])
    own[-1] = True
    return own


def _negated(keys: list[str], reach: int) -> Array:
    """Whether each word follows a negation closely."""
    marks = np.array([bool(NEGATION.fullmatch(key)) for key in keys], float)
    return np.convolve(marks, np.ones(reach + 1))[: len(keys)].clip(max=1)


def _displacement(prepared: PreparedClaim) -> list[Array]:
    """Columns that say whether a word comes from another place than the words around it."""
    matches, index, chosen = prepared.matches, prepared.index, prepared.selection.chosen
    covered, weights = matches.anywhere[:, chosen] ** 1.5, prepared.selection.weights
    terms = np.arange(len(weights))
    distance = np.abs(terms - terms[:, None])
    columns = []
    for nearness in (distance > 0, (distance > 0) * np.exp(-distance / 3)):
        others = nearness * weights
        fit = others @ covered / (others.sum(1, keepdims=True) + 1e-6)
        where_it_is = (fit * (covered > 0.7)).max(1)
        columns += [
            fit.max(1),
            (fit.max(1) - where_it_is) * (covered.max(1) > 0.7) * matches.weights,
        ]
    by_passage = index.by_passage(matches.anywhere)
    in_focus = (by_passage * prepared.focus / (prepared.focus.max() + 1e-6)).max(1)
    return [*columns, (by_passage.max(1) - in_focus) * matches.weights]


def _off_topic(prepared: PreparedClaim) -> list[float]:
    """Whether the claim follows a look-alike of the passage that the answer is about."""
    index, focus, matches = prepared.index, prepared.focus, prepared.matches
    followed, meant = int(index.passage_of[prepared.selection.chosen[0]]), int(focus.argmax())
    if focus[meant] - focus[followed] < 1e-4:
        return [0.0] * 5
    words = matches.weights * [term.quantity is None for term in matches.terms]
    likeness = index.by_passage(words @ matches.anywhere**1.5) + 1e-3
    opening = matches.anywhere[:, index.passage_starts[followed]]
    names_it = (words * (opening - index.by_passage(matches.anywhere)[:, meant]).clip(0)).max()
    gap, alike = focus[meant] - focus[followed], index.overlap(followed, meant)
    parallel = min(likeness[meant] / likeness[followed], 1)
    return [gap, alike, parallel, names_it, gap**0.5 * alike * parallel * (1 - 0.7 * names_it)]


def _matching(prepared: PreparedClaim) -> list[Array]:
    """Columns, a row for each term, that say how the evidence's words match it."""
    matches, index, chosen = prepared.matches, prepared.index, prepared.selection.chosen
    text, terms = prepared.claim.text, matches.terms
    keys = [term.key for term in terms]
    anywhere = matches.anywhere
    in_chosen = anywhere[:, chosen].max(1)
    granted = set(regex.findall(r"\w+", prepared.granted.lower()))
    asked = set(regex.findall(r"\w+", prepared.claim.topic.lower()))
    in_chosen = np.maximum(in_chosen, [key in granted for key in keys])
    compared = np.array(
        [[prepared.comparisons.get(at) == c for c in COMPARISONS] for at in range(len(terms))]
    )
    in_chosen = np.where(compared[:, 0], 1, in_chosen)
    in_context = np.maximum(anywhere.max(1), in_chosen)
    paired = np.array([pair in index.bigrams for pair in itertools.pairwise(keys)], float)
    negated = _negated(keys, 4)

    holders = [chosen[at] for at in matches.in_text[:, chosen].argmax(1)]
    negated_there = np.zeros(len(terms))
    for at, holder in enumerate(holders):
        theirs = [term.key for term in index.terms[holder]]
        if keys[at] in theirs:
            negated_there[at] = 2 * _negated(theirs, 4)[theirs.index(keys[at])] - 1
    flags = np.array([each.flag for each in index.statements])
    flagged = [(matches.in_text * (flags == flag)).max(1) ** 2 for flag in _FLAGS]
    in_prose = (matches.in_text * ~index.is_field).max(1)
    negated_long = _negated(keys, 10)
    return [
        matches.weights,
        in_chosen,
        in_context,
        in_chosen > _SAME,
        in_context > _SAME,
        matches.weights * (1 - in_chosen),
        matches.weights * (1 - in_context),
        matches.in_text[:, chosen[0]],
        anywhere[:, index.passage_of == index.passage_of[chosen[0]]].max(1),
        prepared.selection.relevance[holders] * (in_chosen > 0.5),
        np.r_[0.5, paired],
        np.r_[paired, 0.5],
        np.array([key in asked for key in keys]),
        np.array(
            [term.start > len(prepared.claim.lead) and text[term.start].isupper() for term in terms]
        ),
        np.array([bool(term.quantity and term.quantity.in_words) for term in terms]),
        np.array([bool(term.quantity and term.quantity.kind != "number") for term in terms]),
        _negated(keys, 0),
        negated,
        negated_there * (1 - 2 * negated) * matches.weights,
        in_prose,
        *flagged,
        *(own * matches.weights * (1 - 2 * negated_long) for own in flagged),
        *compared.T,
        *_displacement(prepared),
    ]


def _tokens_of_terms(prepared: PreparedClaim, offsets: Array) -> Array:
    """[terms, tokens], with rows that sum to 1. A term that a small window cut off takes the last."""
    ranges = np.array([(term.start, term.end) for term in prepared.matches.terms])
    inside = (offsets[:, 0] < ranges[:, 1:]) & (offsets[:, 1] > ranges[:, :1])
    inside[~inside.any(1), -1] = True
    return np.asarray(inside / inside.sum(1, keepdims=True), np.float32)


def _alignment(similarity: Array, weights: Array, own: Array) -> list[Array]:
    """Columns from the reader's [layers, terms, evidence tokens] cosines."""
    middle, places = similarity[: len(similarity) // 2 + 1].mean(0), np.arange(similarity.shape[2])
    tied = np.exp(25 * (middle - middle.max(1, keepdims=True)))
    tied /= tied.sum(1, keepdims=True)
    distance = np.abs(places[:, None] - places)
    others = (weights * ~own if (~own).any() else weights) * (1 - np.eye(len(own)))
    columns = [*similarity.max(2), tied.max(1)]
    for reach in (3, 10, 30):
        # Are the other words, or the question's, found near where this one is?
        near = tied @ np.exp(-distance / reach) @ tied.T * middle.max(1)
        columns.append((near * others).sum(1) / (others.sum(1) + 1e-3))
    steps = np.diagonal(tied @ np.exp(-np.abs(places - places[:, None] - 1) / 2) @ tied.T, 1)
    # What stands where its neighbours point: a word of the claim, or something that it replaced?
    unclaimed = 1 - middle.max(0)
    after, before = (tied @ np.roll(unclaimed, shift) for shift in (-1, 1))
    asked = middle[~own].max(0) if (~own).any() else np.zeros(len(places))
    return [
        *columns,
        np.r_[0.5, steps],
        np.r_[steps, 0.5],
        np.r_[0, after[:-1]],
        np.r_[before[1:], 0],
        tied @ asked,
    ]


def _whole_claim(prepared: PreparedClaim, reading: PairReading, own: Array) -> list[float]:
    claim, index, selection = prepared.claim, prepared.index, prepared.selection
    sentence, chosen, matches = claim.sentence, selection.chosen, prepared.matches
    covered = matches.anywhere
    shares = [matches.weights * part / max(matches.weights @ part, 1e-3) for part in (own, ~own)]
    by_own, by_lead = (share @ covered for share in shares)
    holder = int((by_own + 0.1 * by_lead).argmax())
    said = [term.key for term in index.terms[chosen[0]]]
    negations = [
        bool(_negated(keys, 0).any()) for keys in (said or [""], [t.key for t in matches.terms])
    ]
    return [
        *reading.inference,
        *np.exp(reading.inference),
        np.log(own.sum()),
        np.log1p(word_count(claim.lead)),
        claim.answers_question,
        bool(claim.topic.strip()),
        sentence.is_cell,
        sentence.is_item,
        sentence.introduces,
        sentence.emptiness,
        bool(prepared.granted),
        index.is_field[chosen].mean(),
        np.log(len(chosen)),
        min(index.tokens[chosen].sum() / index.tokens.sum(), 1) ** 0.5,
        len(set(index.passage_of[chosen])) > 1,
        selection.relevance[chosen[0]],
        by_own[holder],
        by_lead[holder],
        by_lead.max() - by_lead[holder],
        *(share @ covered[:, chosen].max(1) for share in shares),
        shares[0] @ covered.max(1),
        prepared.topic.max() - prepared.topic[chosen[0]],
        negations[0] != negations[1],
        *_off_topic(prepared),
    ]


def claim_features(prepared: PreparedClaim, reading: PairReading) -> ClaimFeatures:
    own, pooling = own_terms(prepared), _tokens_of_terms(prepared, reading.offsets)
    similarity = pooling @ reading.similarity
    matching = _matching(prepared)
    columns = [*matching, *_alignment(similarity, prepared.matches.weights, own)]
    columns.append(np.cumsum(own) / own.sum())
    states = unit_states(np.tensordot(pooling[own], unit_states(reading.states), 1))
    newness = matching[NEWNESS.start][own] + 0.02
    pooled = states.mean(0), np.tensordot(newness / newness.sum(), states, 1)
    starts, ends = reading.evidence_offsets.T
    middle = similarity[: len(similarity) // 2 + 1, own].mean(0)
    ranges = (prepared.premise.ranges[at] for at in prepared.selection.chosen)
    return ClaimFeatures(
        words=np.column_stack(columns).astype(np.float32)[own],
        word_states=states,
        claim=np.array(_whole_claim(prepared, reading, own), np.float32),
        claim_states=unit_states(np.concatenate([reading.anchors[0], *pooled])),
        attention=np.column_stack(
            [middle[:, (ends > a) & (starts < b)].max(1, initial=0) for a, b in ranges]
        ),
    )
