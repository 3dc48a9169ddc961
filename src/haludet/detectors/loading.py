"""Finding a detector's folder by name, and opening its checkers."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import huggingface_hub
from pydantic import Field, TypeAdapter, ValidationError

from haludet.detectors import storage
from haludet.detectors.boundary import BoundaryChecker, BoundaryState
from haludet.detectors.calibration import Rates
from haludet.detectors.checker import Checker
from haludet.detectors.claims import ClaimsChecker, ClaimsState
from haludet.detectors.probing import ProbingChecker, ProbingState
from haludet.errors import HaludetError, validated
from haludet.reading.hub import explained
from haludet.reading.settings import Runtime

ROUTED = ("english", "multilingual")
LARGE = "english-large"
BUNDLED = (*ROUTED, LARGE)
BUNDLED_FOLDER = Path(__file__).parents[1] / "bundled"

AnyChecker = Checker[Any, Any]
AnyState = ProbingState | BoundaryState | ClaimsState
_STATE: TypeAdapter[AnyState] = TypeAdapter(Annotated[AnyState, Field(discriminator="kind")])
_CHECKERS: dict[str, type[AnyChecker]] = {
    "probing": ProbingChecker,
    "boundary": BoundaryChecker,
    "claims": ClaimsChecker,
}


def _find(source: str | Path, revision: str | None) -> tuple[Path, bool]:
    """The folder, and whether it came from the Hub."""
    if source in BUNDLED:
        return BUNDLED_FOLDER / source, False
    if Path(source).exists():
        return Path(source), False
    if isinstance(source, Path) or source.count("/") != 1 or source.startswith((".", "/")):
        raise HaludetError(
            f"There is no detector {source}: name a folder, a Hub id or one of {', '.join(BUNDLED)}."
        )
    with explained(source):
        files = [storage.CONFIG, storage.WEIGHTS]
        return Path(
            huggingface_hub.snapshot_download(source, revision=revision, allow_patterns=files)
        ), True


def _check_readers(
    source: str | Path, state: AnyState, pinned: dict[str, Any], from_hub: bool
) -> None:
    recorded = {"quantization": state.reader.quantization, "reader_revision": state.reader.revision}
    for name, value in pinned.items():
        if value != recorded[name]:
            raise HaludetError(
                f"{source} was trained with {name} {recorded[name]}, and {value} would change its "
                "scores: leave that option out, or train again with it."
            )
    # A local reader opens only if it is the very one that was trained on, by its weights' digest.
    for spec in state.readers:
        if spec.revision is None or (from_hub and spec.revision.startswith("local-")):
            raise HaludetError(
                f"{source} names a reader that is not pinned to a Hub revision: train it again."
            )


def load_checkers(
    source: str | Path, revision: str | None = None, **options: Any
) -> list[AnyChecker]:
    rates = {name: options.pop(name) for name in Rates.model_fields if name in options}
    validated(Rates, rates)
    pinned: dict[str, Any] = {
        name: options.pop(name) for name in ("quantization", "reader_revision") if name in options
    }
    runtime = validated(Runtime, options)
    folder, from_hub = _find(source, revision)
    configs, arrays = storage.read(folder, links_allowed=from_hub)
    try:
        states = [_STATE.validate_python(config, context=arrays) for config in configs]
    except ValidationError as error:
        raise storage.damaged(
            folder, ".".join(map(str, error.errors()[0]["loc"])) + " is invalid"
        ) from None

    name, checkers = str(source) if from_hub else folder.resolve().name, []
    for state in states:
        _check_readers(source, state, pinned, from_hub)
        own_rates = state.calibration.rates.model_copy(update=rates)
        calibration = state.calibration.model_copy(update={"rates": own_rates})
        checker = _CHECKERS[state.kind](state, name, partial(state.open_models, runtime))
        checkers.append(checker.with_state(calibration=calibration))
    if source not in BUNDLED:
        checkers[0].models  # noqa: B018 - A missing or changed reader is an error now, not later.
    return checkers


def checker_of_claims(checkers: Sequence[AnyChecker]) -> ClaimsChecker:
    for checker in checkers:
        if isinstance(checker, ClaimsChecker):
            return checker
    raise HaludetError(
        f"{checkers[0].name} does not check claims: name english, or one from the claims recipe."
    )


def claims_checker(source: str | Path, **options: Any) -> ClaimsChecker:
    return checker_of_claims(load_checkers(source, **options))
