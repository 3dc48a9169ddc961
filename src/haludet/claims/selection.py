"""Choosing the little evidence that a claim is read with, whatever the order of the passages."""

from dataclasses import dataclass

import numpy as np

from haludet.arrays import Array
from haludet.claims.index import EvidenceIndex, Matches
from haludet.claims.standalone import ClaimText
from haludet.claims.statements import Statement

_CANDIDATES = 40
_HEADING_SHARE = 0.85
_LEAD_SHARE = 0.6
_LEAST_GAIN = 0.045
_FEW_TOKENS, _MOST_TOKENS = 48, 120
_PLAINLY_FOUND, _ALL_FOUND = 0.5, 0.75
_COMPARED_BY_MEANING = 12


@dataclass(frozen=True)
class Selection:
    chosen: list[int]
    """Numbers of statements, the most relevant first."""
    relevance: Array
    """[statements]: the share of the claim that each covers, from 0 to 1."""
    weights: Array
    """[terms]: what each of the claim's terms counted for."""


def term_weights(claim: ClaimText, matches: Matches, covered: Array) -> Array:
    """A word that is in many statements says little about which of them is meant."""
    weights = matches.weights / (1 + 0.3 * np.log((covered > 0.8).sum(1).clip(min=1)))
    in_lead = np.array([term.start < len(claim.lead) for term in matches.terms])
    if not (claim.answers_question or claim.sentence.is_cell):
        weights = weights * np.where(in_lead, _LEAD_SHARE, 1)
    elif in_lead.any() and not in_lead.all():
        # A one-word answer must not drown in its question.
        weights[~in_lead] *= max(1, 0.5 * weights[in_lead].sum() / weights[~in_lead].sum())
    return np.asarray(weights / weights.sum())


def select(
    claim: ClaimText, matches: Matches, topic: Array, index: EvidenceIndex, first: int | None = None
) -> Selection:
    """Greedily, by what each statement adds, with credit for saying the same things another way.

    `topic` is how well each statement matches the claim's hint. `first` is chosen in any case.
    """
    covered = np.maximum(matches.in_text, _HEADING_SHARE * matches.in_headings) ** 1.5
    weights = term_weights(claim, matches, covered)
    relevance = weights @ covered
    by_passage = weights @ index.by_passage(covered)
    # What all statements share, such as common words or their passage's title, doesn't rank them.
    own = 0.5 * relevance + 0.5 * (weights @ matches.in_text**1.5)
    fit = own * (0.6 + 0.4 * by_passage[index.passage_of] / max(by_passage.max(), 1e-6))
    fit = fit + 0.08 * topic
    best = np.argsort(-fit, kind="stable")[:_CANDIDATES]
    reworded = relevance.max() < _PLAINLY_FOUND and weights @ covered.max(1) < _ALL_FOUND
    if reworded and len(best) > 2:
        likeliest = best[:_COMPARED_BY_MEANING]
        closeness = index.closeness(claim.text, likeliest.tolist())
        fit[likeliest] += 0.5 * (closeness - closeness.max() + 0.35).clip(0)
    pool = {
        *best.tolist(),
        *(covered + 0.01 * fit).argmax(1).tolist(),
        *([] if first is None else [first]),
    }
    # Ties go by text, so that the passages' order changes nothing.
    candidates = np.array(sorted(pool, key=lambda at: (index.statements[at].text, at)))

    room = min(50 + 1.5 * matches.tokens + 30 * claim.answers_question, _MOST_TOKENS)
    chosen: list[int] = []
    so_far, spent = np.zeros(len(weights)), 0
    while len(candidates):
        added = weights @ (covered[:, candidates] - so_far[:, None]).clip(0)
        beside = np.isin(candidates, [at + step for at in chosen for step in (-1, 1)])
        beside &= np.isin(index.passage_of[candidates], index.passage_of[chosen])
        # A close second may be the neighbouring row or plan that the claim was mixed up with.
        rivalry = fit[candidates] * (fit[candidates] / max(fit.max(), 1e-6)) ** 2
        gain = added + 0.3 * rivalry + beside * (0.015 + 0.1 * fit[candidates])
        shown = {index.statements[at].headings for at in chosen}
        is_new = np.array([index.statements[at].headings not in shown for at in candidates])
        cost = index.tokens[candidates] + is_new * index.heading_tokens[candidates]
        if chosen:
            worth = gain * (30 / (cost + 10)) ** 0.4 * (cost <= room - spent)
        else:
            worth = fit[candidates] * (30 / (cost + 30)) ** 0.1 + (candidates == first)
        pick = int(worth.round(5).argmax())
        # While the evidence is short and may not hold the point, more of it is cheap insurance.
        wants_more = claim.answers_question or (spent < _FEW_TOKENS and weights @ so_far < 0.9)
        if chosen and worth[pick] < _LEAST_GAIN * (0.25 if wants_more else 1):
            break
        chosen.append(int(candidates[pick]))
        said = index.statements[chosen[-1]]
        spent += cost[pick]
        so_far = np.maximum(so_far, covered[:, chosen[-1]])
        candidates = candidates[[not _repeats(index.statements[at], said) for at in candidates]]
    return Selection(chosen, relevance, weights)


def _repeats(statement: Statement, said: Statement) -> bool:
    is_long = len(statement.text) > 60 and not statement.is_field
    return statement.text == said.text and (is_long or statement.headings == said.headings)
