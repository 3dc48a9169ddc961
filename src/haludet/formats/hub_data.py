"""Public data sets by name: `hf:halueval/qa`, `hf:triviaqa/validation`, `hf:mushroom/en/test`."""

import re
from pathlib import Path

from haludet.errors import HaludetError, first_line

HUB_PREFIX = "hf:"
_DATA_SETS = {
    r"halueval/(qa|dialogue|summarization|general)": ("pminervini/HaluEval", "{0}/data-"),
    r"triviaqa/(train|validation)": ("mandarjoshi/trivia_qa", "rc.nocontext/{0}-"),
    r"mushroom/(all|[a-z]{2})/(validation|test)": ("Helsinki-NLP/mu-shroom", "{0}/{1}-"),
}


def hub_files(name: str) -> list[Path]:
    """The data set's Parquet files, downloaded on first use."""
    import huggingface_hub

    for pattern, (repository, start) in _DATA_SETS.items():
        if match := re.fullmatch(pattern, name.removeprefix(HUB_PREFIX)):
            wanted = start.format(*match.groups()) + "*.parquet"
            try:
                folder = huggingface_hub.snapshot_download(
                    repository, repo_type="dataset", allow_patterns=wanted
                )
            except Exception as error:
                raise HaludetError(
                    f"{repository} could not be downloaded ({first_line(error)}): check the "
                    "network, or pass its files."
                ) from error
            if files := sorted(Path(folder).glob(wanted)):
                return files
            raise HaludetError(
                f"{repository} has no {wanted}: download the files you want, and pass those."
            )
    raise HaludetError(
        f"{name} is not a known data set: use hf:halueval/qa, hf:triviaqa/validation, "
        "hf:mushroom/en/test or the like."
    )
