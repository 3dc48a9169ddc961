"""Locating errors by the evidence and by the answer's own wording together."""

import numpy as np

from haludet.metrics.spans import paint, runs
from haludet.probing.spans.decoding import as_profile, best_for_iou, whole_graphemes
from haludet.records.verdict import Span, Verdict

_LEAST_BY_WORDING = 0.05
"""So that the wording alone can't excuse what the evidence contradicts."""


def with_joined_spans(by_evidence: Verdict, by_wording: Verdict) -> Verdict:
    """A geometric mean, in which text that the evidence supports stays unmarked however it looks."""
    answer = by_evidence.answer
    evidence, wording = (paint(len(answer), each.profile) for each in (by_evidence, by_wording))
    both = evidence * wording.clip(_LEAST_BY_WORDING)
    if not both.any():
        return by_evidence
    chances = whole_graphemes(answer, np.sqrt(both))
    spans = [
        Span(start=a, end=b, text=answer[a:b], probability=round(float(chances[a:b].mean()), 6))
        for a, b in runs(best_for_iou(chances))
    ]
    return by_evidence.model_copy(update={"spans": spans, "profile": as_profile(chances)})
