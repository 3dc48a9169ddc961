"""haludet as a RAGAS metric. Importing it turns RAGAS's usage reports off by default."""

import asyncio
import os
from typing import Any

from haludet.detectors.detector import Detector
from haludet.integrations.testing import scored

os.environ.setdefault("RAGAS_DO_NOT_TRACK", "true")

from ragas.metrics.base import MetricType, SingleTurnMetric  # type: ignore[import-not-found]
from ragas.metrics.result import MetricResult  # type: ignore[import-not-found]

_COLUMNS = {"response", "retrieved_contexts", "user_input:optional"}


class Faithfulness(SingleTurnMetric):  # type: ignore[misc]
    """1 for a faithful answer, 0.5 for an unsure one, and 0 for a hallucinated one."""

    def __init__(
        self, detector: Detector | None = None, name: str = "haludet_faithfulness"
    ) -> None:
        super().__init__(_required_columns={MetricType.SINGLE_TURN: _COLUMNS}, name=name)
        self.detector = detector

    def init(self, run_config: Any) -> None:
        """RAGAS sets a metric's LLM up here, and this one has none."""

    async def ascore(
        self, response: str, retrieved_contexts: list[str], user_input: str | None = None
    ) -> Any:
        """A `MetricResult`, whose `reason` holds the doubtful claims and their evidence."""
        row = {"answer": response, "context": retrieved_contexts, "question": user_input}
        value, reason = await asyncio.to_thread(scored, self.detector, **row)
        return MetricResult(value=value, reason=reason)

    async def _single_turn_ascore(self, sample: Any, callbacks: Any) -> float:
        result = await self.ascore(sample.response, sample.retrieved_contexts, sample.user_input)
        return float(result.value)
