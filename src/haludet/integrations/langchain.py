"""A LangChain runnable that adds a verdict to a chain's output."""

from typing import Any

from haludet.detectors.base import Detector
from haludet.errors import require


def checker(detector: Detector | None = None) -> Any:
    """Takes a dict with `answer`, and optionally `question` or `input` and `context`; adds `verdict`."""
    chosen = detector or Detector.from_pretrained()

    def check(values: dict[str, Any]) -> dict[str, Any]:
        # Chat models give a message, where output parsers give its text.
        row = {
            name: str(value.text) if hasattr(value, "content_blocks") else value
            for name, value in values.items()
        }
        return values | {"verdict": chosen.check_many([row])[0]}

    return require("langchain_core.runnables", "langchain").RunnableLambda(check, name="haludet")
