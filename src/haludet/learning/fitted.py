"""Trained parts as plain data: structure goes to JSON and arrays to safetensors, so nothing that
a detector needs depends on the library that fitted it."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator
from pydantic_core.core_schema import SerializationInfo, ValidationInfo

from haludet.arrays import Array

_BFLOAT16_STEP = 2**-8


def _fetch(value: Any, info: ValidationInfo) -> Array:
    if isinstance(value, np.ndarray):
        return value.astype(np.float32) if value.dtype == np.float64 else value
    if not isinstance(value, str) or value not in (info.context or {}):
        raise ValueError(f"the array {value!r} is missing")
    array: Array = (info.context or {})[value]
    return array


def _store(array: Array, info: SerializationInfo) -> str:
    arrays: Any = info.context
    name = f"array_{len(arrays)}"
    arrays[name] = np.ascontiguousarray(array)
    return name


Stored = Annotated[Array, PlainValidator(_fetch), PlainSerializer(_store)]


class Fitted(BaseModel):
    """Field names are part of the detector folder's format: renaming one needs a migration."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Scaler(Fitted):
    centre: Stored
    spread: Stored

    @classmethod
    def standard(cls, values: Array) -> Self:
        return cls._of(values.mean(0, np.float64), values.std(0, np.float64))

    @classmethod
    def robust(cls, values: Array) -> Self:
        """Median and interquartile range."""
        low, median, high = np.quantile(values, [0.25, 0.5, 0.75], axis=0)
        return cls._of(median, np.maximum(high - low, 0.1 * values.std(0, np.float64)))

    @classmethod
    def _of(cls, centre: Array, spread: Array) -> Self:
        # Don't scale up the rounding noise of a feature that was nearly constant in training.
        constant = spread <= 1e-6 + 1e-5 * np.abs(centre)
        resolved = np.maximum(spread, _BFLOAT16_STEP * np.abs(centre))
        return cls(centre=centre, spread=np.where(constant, 1e30, resolved))

    def __call__(self, values: Array) -> Array:
        return np.asarray(np.clip((values - self.centre) / self.spread, -8, 8), np.float32)
