"""Choosing the little evidence that a claim is read with, whatever the order of the passages."""

from dataclasses import dataclass

import numpy as np

from haludet.arrays import Array
from haludet.claims.index import EvidenceIndex, Matches
from haludet.claims.standalone import ClaimText

_CANDIDATES = 48
_HEADING_SHARE = 0.85
_LEAD_SHARE = 0.6
_LEAST_GAIN = 0.045
_FEW_TOKENS, _MOST_TOKENS, _WIDE_TOKENS = 48, 120, 280
_FULLEST_TOKENS, _A_FACT = 200, 0.75
_PLAINLY_FOUND, _ALL_FOUND = 0.5, 0.75
_COMPARED_BY_MEANING = 12


@dataclass(frozen=True)
class Ranking:
    """How each of S statements bears on a claim of N terms."""

    covered: Array
    """[N, S], from 0 to 1."""
    weights: Array
    """[N]: what each term counts for. They sum to 1."""
    fit: Array
    """[S]"""
    is_asked_about: Array
    """[S]: its passage is the one that the question or the heading points to."""


def _term_weights(claim: ClaimText, matches: Matches, covered: Array) -> Array:
    """A word that is in many statements says little about which of them is meant."""
    weights = matches.weights / (1 + 0.3 * np.log((covered > 0.8).sum(1).clip(min=1)))
    in_lead = np.array([term.start < len(claim.lead) for term in matches.terms])
    if not (claim.answers_question or claim.sentence.is_cell):
        weights = weights * np.where(in_lead, _LEAD_SHARE, 1)
    elif in_lead.any() and not in_lead.all():
        # A one-word answer must not drown in its question.
        weights[~in_lead] *= max(1, 0.5 * weights[in_lead].sum() / weights[~in_lead].sum())
    return np.asarray(weights / weights.sum())


def rank(
    claim: ClaimText,
    matches: Matches,
    topic: Array,
    focus: Array,
    index: EvidenceIndex,
    is_foreign: bool,
) -> Ranking:
    """`topic` says how well each statement matches the claim's subject, and `focus` each passage."""
    covered = np.maximum(matches.in_text, _HEADING_SHARE * matches.in_headings) ** 1.5
    weights = _term_weights(claim, matches, covered)
    relevance = weights @ covered
    by_passage = weights @ index.by_passage(covered)
    # What all statements share, such as common words or their passage's title, doesn't rank them.
    own = 0.5 * relevance + 0.5 * (weights @ matches.in_text**1.5)
    fit = own * (0.6 + 0.4 * by_passage[index.passage_of] / max(by_passage.max(), 1e-6))
    fit = fit + 0.08 * topic
    reworded = relevance.max() < _PLAINLY_FOUND and weights @ covered.max(1) < _ALL_FOUND
    # Comparing whole sentences runs a model, so it is kept for where words fail: across languages.
    if is_foreign and reworded and len(fit) > 2:
        likeliest = np.argsort(-fit, kind="stable")[:_COMPARED_BY_MEANING]
        closeness = index.closeness(claim.text, likeliest.tolist())
        fit[likeliest] += 0.5 * (closeness - closeness.max() + 0.35).clip(0)
    is_asked_about = (focus > max(focus.max() - 1e-4, 0.3))[index.passage_of]
    return Ranking(covered, weights, fit, is_asked_about)


def _first_by_text(worth: Array, index: EvidenceIndex) -> int:
    """Ties go by text, so that the passages' order changes nothing."""
    best = np.flatnonzero(worth == worth.max()).tolist()
    return int(min(best, key=lambda at: index.statements[at].text))


def first_choice(ranking: Ranking, index: EvidenceIndex) -> int:
    """The statement that fits best."""
    brevity = (30 / (index.tokens + index.heading_tokens + 30)) ** 0.1
    return _first_by_text((ranking.fit * brevity).round(5), index)


def _room(claim: ClaimText, matches: Matches) -> float:
    return min(50 + 1.5 * matches.tokens + 30 * claim.answers_question, _MOST_TOKENS)


def select(
    claim: ClaimText,
    matches: Matches,
    ranking: Ranking,
    index: EvidenceIndex,
    chosen: list[int],
    wide: bool = False,
) -> list[int]:
    """`chosen`, then greedily whatever adds most, with credit for saying the same another way.

    It stops when little is gained or, if `wide`, only when a much larger room is full.
    """
    covered, weights, fit = ranking.covered, ranking.weights, ranking.fit
    best = np.argsort(-fit, kind="stable")[:_CANDIDATES].tolist()
    near = (at + step for at in (*chosen, *best[:4]) for step in (-1, 1))
    pool = {*chosen, *best, *(covered + 0.01 * fit).argmax(1).tolist()}
    pool |= {at for at in near if 0 <= at < len(fit)}
    candidates = np.array(sorted(pool, key=lambda at: (index.statements[at].text, at)))
    covered, fit, passages = covered[:, candidates], fit[candidates], index.passage_of[candidates]
    headings, wordings = index.heading_of[candidates], index.wording_of[candidates]
    # A close second may be the neighbouring row or plan that the claim was mixed up with.
    rivalry = 0.3 * fit * (fit / max(fit.max(), 1e-6)) ** 2
    wanted = ranking.is_asked_about[candidates]
    tokens, heading_tokens = index.tokens[candidates], index.heading_tokens[candidates].copy()

    given, chosen, room = chosen, [], _WIDE_TOKENS if wide else _room(claim, matches)
    so_far, spent = np.zeros(len(weights)), 0
    is_open, beside = np.ones(len(candidates), bool), np.zeros(len(candidates), bool)
    while True:
        cost = tokens + heading_tokens
        if len(chosen) < len(given):
            pick = int((candidates == given[len(chosen)]).argmax())
        else:
            gain = weights @ (covered - so_far[:, None]).clip(0) + rivalry + 0.2 * fit * wanted
            gain += beside * (0.015 + 0.1 * fit) + wide * (0.1 * fit + 0.001)
            worth = gain * (30 / (cost + 10)) ** 0.4 * (is_open & (cost <= room - spent))
            pick = int(worth.round(5).argmax())
            # While the evidence is short and may not hold the point, more of it is cheap insurance.
            wants_more = claim.answers_question or (spent < _FEW_TOKENS and weights @ so_far < 0.9)
            if worth[pick] < (1e-4 if wide else _LEAST_GAIN * (0.25 if wants_more else 1)):
                return chosen
        chosen.append(int(candidates[pick]))
        spent += cost[pick]
        so_far = np.maximum(so_far, covered[:, pick])
        is_open &= wordings != wordings[pick]
        beside |= (np.abs(candidates - candidates[pick]) == 1) & (passages == passages[pick])
        heading_tokens[headings == headings[pick]] = 0
        wanted = wanted & ~wanted[pick]


def with_missing_facts(
    matches: Matches, ranking: Ranking, index: EvidenceIndex, chosen: list[int]
) -> list[int]:
    """A long sentence gathers facts from all over, and each is too small a share of it for `select`.

    So a statement is added if it has a telling word that the others lack. A short one needs less.
    """
    chosen, found = list(chosen), ranking.covered**2
    telling = np.maximum(matches.weights, matches.is_name) ** 2
    cost = index.tokens + index.heading_tokens // 2
    needed = _A_FACT * np.clip(cost / 24, 0.3, 1.3)
    # A lone number proves little, since it may be another thing's.
    telling *= [0.6 if term.quantity else 1 for term in matches.terms]
    for _ in range(len(telling)):
        so_far = found[:, chosen].max(1, keepdims=True)
        gain = telling @ ((found - so_far) * (found - so_far > 0.4))
        gain *= 0.6 + 0.9 * ranking.fit / max(ranking.fit.max(), 1e-6)
        fits = cost <= _FULLEST_TOKENS - index.tokens[chosen].sum()
        worth = (gain / needed * fits).round(5)
        if worth.max() < 1:
            break
        chosen.append(_first_by_text(worth, index))
    return chosen
