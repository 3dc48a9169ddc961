import json
import random

import pytest

from haludet.data.claim_edits import CONTRADICTING, HARMLESS
from haludet.data.minimal_pairs import minimal_pairs
from haludet.formats.rows import usable_records
from haludet.training.twins import with_spans_from_twins

POLICY = (
    "Unworn items may be returned within 30 days. Faulty items are repaired within 90 days. "
    "Refunds reach the original payment method promptly. Gift cards never expire, which makes them "
    "a popular present."
)
CLAIM = (
    "You may return unworn items within 30 days, and refunds reach your original payment method."
)


@pytest.mark.parametrize(
    ("name", "claim", "expected"),
    [
        ("neighbour's value", CLAIM, {CLAIM.replace("30", "90")}),
        ("unit", CLAIM, {CLAIM.replace("days", unit) for unit in ("hours", "weeks")}),
        ("modality", CLAIM, {CLAIM.replace("may", word) for word in ("must", "will always")}),
        ("negation", "Faulty items are repaired.", {"Faulty items are not repaired."}),
        ("negation", "If items are faulty we repair them.", set()),
        ("opposite", "Gift cards never expire.", {"Gift cards always expire."}),
        ("opposite", "Tickets are cheaper before noon.", set()),
        (
            "same in other words",
            "It takes 3 days or 3,000 hours.",
            {"It takes three days or 3,000 hours."},
        ),
    ],
)
def test_each_edit_changes_what_it_names(name, claim, expected):
    editor = (CONTRADICTING | HARMLESS)[name]
    edits = (edit for seed in range(12) for edit in editor(claim, POLICY, random.Random(seed)))
    assert {edit.applied(claim) for edit in edits} == expected


def twins(rows, seeds=30):
    made = [
        r for seed in range(seeds) for r in minimal_pairs(usable_records(rows), 3, seed).records
    ]
    return list(zip(made[::2], made[1::2], strict=True))


def test_a_pair_differs_in_its_claim_or_its_evidence_and_says_where():
    pairs = twins([{"answer": CLAIM, "context": POLICY, "label": 0, "lang": "en"}], 60)
    assert {wrong.extra["edit"] for _, wrong in pairs} >= {
        "number",
        "unit",
        "dropped evidence",
        "number in the evidence",
    }
    for right, wrong in pairs:
        (start, end, _), kind = wrong.spans[0], wrong.extra["span_kinds"][0][2]
        assert (right.label, wrong.label, right.group) == (0, 1, wrong.group)
        assert right.evidence == POLICY and (wrong.answer == CLAIM) == (wrong.evidence != POLICY)
        assert CLAIM.startswith(wrong.answer[:start]) and CLAIM.endswith(wrong.answer[end:])
        assert (kind == "unsupported") == (wrong.extra["edit"] == "dropped evidence")


def test_a_wrong_sentence_is_never_taken_for_a_right_one():
    answer = f"Faulty items are repaired within 10 days of purchase. {CLAIM}"
    pairs = twins([{"answer": answer, "context": POLICY, "label": 1, "spans": [[33, 40]]}])
    assert pairs and not any("Faulty" in right.answer for right, _ in pairs)
    assert not any(
        "10 days of" in right.answer for right, _ in twins([{"answer": answer, "context": POLICY}])
    )


def test_json_gives_neighbours_values_and_changed_flags():
    plans = [{"name": "Basic", "seats": 5, "parking": True}, {"name": "Pro", "seats": 50}]
    row = {"answer": "The Basic plan also comes with free parking.", "label": 0}
    pairs = twins([row | {"context": json.dumps(plans)}])
    said = {(right.answer, wrong.answer) for right, wrong in pairs}
    assert ("The seats of Basic is 5.", "The seats of Basic is 50.") in said
    flags = {
        (json.loads(w.evidence)[0]["parking"], w.extra["span_kinds"][0][2])
        for _, w in pairs
        if "flag" in w.extra["edit"]
    }
    assert flags == {(False, "contradicted"), (None, "unsupported")}


def test_the_command_makes_pairs_from_rows_without_answers(command, jsonl, tmp_path):
    out = tmp_path / "pairs.jsonl"
    assert (
        command("data", "synthesize", jsonl([{"context": POLICY}]), "--claims", 4, "--out", out)[0]
        == 0
    )
    rows = [json.loads(line) for line in out.open()]
    assert len(rows) >= 6 and [row["label"] for row in rows[:2]] == [0, 1]
    assert {row["labelled_by"] for row in rows} == {"scripted edit"}


def test_the_command_makes_pairs_from_a_folder_of_documents(command, tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/returns.md").write_text(f"# Returns\n\n{POLICY}")
    out = tmp_path / "pairs.jsonl"
    assert command("data", "synthesize", tmp_path / "docs", "--claims", 4, "--out", out)[0] == 0
    rows = [json.loads(line) for line in out.open()]
    assert len(rows) >= 6 and {(row["group"], row["lang"]) for row in rows} == {
        ("returns.md", "en")
    }


def test_a_wrong_answer_gets_its_span_from_a_right_twin():
    answers = [CLAIM, CLAIM.replace("unworn", "worn"), "Nothing at all can be sent back to us."]
    rows = [
        {"answer": answer, "context": POLICY, "label": int(at > 0)}
        for at, answer in enumerate(answers)
    ]
    _, twin, other = with_spans_from_twins(usable_records(rows))
    assert [twin.answer[a:b] for a, b, _ in twin.spans] == ["worn"] and other.spans is None
