import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import haludet
from haludet.detectors.calibration import Calibration, Rates
from haludet.detectors.conditions import Condition
from haludet.training.recipes import RECIPES
from tests import tiny

ROWS = tiny.toy_rows(40, seed=1)
QUICK = RECIPES["default"].with_settings(spans=False, answers={"network": {"epochs": 2}})


def probabilities(verdicts):
    return [verdict.probability for verdict in verdicts]


def test_a_trained_detector_tells_whether_and_where(detector):
    verdicts = detector.check_many(ROWS)
    assert (
        np.mean(
            [
                (v.verdict == "hallucinated") == row["label"]
                for v, row in zip(verdicts, ROWS, strict=True)
            ]
        )
        > 0.9
    )
    flagged = [v for v in verdicts if v.verdict == "hallucinated"]
    assert np.mean([v.spans[0].text.isdigit() for v in flagged]) > 0.8
    assert not any(v.spans for v in verdicts if v.verdict == "faithful")


def test_a_spans_probability_includes_the_answers(detector):
    joint, conditional = (detector.check_many(ROWS[:2], all_spans=flag) for flag in (False, True))
    assert joint[1].spans[0].probability == pytest.approx(
        conditional[1].spans[0].probability * joint[1].probability, abs=1e-5
    )
    assert conditional[0].verdict == "faithful" and conditional[0].spans


@pytest.mark.parametrize(
    ("name", "side"), [("gpt2", "left"), ("llama", "right"), ("xlm-roberta", "left")]
)
def test_a_score_does_not_depend_on_its_batch(model, name, side, tmp_path):
    haludet.train(
        tiny.toy_rows(120), model(name, side), QUICK, precision="float32"
    ).save_pretrained(tmp_path / "d")
    rows = [
        {"question": "Who?", "answer": "a1b"},
        {"question": "Who?", "answer": "word " * 100},
        *ROWS[:6],
    ]
    for precision, tolerance in (("float32", 1e-4), ("auto", 0.02)):
        detector = haludet.Detector.from_pretrained(tmp_path / "d", precision=precision)
        alone = [detector.check_many([row])[0].probability for row in rows]
        assert probabilities(detector.check_many(rows)) == pytest.approx(alone, abs=tolerance)
        assert probabilities(detector.check_many(rows[::-1]))[::-1] == pytest.approx(
            alone, abs=tolerance
        )


def test_odd_answers_get_verdicts_and_harm_no_others(detector):
    odd = [
        {"answer": ""},
        {"answer": " "},
        {"answer": None},
        "text",
        {"answer": "\ud800"},
        {"answer": "a" * 100_001},
    ]
    *unchecked, number, text, neighbour = detector.check_many(
        [*odd, {"answer": 42}, {"answer": "42"}, ROWS[0]]
    )
    assert all(v.verdict == "unchecked" and v.reason and v.probability is None for v in unchecked)
    assert [v.id for v in unchecked] == list("123456")
    assert number.probability == pytest.approx(text.probability, abs=1e-5)
    assert neighbour.probability == pytest.approx(
        detector.check_many(ROWS[:1])[0].probability, abs=1e-4
    )
    assert "answer" not in json.loads(neighbour.model_dump_json())


def test_eight_threads_get_the_serial_results(detector):
    serial = [detector.check_many(ROWS[n::8]) for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert (
            list(pool.map(lambda n: detector.check_many(ROWS[n % 8 :: 8]), range(32))) == serial * 4
        )
    assert not any(block._forward_hooks for block in detector.checkers[0].models.frozen.blocks)


def test_an_unvalidated_language_or_setting_is_never_faithful(detector):
    assert detector.check_many(ROWS[:1])[0].verdict == "faithful"
    swahili, with_context = detector.check_many(
        [ROWS[0] | {"lang": "sw"}, ROWS[0] | {"context": "Some text."}]
    )
    assert swahili.verdict == with_context.verdict == "unsure"
    assert "Swahili" in swahili.reason and "with context" in with_context.reason


def test_checking_leaves_nothing_in_the_cache(detector, tmp_path, monkeypatch):
    monkeypatch.setenv("HALUDET_CACHE", str(tmp_path))
    detector.check_many(ROWS)
    assert not any(tmp_path.iterdir())


def calibration_at(separation, rates, rows=4000):
    rng, condition = np.random.default_rng(0), Condition("question", "short", "en")
    labels = np.arange(2 * rows) % 2
    scores = rng.normal(size=2 * rows) + separation * labels
    fitted = Calibration.fit([condition] * rows, scores[:rows], labels[:rows], rates)
    return np.array([fitted.decide(condition, score).verdict for score in scores[rows:]]), labels[
        rows:
    ]


def test_thresholds_keep_both_rates_on_new_rows():
    kinds, labels = calibration_at(1.0, Rates(false_alarms=0.05, misses=0.2))
    assert (kinds[labels == 0] == "hallucinated").mean() == pytest.approx(0.05, abs=0.02)
    assert (kinds[labels == 1] == "faithful").mean() == pytest.approx(0.2, abs=0.03)


def test_a_length_at_chance_does_not_borrow_the_others_thresholds():
    rng, labels = np.random.default_rng(0), np.arange(1040) % 2
    conditions = [
        Condition("question", "long" if row < 40 else "short", "en") for row in range(1040)
    ]
    scores = rng.normal(size=1040) + labels * np.where(np.arange(1040) < 40, -1, 3)
    fitted = Calibration.fit(conditions, scores, labels, Rates())
    assert [fitted.decide(conditions[row], 9.0).verdict for row in (0, -1)] == [
        "unsure",
        "hallucinated",
    ]


def test_crossed_thresholds_leave_no_doubt_and_chance_leaves_only_doubt():
    assert "unsure" not in calibration_at(5.0, Rates())[0]
    assert set(calibration_at(0.0, Rates())[0]) == {"unsure"}


@pytest.mark.parametrize(("baseline", "verdict"), [(1.0, "hallucinated"), (4.0, "unsure")])
def test_a_condition_is_validated_only_where_it_beats_the_baselines(baseline, verdict):
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    condition = Condition("context", "long", "en")
    scores, other = (rng.normal(size=400) + gap * labels for gap in (2.0, baseline))
    fitted = Calibration.fit([condition] * 400, scores, labels, Rates(), baselines=[other])
    assert fitted.decide(condition, 9.0).verdict == verdict
