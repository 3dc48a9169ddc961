"""The bundled detectors against a folder."""

import json

import pytest

from haludet import Detector, HaludetError
from haludet.detectors.detector import Router
from haludet.detectors.searching import open_library

FILES = {
    "returns.md": "# Returns\n\n## Shoes\n\nUnworn shoes can be returned within 30 days of delivery.",
    "delivery.txt": "Orders ship within two working days. Delivery costs $4.95.",
    "scan.png": "",
}
RIGHT, WRONG = (f"You can return unworn shoes within {days} days." for days in (30, 90))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "handbook").mkdir()
    for name, text in FILES.items():
        (tmp_path / "handbook" / name).write_text(text)
    return tmp_path / "handbook"


@pytest.fixture
def searching(bundled, folder):
    """It shares the loaded models."""
    detector = Router(bundled.members)
    detector.library = open_library(folder, detector.checkers)
    return detector


def test_a_row_without_evidence_is_checked_against_the_documents(searching):
    right, wrong = searching.check_many([{"answer": RIGHT, "contexts": []}, {"answer": WRONG}])
    assert (right.verdict, wrong.verdict) == ("faithful", "hallucinated")
    quote = wrong.claims[0].evidence[0]
    assert (quote.passage, quote.source) == (None, "returns.md, Returns > Shoes")
    assert "30 days" in quote.text and wrong.reason.startswith("returns.md")


def test_a_row_keeps_its_own_evidence(searching):
    verdict = searching.check(answer=WRONG, context="Unworn shoes can be returned within 90 days.")
    assert verdict.verdict == "faithful" and verdict.claims[0].evidence[0].passage == 0


def test_what_no_document_mentions_is_never_faithful(searching):
    verdict = searching.check(answer="The volcano last erupted in 1783 and buried three villages.")
    assert verdict.claims[0].verdict in ("unsupported", "unsure")


def test_thresholds_for_given_contexts_never_stand_in_for_searched_ones(searching):
    checker = searching.members["english"].checkers[1]
    calibration = checker.state.calibration
    given_only = {name: pool for name, pool in calibration.pools.items() if "documents" not in name}
    checker = checker.with_state(calibration=calibration.model_copy(update={"pools": given_only}))
    detector = Detector("english", [checker])
    detector.library = searching.library
    verdict = detector.check(answer=RIGHT)
    assert verdict.verdict == "unsure" and "folder of documents" in verdict.reason


def test_the_command_reads_an_index_and_names_what_was_not_read(folder, command, jsonl, caplog):
    index = folder.with_suffix(".index")
    assert command("index", folder, "--out", index)[0] == 0
    caplog.clear()
    code, output, messages = command("check", jsonl([{"answer": WRONG}]), "--documents", index)
    assert code == 0 and json.loads(output)["claims"][0]["evidence"][0]["passage"] is None
    assert "scan.png" in messages + caplog.text


def test_documents_need_a_detector_of_claims(folder, detector_folder):
    with pytest.raises(HaludetError, match="checks claims"):
        Detector.from_pretrained(detector_folder, documents=folder)


def test_two_runs_are_compared_against_the_documents(folder, command, jsonl):
    before, after = (
        jsonl([{"id": "a", "answer": x}], f"{len(x)}{x[-8]}.jsonl") for x in (RIGHT, WRONG)
    )
    code, output, _ = command("diff", before, after, "--documents", folder, "--json")
    assert code == 0 and len(json.loads(output)["worse"]) == 1
