import numpy as np
import pytest

import haludet
from haludet import Detector, HaludetError
from haludet.metrics.classification import auroc
from haludet.reading.reader import Reader
from haludet.training.recipes import RECIPES, load_recipe
from tests import tiny

ROWS, FRESH = tiny.toy_rows(120), tiny.toy_rows(60, seed=3)
LABELS = np.array([row["label"] for row in FRESH])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([row | {"spans": None} for row in ROWS[:30]], "needs 100 labelled rows, and there are 30"),
        (tiny.toy_rows(400)[::2], "both classes"),
        ([row | {"spans": None} for row in tiny.toy_rows(400)[1::2]], "both classes"),
        ([{"answer": "a", "Correct": "yes"}], "correct=Correct"),
        ([{"answer": "a", "label": "maybe"}], "Row 1.*unclear"),
    ],
)
def test_unusable_rows_are_refused_plainly(model, rows, message):
    with pytest.raises(HaludetError, match=message):
        haludet.train(rows, model("llama"))


def test_the_paper_recipe_trains_saves_and_never_doubts(model, tmp_path):
    (tmp_path / "small.toml").write_text(
        'base = "paper"\n[answers.network]\nwidth = 16\nlayers = 1\nepochs = '
        "12\nwarmup_epochs = 1\nlearning_rate = 0.005\n"
    )
    # The paper reads the last token, so the telling word must come last.
    rows, fresh = (
        [row | {"answer": row["answer"].removesuffix(", then.")} for row in part]
        for part in (ROWS, FRESH)
    )
    trained = haludet.train(rows, model("llama"), tmp_path / "small.toml")
    assert len(trained.checkers[0].state.answer_heads["none"].stack.members) == 7
    trained.save_pretrained(tmp_path / "paper")
    verdicts = Detector.from_pretrained(tmp_path / "paper").check_many(fresh)
    assert auroc(LABELS, np.array([v.probability for v in verdicts])) > 0.75
    assert {v.verdict for v in verdicts} == {"faithful", "hallucinated"}
    assert all(v.spans[0].text == v.answer for v in verdicts if v.verdict == "hallucinated")


def test_a_span_only_detector_is_not_faithful_until_calibrated(model):
    detector = haludet.train([row | {"label": None} for row in ROWS[1::2]], model("xlm-roberta"))
    assert {v.verdict for v in detector.check_many(FRESH)} == {"unsure"}
    assert "faithful" in {
        v.verdict for v in haludet.calibrate(detector, tiny.toy_rows(100, seed=4)).check_many(FRESH)
    }


def test_the_boundary_recipe_learns_spans_past_debris(model, tmp_path):
    recipe = RECIPES["boundary"].with_settings(
        boundary={"runs": 2, "epochs": 12, "learning_rate": 3e-3}
    )
    haludet.train(ROWS, model("xlm-roberta"), recipe).save_pretrained(tmp_path / "b")
    rows = [row | {"answer": "<0x0A>" + row["answer"]} for row in FRESH[1::2]]
    verdicts = Detector.from_pretrained(tmp_path / "b").check_many(rows, all_spans=True)
    assert np.mean([any(span.text.isdigit() for span in v.spans) for v in verdicts]) > 0.7


def test_calibration_adds_a_language_without_retraining(detector):
    french = [row | {"lang": "fr"} for row in tiny.toy_rows(100, seed=5)]
    calibrated = haludet.calibrate(detector, french)
    assert calibrated.checkers[0].state.answer_heads is detector.checkers[0].state.answer_heads
    assert (
        detector.check_many(french[:1])[0].verdict,
        calibrated.check_many(french[:1])[0].verdict,
    ) == ("unsure", "faithful")
    with pytest.raises(HaludetError, match="needs 10 right"):
        haludet.calibrate(detector, french[:8])


def test_training_warns_of_a_shortcut(model, caplog):
    rows = [row | {"answer": row["answer"] + " And more." * row["label"]} for row in ROWS]
    haludet.train(
        rows,
        model("llama"),
        RECIPES["default"].with_settings(spans=False, answers={"network": False}),
    )
    assert "learned style" in caplog.text


@pytest.mark.parametrize(
    ("recipe", "answer", "primed", "chat"),
    [
        ("default", "Oslo", True, False),
        ("default", "I believe that it is held in Oslo.", False, True),
        ("paper", "Oslo", False, False),
    ],
)
def test_the_prompt_suits_the_answers_and_the_recipe(recipe, answer, primed, chat):
    rows = [haludet.Record(question="Where?", answer=answer)]
    spec = Reader(
        RECIPES[recipe].reader_spec(rows, model="HuggingFaceTB/SmolLM2-135M-Instruct")
    ).spec
    assert (spec.primed, bool(spec.chat)) == (primed, chat)


def test_a_recipe_with_an_unknown_field_is_refused(tmp_path):
    (tmp_path / "r.toml").write_text("[answers]\nprobs = false")
    with pytest.raises(HaludetError, match=r"answers\.probs"):
        load_recipe(tmp_path / "r.toml")


def test_calibration_leaves_other_languages_and_the_rates_as_they_were(detector):
    french = [row | {"lang": "fr"} for row in tiny.toy_rows(100, seed=5)]
    before = haludet.calibrate(detector, french, false_alarms=0.05)
    after = haludet.calibrate(before, tiny.toy_rows(100, seed=6))
    assert after.check_many(french) == before.check_many(french)
    assert after.check_many(FRESH) != before.check_many(FRESH)
    assert after.checkers[0].state.calibration.rates.false_alarms == 0.05


def test_a_calibration_that_leaves_nearly_everything_unsure_must_be_asked_for(detector):
    rows = [
        row | {"label": number // 2 % 2} for number, row in enumerate(tiny.toy_rows(100, seed=7))
    ]
    with pytest.raises(HaludetError, match="--allow-unsure"):
        haludet.calibrate(detector, rows)
    verdicts = haludet.calibrate(detector, rows, allow_unsure=True).check_many(FRESH)
    assert {verdict.verdict for verdict in verdicts} == {"unsure"}
