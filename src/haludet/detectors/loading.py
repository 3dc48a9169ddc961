"""Finding a detector by name and opening it."""

from pathlib import Path
from typing import Annotated, Any

import huggingface_hub
from pydantic import Field, TypeAdapter, ValidationError

from haludet.detectors import storage
from haludet.detectors.base import Detector
from haludet.detectors.boundary import BoundaryDetector, BoundaryState
from haludet.detectors.calibration import Rates
from haludet.detectors.probing import ProbingDetector, ProbingState
from haludet.detectors.router import BUNDLED, Router
from haludet.errors import HaludetError, validated
from haludet.reading.hub import explained
from haludet.reading.model import FrozenModel
from haludet.reading.reader import Reader
from haludet.reading.settings import Runtime

_BUNDLED_FOLDER = Path(__file__).parents[1] / "bundled"
_STATE: TypeAdapter[ProbingState | BoundaryState] = TypeAdapter(
    Annotated[ProbingState | BoundaryState, Field(discriminator="kind")]
)


def _find(source: str | Path, revision: str | None) -> tuple[Path, bool]:
    """The folder, and whether it came from the Hub."""
    if source in BUNDLED:
        return _BUNDLED_FOLDER / source, False
    if Path(source).exists():
        return Path(source), False
    if isinstance(source, Path) or source.count("/") != 1 or source.startswith((".", "/")):
        raise HaludetError(
            f"There is no detector {source}: name a folder, a Hub id, english or multilingual."
        )
    with explained(source):
        files = [storage.CONFIG, storage.WEIGHTS]
        return Path(
            huggingface_hub.snapshot_download(source, revision=revision, allow_patterns=files)
        ), True


def load(source: str | Path | None, revision: str | None = None, **options: Any) -> Detector:
    rates = {name: options.pop(name) for name in Rates.model_fields if name in options}
    validated(Rates, rates)
    pinned = {
        name: options.pop(name) for name in ("quantization", "reader_revision") if name in options
    }
    runtime = validated(Runtime, options)
    if source is None:
        return Router(lambda name: load(name, **rates, **pinned, **options))

    folder, from_hub = _find(source, revision)
    config, arrays = storage.read(folder, links_allowed=from_hub)
    try:
        state = _STATE.validate_python(config, context=arrays)
    except ValidationError as error:
        raise storage.damaged(
            folder, ".".join(map(str, error.errors()[0]["loc"])) + " is invalid"
        ) from None
    recorded = {"quantization": state.reader.quantization, "reader_revision": state.reader.revision}
    for name, value in pinned.items():
        if value != recorded[name]:
            raise HaludetError(
                f"{source} was trained with {name} {recorded[name]}, and {value} would change its "
                "scores: leave that option out, or train again with it."
            )
    # A local reader opens only if it is the very one that was trained on, by its weights' digest.
    if state.reader.revision is None or (from_hub and state.reader.revision.startswith("local-")):
        raise HaludetError(
            f"{source} names a reader that is not pinned to a Hub revision: train it again."
        )

    calibration = state.calibration
    calibration = calibration.model_copy(
        update={"rates": calibration.rates.model_copy(update=rates)}
    )
    state = state.model_copy(update={"calibration": calibration})
    label = str(source) if from_hub else folder.resolve().name
    if isinstance(state, BoundaryState):
        return BoundaryDetector(state, label, FrozenModel(state.reader, runtime))
    return ProbingDetector(state, label, Reader(state.reader, runtime))
