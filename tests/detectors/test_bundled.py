"""The bundled detectors with their real readers."""

import json
from pathlib import Path

import pytest

EVERYDAY = [
    json.loads(line) for line in (Path(__file__).parents[2] / "examples/everyday.jsonl").open("rb")
]
EVIDENCE = "The Aster Tower was completed in 1974 and was designed by Mira Holt."
FILLER = [
    f"In {place}, the {thing} draws visitors through most of the summer, although locals "
    "prefer the quiet weeks of autumn."
    for place in (
        "the north",
        "the valley",
        "the old harbour",
        "the hills",
        "the capital",
        "the marshes",
    )
    for thing in (
        "flower market",
        "boat race",
        "cheese fair",
        "open-air theatre",
        "railway museum",
        "kite festival",
    )
]


def test_everyday_answers_with_context_are_mostly_judged_rightly(bundled):
    rows = [row for row in EVERYDAY if "context" in row]
    pairs = [
        (row["label"], verdict.verdict)
        for row, verdict in zip(rows, bundled.check_many(rows), strict=True)
    ]
    assert pairs.count((0, "hallucinated")) + pairs.count((1, "faithful")) <= 2
    assert pairs.count((1, "hallucinated")) >= 13 and pairs.count((0, "faithful")) >= 15


def test_rows_are_routed_and_scored_alike_in_any_batch(bundled):
    rows = [row for row in EVERYDAY if "context" not in row]
    together = bundled.check_many(rows)
    assert [v.detector for v in together] == ["english"] * 6 + ["multilingual"] * 2
    assert "faithful" not in [v.verdict for v in together[6:]]
    alone = [bundled.check_many([row])[0].probability for row in EVERYDAY]
    assert [v.probability for v in bundled.check_many(EVERYDAY)] == pytest.approx(alone, abs=0.02)


@pytest.mark.parametrize(("passages", "place"), [(7, 0), (16, 8), (160, 160)])
def test_a_verdict_holds_wherever_the_evidence_lies(bundled, passages, place):
    context = (FILLER * 5)[:passages]
    context.insert(place, EVIDENCE)
    rows = [
        {
            "question": "When was the Aster Tower completed?",
            "answer": f"It was completed in {year}.",
            "context": context,
        }
        for year in (1974, 1991)
    ]
    right, wrong = bundled.check_many(rows)
    assert (right.verdict, wrong.verdict) == ("faithful", "hallucinated")
    assert "1991" in wrong.spans[0].text


def test_an_answer_may_draw_on_passages_in_different_windows(bundled):
    context = [EVIDENCE, *FILLER, "The tower's lift carries twelve people."]
    answer = "The Aster Tower was designed by Mira Holt. Its lift carries twelve people."
    assert bundled.check(answer=answer, context=context).verdict == "faithful"


@pytest.mark.parametrize("first", [True, False])
def test_a_false_sentence_is_found_at_either_end_of_a_long_answer(bundled, first):
    false = "The Aster Tower was completed in 1991 and was designed by Paul Renner."
    parts = [false, *FILLER[:18]] if first else [*FILLER[:18], false]
    verdict = bundled.check(answer=" ".join(parts), context=[EVIDENCE, *FILLER[:18]])
    assert verdict.verdict == "hallucinated"
    assert any("1991" in span.text or "Renner" in span.text for span in verdict.spans)
