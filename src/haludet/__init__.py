"""Tells whether an LLM's answer is hallucinated, where, and which evidence says so."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from haludet.detectors.detector import Detector
    from haludet.detectors.generating import generate
    from haludet.errors import HaludetError
    from haludet.integrations.testing import assert_faithful
    from haludet.records.record import Record
    from haludet.records.verdict import Verdict
    from haludet.training.calibrate import calibrate
    from haludet.training.pipeline import train

__all__ = [
    "Detector",
    "HaludetError",
    "Record",
    "Verdict",
    "assert_faithful",
    "calibrate",
    "generate",
    "train",
]

# Imported on first use, so that `haludet --help` loads no model library.
_HOMES = {
    "Detector": "detectors.detector",
    "HaludetError": "errors",
    "Record": "records.record",
    "Verdict": "records.verdict",
    "assert_faithful": "integrations.testing",
    "calibrate": "training.calibrate",
    "generate": "detectors.generating",
    "train": "training.pipeline",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'haludet' has no attribute {name!r}")
    return getattr(import_module(f"haludet.{_HOMES[name]}"), name)
