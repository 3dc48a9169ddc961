"""Writing an answer and judging it from the same pass through the model."""

from pathlib import Path
from typing import Any, NamedTuple

from haludet.detectors.detector import Detector
from haludet.detectors.languages import with_language
from haludet.detectors.probing import ProbingChecker
from haludet.errors import HaludetError
from haludet.reading.cache import MemoryCache
from haludet.reading.writing import write_and_read
from haludet.records.record import Record
from haludet.records.verdict import Verdict


class Generation(NamedTuple):
    text: str
    verdict: Verdict


def _checker_on(name: str, detector: Detector) -> ProbingChecker:
    probing = [checker for checker in detector.checkers if isinstance(checker, ProbingChecker)]
    for checker in probing:
        if checker.state.reader.model in (name, str(Path(name).resolve())):
            return checker
    readers = " and ".join(checker.state.reader.model for checker in probing) or "no model"
    raise HaludetError(
        f"{detector.name} reads the states of {readers}, and not those of {name}: train a detector "
        "with this model as its reader, or generate first and call check."
    )


def generate(
    model: Any, prompt: str, detector: Detector | str | Path, **options: Any
) -> Generation:
    """The model's answer to `prompt`, with the verdict that `check` would give it.

    `model` is the detector's reader: its name, or a transformers model that is already loaded.
    `options` go to that model's `generate`.
    """
    if not isinstance(detector, Detector):
        detector = Detector.from_pretrained(detector)
    is_named = isinstance(model, str | Path)
    checker = _checker_on(str(model) if is_named else model.name_or_path, detector)
    reader, parts = checker.models, checker.state.parts
    if not reader.frozen.causal:
        raise HaludetError(
            f"{reader.spec.model} is an encoder and can't write: use a causal model."
        )
    if not is_named:
        reader.frozen.check_same(model)
    with reader.lock:
        writer = reader.frozen.module if is_named else model
        text, reading = write_and_read(
            writer, reader.frozen, prompt, reader.cached_parts(parts), options
        )
    record, cache = with_language(Record(id="0", question=prompt, answer=text)), MemoryCache()
    if reading:
        cache.put(reader.cache_key(record, parts), reading)
    return Generation(text, detector.judge([record], cache=cache)[0])
