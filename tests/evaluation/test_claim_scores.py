import pytest

from haludet import Record, Verdict
from haludet.evaluation.claim_scores import character_figures, claim_figures
from haludet.records.verdict import Claim, Quote, Span


def test_the_figures_match_those_worked_out_by_hand():
    answer = "It is red. It is 5 m."
    record = Record(
        answer=answer,
        context=["It is 4 m.", "It is red."],
        spans=[(17, 20)],
        extra={"passage": 0, "span_kinds": [[17, 20, "contradicted"]]},
    )
    quote = Quote(passage=1, start=0, end=2, text="It")
    claims = [
        Claim(start=0, end=9, text=answer[:9], verdict="supported", probability=0.1),
        Claim(
            start=11,
            end=20,
            text=answer[11:20],
            verdict="contradicted",
            probability=0.9,
            evidence=[quote],
        ),
    ]
    spans = [Span(start=14, end=18, text="is 5", probability=0.9)]
    verdict = Verdict(id="1", verdict="hallucinated", probability=0.9, spans=spans, claims=claims)
    figures = character_figures([record], [verdict]) | claim_figures([record], [verdict])
    assert {name: figure.value for name, figure in figures.items()} == pytest.approx(
        {
            "character_f1": 2 / 7,
            "character_precision": 1 / 4,
            "character_recall": 1 / 3,
            "word_novelty_character_f1": 2 / 4,
            "claim_auroc": 1,
            "word_novelty_claim_auroc": 1,
            "claim_f1": 1,
            "wrong_claims_caught": 1,
            "wrong_claims_called_supported": 0,
            "right_claims_called_supported": 1,
            "right_claims_called_wrong": 0,
            "kind_agrees": 1,
            "deciding_passage_quoted_first": 0,
        }
    )
