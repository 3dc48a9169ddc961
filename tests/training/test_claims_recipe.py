import itertools
import json
import random

import pytest

import haludet
from haludet import Detector, HaludetError
from haludet.evaluation.evaluate import evaluate
from tests import tiny

FRESH = tiny.toy_claim_rows(40, seed=1)


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("claims") / "prices"
    haludet.train(tiny.toy_claim_rows(120), model("deberta"), "claims").save_pretrained(folder)
    return folder


def test_the_recipe_learns_whether_where_and_by_which_passage(folder):
    result = evaluate(Detector.from_pretrained(folder), FRESH)
    assert result.answers["all"]["auroc"].value > 0.95
    assert result.answers["all"]["word_novelty_auroc"].value == 1
    figures = {name: figure.value for name, figure in result.claims.items()}
    assert figures["claim_auroc"] > 0.95 and figures["character_f1"] > 0.9
    assert figures["deciding_passage_quoted_first"] == 1


def test_its_detector_needs_evidence(folder):
    verdict = Detector.from_pretrained(folder).check(answer="A pen costs $12.")
    assert verdict.verdict == "unchecked" and "needs evidence" in verdict.reason


def test_a_claims_score_does_not_depend_on_its_batch(folder):
    detector = Detector.from_pretrained(folder, precision="float32")
    rows = [FRESH[0] | {"answer": "A hat costs " + "a lot more than " * 20 + "$5."}, *FRESH[:6]]
    alone = [detector.check_many([row])[0].probability for row in rows]
    assert [v.probability for v in detector.check_many(rows)] == pytest.approx(alone, abs=1e-4)


def test_the_claims_of_a_long_answer_all_reach_a_workbook(folder, command, jsonl, tmp_path):
    import openpyxl

    row = FRESH[0] | {"answer": " ".join([FRESH[0]["answer"]] * 120)}
    assert (
        command("check", jsonl([row]), "--detector", folder, "--out", tmp_path / "o.xlsx")[0] == 0
    )
    cells = dict(zip(*openpyxl.load_workbook(tmp_path / "o.xlsx").active.values, strict=True))
    assert len(json.loads(cells["claims"]) + json.loads(cells["claims_2"])) == 240


@pytest.mark.parametrize(
    ("change", "reader", "message"),
    [
        ({"context": None, "passage": None}, "deberta", "rows with evidence"),
        ({"spans": None}, "deberta", "add spans"),
        ({}, "llama", "needs an encoder"),
    ],
)
def test_what_it_cannot_learn_from_is_refused(model, change, reader, message):
    with pytest.raises(HaludetError, match=message):
        haludet.train([row | change for row in tiny.toy_claim_rows(120)], model(reader), "claims")


def test_any_answer_and_evidence_give_offsets_that_hold(folder):
    pieces = [
        "**", "\n", "\n- ", "# ", "|a|b|\n|-|-|\n|", "|", "✓", "[1]", "```", "Karadžić ", "中文。", "ก่อน",
        "👩‍👩‍👧 ", "e\u0301 ", "A pen costs ", "It is ", "$12", "-3 °C", "2 × 3 = ", "2025-13-45", "25:61",
        "0", "1e9", "I paid ", "?", ". ", ": ", '{"a": ', '"b"', "}", "null", ",", "Step 1: ", "\u200b",
    ]  # fmt: skip
    rng = random.Random(0)

    def text():
        return "".join(rng.choices(pieces, k=rng.randint(1, 9)))

    rows = [{"question": text(), "answer": text(), "context": [text(), text()]} for _ in range(150)]
    verdicts = Detector.from_pretrained(folder).check_many(rows, all_spans=True)
    assert sum(bool(verdict.claims) for verdict in verdicts) > 75
    for row, verdict in zip(rows, verdicts, strict=True):
        assert "NaN" not in json.dumps(verdict.model_dump())
        assert all(a.end <= b.start for a, b in itertools.pairwise(verdict.spans)), row
        for part in (*verdict.claims, *verdict.spans):
            assert row["answer"][part.start : part.end] == part.text != ""
        for quote in (quote for claim in verdict.claims for quote in claim.evidence):
            assert row["context"][quote.passage][quote.start : quote.end] == quote.text
