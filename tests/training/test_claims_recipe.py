import itertools
import json
import random

import numpy as np
import pytest

import haludet
from haludet import Detector, HaludetError
from haludet.evaluation.evaluate import evaluate
from haludet.metrics.classification import auroc
from haludet.reading.cache import ReadingCache
from haludet.training import claim_scale, claims, tuning
from haludet.training.recipes import RECIPES
from haludet.training.tuning_loss import loss_of
from tests import tiny

ROWS, FRESH = tiny.toy_claim_rows(120), tiny.toy_claim_rows(40, seed=1)
QUICK = RECIPES["claims"].with_settings(
    claims={"learning_rate": 5e-3, "epochs": 10, "batch_tokens": 200}
)


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("claims") / "prices"
    haludet.train(ROWS, model("deberta"), QUICK).save_pretrained(folder)
    return folder


def test_the_recipe_learns_whether_where_and_by_which_passage(folder):
    result = evaluate(Detector.from_pretrained(folder), FRESH)
    assert result.answers["all"]["auroc"].value > 0.95
    assert result.answers["all"]["word_novelty_auroc"].value == 1
    figures = {name: figure.value for name, figure in result.claims.items()}
    assert figures["claim_auroc"] > 0.95 and figures["character_f1"] > 0.9
    assert figures["deciding_passage_quoted_first"] == 1


@pytest.mark.parametrize(("reader", "layers"), [("xlm-roberta", 1), ("modernbert", 2)])
def test_the_upper_layers_of_any_encoder_learn_from_answer_labels_alone(model, reader, layers):
    rows = [row | {"spans": None, "passage": None} for row in ROWS]
    detector = haludet.train(rows, model(reader), QUICK.with_settings(claims={"layers": layers}))
    changed = {name.split(".")[0] for name in detector.checkers[0].state.verifier.tuning.changes}
    assert changed == {"1", "2"} if layers == 2 else changed == {"2"}
    assert evaluate(detector, FRESH).claims["claim_auroc"].value > 0.9


def test_thresholds_come_from_rows_that_it_did_not_learn_from(model, monkeypatch):
    learned, lessons_from = [], claims.lessons_from

    def watched(records, preparer):
        learned.extend(list(record.passages) for record in records)
        return lessons_from(records, preparer)

    monkeypatch.setattr(claims, "lessons_from", watched)
    brief = QUICK.with_settings(claims={"epochs": 0.1})
    pool = (
        haludet.train(ROWS, model("deberta"), brief).checkers[0].state.calibration.pools["context"]
    )
    unseen = [row for row in ROWS if row["context"] not in learned]
    assert len(unseen) == len(pool.right) + len(pool.wrong) == 24


def test_a_killed_run_goes_on_and_ends_as_an_unbroken_one(model, monkeypatch):
    recipe, steps = QUICK.with_settings(claims={"epochs": 0.5, "layers": 2}), []

    def weights():
        detector = haludet.train(ROWS, model("deberta"), recipe, precision="float32")
        return detector.checkers[0].state.verifier.tuning.heads

    def killed_at_the_fifth(*arguments):
        steps.append(arguments)
        if len(steps) == 5:
            raise KeyboardInterrupt
        return loss_of(*arguments)

    unbroken = weights()
    monkeypatch.setattr(tuning, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(tuning, "loss_of", killed_at_the_fifth)
    with pytest.raises(KeyboardInterrupt):
        weights()
    assert len(list(ReadingCache().checkpoints.iterdir())) == 1
    for name, resumed in weights().items():
        assert resumed == pytest.approx(unbroken[name], abs=1e-5)
    assert not any(ReadingCache().checkpoints.iterdir())
    killed, steps[:] = len(steps), [None] * 5
    weights()
    assert killed == len(steps) - 5 + 1  # Only the step that was cut short ran twice.


def test_a_detector_goes_on_learning_from_where_it_was(folder, command, jsonl, tmp_path):
    """One small step could not teach a new verifier anything."""
    recipe = tmp_path / "little.toml"
    recipe.write_text('base = "claims"\n[claims]\nepochs = 0.05\nlayers = 1\n')
    rows, out = jsonl(tiny.toy_claim_rows(120, seed=2)), tmp_path / "adapted"
    assert command("train", rows, "--from", folder, "--recipe", recipe, "--out", out)[0] == 0
    before, after = (Detector.from_pretrained(each) for each in (folder, out))
    old, new = (each.checkers[0].state.verifier.tuning.changes for each in (before, after))
    assert {name[0] for name in old if (old[name] != new[name]).any()} == {"2"}
    assert evaluate(after, FRESH).answers["all"]["auroc"].value > 0.95
    code, _, message = command("train", rows, "--from", folder, "--reader", "x", "--out", out / "b")
    assert code == 2 and "either a reader" in message


def test_a_teacher_alone_can_teach_where_the_error_is(folder, model):
    rows = [row | {"answer": row["answer"].partition(". ")[2], "spans": None} for row in ROWS]
    rows = [row | {"answer": row["answer"].replace("costs", "now costs you")} for row in rows]
    recipe = QUICK.with_settings(claims={"teacher": str(folder)})
    wrong = [row for row in FRESH if row["label"]]
    verdicts = haludet.train(rows, model("deberta"), recipe).check_many(wrong, all_spans=True)
    found = [
        v.spans[-1].text == row["answer"][-4:-1] for v, row in zip(verdicts, wrong, strict=True)
    ]
    assert sum(found) >= 16


@pytest.mark.parametrize(
    ("plain", "doubted", "limit"), [(900, 600, -1.0), (100, 600, None), (900, 99, None)]
)
def test_a_screen_must_be_safe_and_worth_it(plain, doubted, limit):
    by_screen, by_verifier = np.array([[-3.0, -3.0]] * plain + [[-1.0, 2.0]] * doubted).T
    assert claim_scale._clearing_limit(by_screen, by_verifier) == limit


def test_a_screen_spares_the_verifier_the_plain_claims(model, monkeypatch, tmp_path):
    monkeypatch.setattr(claim_scale, "_FEWEST_DOUBTED", 5)
    recipe = QUICK.with_settings(claims={"screen": model("xlm-roberta")})
    haludet.train(ROWS, model("deberta"), recipe).save_pretrained(tmp_path / "screened")
    detector = Detector.from_pretrained(tmp_path / "screened")
    assert model("xlm-roberta") in [spec.model for spec in detector.readers()]
    chances = np.array([verdict.probability for verdict in detector.check_many(FRESH)])
    assert auroc(np.array([row["label"] for row in FRESH]), chances) > 0.95
    verifier = detector.checkers[0].models.verifier
    assert 0 < verifier.reader.tokens_run < 0.5 * verifier.screen.reader.tokens_run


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
        ({}, "albert", "share their weights"),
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
