"""haludet as a DeepEval metric. Importing it turns DeepEval's telemetry off by default."""

import asyncio
import os
from typing import Any

from haludet.detectors.detector import Detector
from haludet.integrations.testing import scored

os.environ.setdefault("DEEPEVAL_TELEMETRY_OPT_OUT", "1")

from deepeval.errors import MissingTestCaseParamsError  # type: ignore[import-not-found]
from deepeval.metrics import BaseMetric  # type: ignore[import-not-found]


def _passage(item: Any) -> Any:
    return item if isinstance(item, str) else {"text": item.context, "source": item.source}


class FaithfulnessMetric(BaseMetric):  # type: ignore[misc]
    """1 for a faithful answer, 0.5 for an unsure one, and 0 for a hallucinated one."""

    def __init__(self, threshold: float = 1.0, detector: Detector | None = None) -> None:
        # DeepEval copies a metric for each test case, from the attributes named like these arguments.
        self.threshold, self.detector = threshold, detector
        self.evaluation_model = "haludet"

    def measure(self, test_case: Any, *_: Any, **__: Any) -> float:
        retrieved = test_case.retrieval_context
        if (context := test_case.context if retrieved is None else retrieved) is None:
            raise MissingTestCaseParamsError("haludet needs a retrieval_context or a context.")
        row = {"answer": test_case.actual_output, "question": test_case.input}
        self.score, self.reason = scored(self.detector, **row, context=list(map(_passage, context)))
        self.success = self.score >= self.threshold
        return self.score

    async def a_measure(self, test_case: Any, *_: Any, **__: Any) -> float:
        return await asyncio.to_thread(self.measure, test_case)

    @property
    def __name__(self) -> str:
        return "Faithfulness (haludet)"
