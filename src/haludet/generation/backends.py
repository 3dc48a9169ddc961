"""Choosing the back end for a model name."""

from typing import Any

from haludet.generation.requests import Generator
from haludet.reading.settings import Quantization, ReaderSpec, Runtime


def open_generator(
    model: str,
    endpoint: str | None = None,
    runtime: Runtime | None = None,
    quantization: Quantization | None = None,
    **endpoint_options: Any,
) -> Generator:
    # Each back end is imported when chosen: an endpoint needs no torch, a local model no openai.
    if endpoint:
        from haludet.generation.endpoint import Endpoint

        return Endpoint(model, endpoint, **endpoint_options)

    from haludet.generation.local import LocalModel
    from haludet.generation.translator import SequenceToSequence
    from haludet.reading.model import FrozenModel
    from haludet.reading.sequence_model import is_sequence_to_sequence

    runtime = runtime or Runtime()
    if is_sequence_to_sequence(model):
        return SequenceToSequence(model, runtime.device)
    return LocalModel(FrozenModel(ReaderSpec(model=model, quantization=quantization), runtime))
