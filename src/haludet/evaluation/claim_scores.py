"""Figures below the level of answers: by character, and by claim. Both need rows with spans."""

from collections.abc import Sequence

import numpy as np

from haludet.arrays import Array
from haludet.metrics.classification import weighted_auroc, weighted_f1
from haludet.metrics.intervals import Figure, bootstrap, weighted_mean
from haludet.metrics.spans import labelled_characters, labelled_kind, paint
from haludet.metrics.splits import group_ids
from haludet.records.record import Record
from haludet.records.text import WORD, fold, words
from haludet.records.verdict import Verdict

_WRONG = ("contradicted", "unsupported")


def _new_characters(record: Record) -> Array:
    """The model-free baseline: marks the words that are in neither the evidence nor the question."""
    known = {*words(record.evidence), *words(record.question)}
    new = (
        (word.start(), word.end(), 1.0)
        for word in WORD.finditer(record.answer)
        if fold(word[0]) not in known
    )
    return paint(len(record.answer), new) > 0


def character_figures(
    records: Sequence[Record], verdicts: Sequence[Verdict], row_weights: Array | float = 1
) -> dict[str, Figure]:
    """Precision, recall and F1 over all characters. Spans count if their answer's risk is over 0.5."""
    counts = []
    for record, verdict in zip(records, verdicts, strict=True):
        truth, new = labelled_characters(record)[0], _new_characters(record)
        likely = (verdict.probability or 0) > 0.5
        marked = paint(len(truth), [(s.start, s.end, likely) for s in verdict.spans]) > 0
        counts.append([part.sum() for part in (truth, marked, truth & marked, new, truth & new)])

    def figures(weights: Array) -> dict[str, Array]:
        wrong, marked, hits, new, new_hits = (weights * row_weights @ np.array(counts)).T
        return {
            "character_f1": 2 * hits / (wrong + marked),
            "character_precision": hits / marked,
            "character_recall": hits / wrong,
            "word_novelty_character_f1": 2 * new_hits / (wrong + new),
        }

    return bootstrap(figures, group_ids(records))


def claim_figures(records: Sequence[Record], verdicts: Sequence[Verdict]) -> dict[str, Figure]:
    """A claim is wrong if a labelled span overlaps it. Empty when no row has claims.

    `span_kinds` and `passage` columns, where there are any, give each error's kind and deciding passage.
    """
    rows, groups = [], []
    for record, verdict, group in zip(records, verdicts, group_ids(records), strict=True):
        truth, new = labelled_characters(record)[0], _new_characters(record)
        for claim in verdict.claims:
            own = slice(claim.start, claim.end)
            kind = labelled_kind(record, claim.start, claim.end)
            passage = record.extra.get("passage")
            quoted = claim.evidence[0].passage if claim.evidence else None
            groups.append(group)
            rows.append(
                [
                    truth[own].any(),
                    claim.probability,
                    new[own].sum(),
                    claim.verdict in _WRONG,
                    claim.verdict == "supported",
                    np.nan if kind is None else kind == claim.verdict,
                    quoted == passage if isinstance(passage, int) else np.nan,
                ]
            )
    if not rows:
        return {}
    wrong, chance, novelty, caught, cleared, same_kind, same_passage = np.array(rows, float).T

    def figures(weights: Array) -> dict[str, Array]:
        def among(values: Array, chosen: Array) -> Array:
            return weighted_mean(weights, np.nan_to_num(values), (chosen > 0) & ~np.isnan(values))

        return {
            "claim_auroc": weighted_auroc(weights, wrong, chance),
            "word_novelty_claim_auroc": weighted_auroc(weights, wrong, novelty),
            "claim_f1": weighted_f1(weights, wrong, caught),
            "wrong_claims_caught": among(caught, wrong),
            "wrong_claims_called_supported": among(cleared, wrong),
            "right_claims_called_supported": among(cleared, 1 - wrong),
            "right_claims_called_wrong": among(caught, 1 - wrong),
            "kind_agrees": among(same_kind, wrong * caught),
            "deciding_passage_quoted_first": among(same_passage, wrong),
        }

    return bootstrap(figures, np.array(groups))
