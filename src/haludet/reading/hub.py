"""Finding a model's files, on the Hub or in a folder, and saying plainly when that fails."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors

from haludet.errors import HaludetError, first_line

_SAMPLE = "Karadžić's 1,250 WORDS weren't\n  unbelievable: 中文, हिन्दी."


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn a failure to fetch or open `name` into one sentence with the remedy."""
    try:
        yield
    except HaludetError:
        raise
    except Exception as error:
        remedies: dict[type[BaseException], str] = {
            errors.GatedRepoError: "is gated: accept its terms on huggingface.co and set HF_TOKEN",
            errors.RevisionNotFoundError: "lacks the revision asked for: check it, or train again",
            errors.RepositoryNotFoundError: "is not a folder or on the Hugging Face Hub: check the "
            "name, or set HF_TOKEN if it is private",
            errors.HFValidationError: "is not a folder or a Hub id: check the name",
            errors.LocalEntryNotFoundError: "is not downloaded and the Hugging Face Hub did not "
            "supply it: check the name and the network, or pass a local folder",
        }
        for kind, remedy in remedies.items():
            if any(isinstance(cause, kind) for cause in _causes(error)):
                raise HaludetError(f"{name} {remedy}.") from error
        raise HaludetError(
            f"{name} could not be loaded ({first_line(error)}): use a model that transformers "
            "opens from safetensors files, without custom code."
        ) from error


def _folder_digest(folder: Path) -> str:
    """Samples the weights evenly: hashing them whole would take longer than loading them."""
    digest = hashlib.sha256()
    for path in sorted(folder.glob("*.safetensors")):
        size = path.stat().st_size
        with path.open("rb") as weights:
            for part in range(1, 257):
                weights.seek(max(size * part // 256 - 4096, 0))
                digest.update(weights.read(4096))
    return f"local-{digest.hexdigest()[:16]}"


def tokenizer_digest(name: str, tokenizer: Any, recorded: str | None) -> str | None:
    """Of what a local tokenizer does, and not of its files, which another release may write otherwise."""
    if not Path(name).is_dir():
        return None
    behaviour = sorted(tokenizer.get_vocab().items()), tokenizer(_SAMPLE, _SAMPLE)["input_ids"]
    found = hashlib.sha256(repr(behaviour).encode()).hexdigest()[:16]
    if recorded not in (None, found):
        raise HaludetError(
            f"The tokenizer in {name} has changed since the detector was trained: restore it, or "
            "train again."
        )
    return found


def resolve_revision(name: str, revision: str | None) -> str:
    """The exact revision that `name` will be loaded at."""
    if Path(name).is_dir():
        found = _folder_digest(Path(name))
        if revision is not None and revision != found:
            raise HaludetError(
                f"The weights in {name} are {found}, but the detector was trained on {revision}: "
                "restore them, or train again."
            )
        return found
    if revision is not None and revision.startswith("local-"):
        raise HaludetError(f"The reader's folder {name} is missing: restore it, or train again.")
    if revision is not None and re.fullmatch("[0-9a-f]{40}", revision):
        return revision
    with explained(name):
        config = huggingface_hub.hf_hub_download(name, "config.json", revision=revision)
    return Path(config).parent.name
