"""Checks for test suites: `assert_faithful`, and the score behind the RAGAS and DeepEval metrics."""

import threading
from functools import cache
from typing import Any

from haludet.detectors.detector import Detector
from haludet.errors import HaludetError
from haludet.records.verdict import Verdict
from haludet.reports.terminal import verdict_text

_SCORES = {"faithful": 1.0, "unsure": 0.5, "hallucinated": 0.0}
_LOADING = threading.Lock()


@cache
def _bundled() -> Detector:
    return Detector.from_pretrained()


def _verdict(detector: Detector | None, **row: Any) -> Verdict:
    with _LOADING:  # Both frameworks score many rows at once, and one copy of the models will do.
        detector = detector or _bundled()
    return detector.check(**row)


def scored(detector: Detector | None, **row: Any) -> tuple[float, str]:
    """1 for faithful, 0.5 for unsure and 0 for hallucinated, with the claims and their evidence."""
    verdict = _verdict(detector, **row)
    if verdict.verdict == "unchecked":
        raise HaludetError(f"The answer could not be checked. {verdict.reason}")
    return _SCORES[verdict.verdict], verdict_text(verdict)


def assert_faithful(
    answer: Any,
    context: Any,
    *,
    question: Any = "",
    history: Any = None,
    lang: str | None = None,
    allow_unsure: bool = False,
    detector: Detector | None = None,
) -> Verdict:
    """Fail, showing each doubtful claim and its evidence, unless `context` supports `answer`.

    With `allow_unsure`, only a hallucinated or unchecked answer fails. Without a `detector`, the
    bundled ones are loaded once for all tests.
    """
    __tracebackhide__ = True  # pytest then points at the test's own line.
    row = {"answer": answer, "context": context, "question": question, "history": history}
    verdict = _verdict(detector, **row, lang=lang)
    if verdict.verdict == "faithful" or (allow_unsure and verdict.verdict == "unsure"):
        return verdict
    raise AssertionError(verdict_text(verdict))
