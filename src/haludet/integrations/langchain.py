"""A LangChain runnable that adds a verdict to a chain's output."""

from typing import Any

from haludet.detectors.detector import Detector
from haludet.errors import require


def checker(detector: Detector | None = None) -> Any:
    """Takes a chain's or an agent's output, a dict that is read like any row, and adds `verdict`."""
    chosen = detector or Detector.from_pretrained()

    def check(values: dict[str, Any]) -> dict[str, Any]:
        return values | {"verdict": chosen.check_many([values])[0]}

    return require("langchain_core.runnables", "langchain").RunnableLambda(check, name="haludet")
