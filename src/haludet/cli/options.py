"""Options that several commands share."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Context, Option

from haludet.errors import HaludetError

_READER = "Running the model"
_MODEL_SETTINGS = (
    *("false_alarms", "misses", "careful", "judge", "endpoint", "documents"),
    *("device", "device_map", "precision", "compile"),
)

Files = Annotated[
    list[str],
    Argument(
        metavar="FILE...",
        help="JSONL, JSON, CSV, TSV, Parquet, Excel, gzip, or - for standard input.",
    ),
]
DetectorName = Annotated[
    str | None,
    Option(
        "--detector",
        help="english, multilingual, a folder or a Hub id. By default, chosen per row.",
    ),
]
ReaderName = Annotated[
    str, Option("--reader", help="A Hugging Face causal LM or encoder, or its folder.")
]
ColumnNames = Annotated[
    str | None,
    Option(
        "--columns",
        metavar="FIELD=NAME,...",
        help="Which column, or path such as input.docs, holds which field.",
    ),
]
Encoding = Annotated[
    str | None, Option(help="Of text files, as in cp1250. By default it is detected.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing output.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON in place of tables.")]
Report = Annotated[Path | None, Option("--report", help="Write a self-contained HTML page.")]
FalseAlarms = Annotated[
    float | None,
    Option(
        help="Most right answers to call hallucinated, as a share. "
        "By default the detector's own, or 0.1 in training."
    ),
]
Misses = Annotated[
    float | None,
    Option(
        help="Most wrong answers to call faithful, as a share. "
        "By default the detector's own, or 0.1 in training."
    ),
]
Careful = Annotated[
    bool | None,
    Option("--careful", help="Send doubtful English claims to a larger reader."),
]
Judge = Annotated[
    str | None,
    Option(metavar="MODEL", help="Send doubtful claims and their evidence to this model."),
]
Endpoint = Annotated[
    str | None,
    Option(metavar="URL", help="The OpenAI-compatible server that runs the judge."),
]
Documents = Annotated[
    Path | None,
    Option(metavar="DIR_OR_INDEX", help="Find evidence here for rows that bring none."),
]
RayAddress = Annotated[
    str | None, Option("--ray", help="Spread the reading over a Ray cluster: an address, or local.")
]
Device = Annotated[str | None, Option(help="cpu, cuda, cuda:1 or mps.", rich_help_panel=_READER)]
DeviceMap = Annotated[
    str | None, Option(help="auto spreads a large model over devices.", rich_help_panel=_READER)
]
Precision = Annotated[
    Literal["auto", "float32", "bfloat16", "float16"] | None,
    Option(help="bfloat16 where it is faster.", rich_help_panel=_READER),
]
Quantization = Annotated[
    Literal["int8", "8bit", "4bit"] | None,
    Option(help="Recorded in the detector.", rich_help_panel=_READER),
]
Compile = Annotated[
    bool | None,
    Option("--compile", help="Start slower and read faster on a GPU.", rich_help_panel=_READER),
]


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def model_settings(invocation: Context) -> dict[str, Any]:
    """The options on thresholds and on running the model that a command was given."""
    return given(**{name: invocation.params.get(name) for name in _MODEL_SETTINGS})


def parse_columns(text: str | None) -> dict[str, str]:
    pairs = [part.partition("=") for part in text.split(",")] if text else []
    if not all(field.strip() and name.strip() for field, _, name in pairs):
        raise HaludetError(
            "--columns takes FIELD=NAME pairs, as in --columns answer=Reply,label=Wrong."
        )
    return {field.strip().lower(): name.strip() for field, _, name in pairs}


def _is_input(path: Path, source: str) -> bool:
    with suppress(OSError, ValueError):  # It is no file.
        return os.path.samestat(path.stat(), os.fstat(0) if source == "-" else Path(source).stat())
    return False


def check_outputs(outputs: list[Path | None], inputs: list[str], overwrite: bool) -> None:
    """Refuse unusable output paths before any work. Even `--overwrite` never replaces an input."""
    paths = [path for path in outputs if path]
    if len({path.resolve() for path in paths}) < len(paths):
        raise HaludetError("Two outputs have the same name: choose another for one of them.")
    for path in filter(Path.exists, paths):
        if any(_is_input(path, source) for source in inputs):
            raise HaludetError(f"{path} is also an input: choose another name for the output.")
        if not path.is_file():
            raise HaludetError(f"{path} is not an ordinary file: choose another name.")
        if not overwrite:
            raise HaludetError(f"{path} already exists: choose another name, or pass --overwrite.")
