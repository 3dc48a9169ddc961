"""A detector folder: `detector.json`, `weights.safetensors` and a model card. Nothing in it runs."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors import numpy as safetensors

from haludet.arrays import Array
from haludet.errors import HaludetError
from haludet.files import atomic_folder
from haludet.learning.fitted import Fitted

FORMAT_VERSION = 3
CONFIG, WEIGHTS, CARD = "detector.json", "weights.safetensors", "README.md"
_SECOND = "with_evidence"


def check_destination(folder: Path, overwrite: bool) -> None:
    """Even with `overwrite`, only a detector is replaced, never someone's other files."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    held = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    if CONFIG not in held or held - {CONFIG, WEIGHTS, CARD}:
        raise HaludetError(
            f"{folder} holds files that are not a detector's: choose another folder."
        )
    if not overwrite:
        raise HaludetError(
            f"{folder} already holds a detector: choose another folder, or ask to overwrite."
        )


def write(folder: Path, states: Sequence[Fitted], card: str, overwrite: bool) -> None:
    """The first checker's fields stand at the top, and a second one's under `with_evidence`."""
    check_destination(folder, overwrite)
    arrays: dict[str, Array] = {}
    first, *second = (state.model_dump(mode="json", context=arrays) for state in states)
    config = {"format_version": FORMAT_VERSION, **first, **({_SECOND: second[0]} if second else {})}
    with atomic_folder(folder) as scratch:
        (scratch / CONFIG).write_text(json.dumps(config, indent=1) + "\n", encoding="utf-8")
        (scratch / WEIGHTS).write_bytes(safetensors.save(arrays))
        (scratch / CARD).write_text(card, encoding="utf-8")


def damaged(folder: Path, cause: str) -> HaludetError:
    return HaludetError(
        f"The detector in {folder} is damaged ({cause}): restore it, or train again."
    )


def read(folder: Path, links_allowed: bool) -> tuple[list[Any], dict[str, Array]]:
    """The Hub's cache keeps its files as links; any other folder must hold them itself."""
    if not (folder / CONFIG).exists():
        raise HaludetError(f"{folder} is not a detector folder: it has no {CONFIG}.")
    for path in (folder / CONFIG, folder / WEIGHTS):
        if path.is_symlink() and not links_allowed:
            raise HaludetError(
                f"{path} is a link, which a detector may not follow: copy the file in."
            )
        if not path.is_file():
            raise damaged(folder, f"{path.name} is missing")
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        version = int(config.pop("format_version"))
    except ValueError, KeyError, TypeError, AttributeError, RecursionError:
        raise damaged(folder, f"{CONFIG} is unreadable") from None
    if version > FORMAT_VERSION:
        raise HaludetError(
            f"The detector in {folder} has format {version}, and this haludet reads up to "
            f"{FORMAT_VERSION}: upgrade haludet."
        )
    try:
        configs = [config, config.pop(_SECOND)] if _SECOND in config else [config]
        return configs, safetensors.load_file(folder / WEIGHTS)
    except SafetensorError, TypeError, OSError:
        raise damaged(folder, f"{WEIGHTS} is unreadable") from None
