"""`haludet train`, `calibrate` and `cache`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option, echo

from haludet.cli import options

Destination = Annotated[Path, Option("--out", help="The folder for the detector.")]


def _save(detector: Any, out: Path, overwrite: bool) -> None:
    from haludet.progress import log

    detector.save_pretrained(out, overwrite)
    figures = (own for checker in detector.checkers for own in checker.state.card.figures.items())
    for name, row in figures:
        if "/" not in name:
            log.info(
                f"Held-out AUROC on {row.rows:,} {name} rows: {row.auroc.text()}; model-free "
                f"baseline: {row.surface.text()}."
            )
    log.info(f"Saved the detector in {out}.")


def train(
    invocation: Context,
    files: options.Files,
    out: Destination,
    reader: Annotated[
        str | None, Option(help="A Hugging Face causal LM or encoder, or its folder.")
    ] = None,
    start_from: Annotated[
        str | None,
        Option("--from", help="In place of a reader, a detector whose verifier goes on learning."),
    ] = None,
    recipe: Annotated[
        str | None, Option(help="default, claims, paper, boundary or a TOML file.")
    ] = None,
    revision: Annotated[str | None, Option(help="The reader's Hub revision.")] = None,
    window: Annotated[int | None, Option(help="Tokens that the reader takes at once.")] = None,
    columns: options.ColumnNames = None,
    encoding: options.Encoding = None,
    false_alarms: options.FalseAlarms = None,
    misses: options.Misses = None,
    overwrite: options.Overwrite = False,
    ray: options.RayAddress = None,
    quantization: options.Quantization = None,
    device: options.Device = None,
    device_map: options.DeviceMap = None,
    precision: options.Precision = None,
    compile: options.Compile = None,
) -> None:
    """Train a detector on rows with labels, spans or both."""
    from haludet.detectors.storage import check_destination
    from haludet.formats.sources import read_records

    check_destination(out, overwrite)
    records = read_records(files, options.parse_columns(columns), encoding=encoding)

    from haludet.training import pipeline

    settings = options.model_settings(invocation) | options.given(
        revision=revision, window=window, quantization=quantization, start_from=start_from
    )
    if ray:
        from haludet.integrations.ray_jobs import ray_reading

        settings["read_ahead"] = ray_reading(ray)
    _save(pipeline.train(records, reader, recipe, **settings), out, overwrite)


def calibrate(
    invocation: Context,
    files: options.Files,
    out: Destination,
    detector: options.DetectorName = None,
    columns: options.ColumnNames = None,
    encoding: options.Encoding = None,
    false_alarms: options.FalseAlarms = None,
    misses: options.Misses = None,
    overwrite: options.Overwrite = False,
    device: options.Device = None,
    device_map: options.DeviceMap = None,
    precision: options.Precision = None,
    documents: options.Documents = None,
    allow_unsure: Annotated[
        bool, Option("--allow-unsure", help="Save it even if nearly every row would be unsure.")
    ] = False,
) -> None:
    """Refit probabilities and thresholds on a hundred or so of your labelled rows."""
    from haludet.detectors.storage import check_destination
    from haludet.formats.sources import read_records

    check_destination(out, overwrite)
    records = read_records(files, options.parse_columns(columns), encoding=encoding)

    import haludet

    loaded = haludet.Detector.from_pretrained(detector, **options.model_settings(invocation))
    rates = options.given(false_alarms=false_alarms, misses=misses)
    _save(haludet.calibrate(loaded, records, allow_unsure=allow_unsure, **rates), out, overwrite)


def cache(
    clear: Annotated[bool, Option("--clear", help="Delete every cached reading.")] = False,
) -> None:
    """Show or clear the cache of readings."""
    from haludet.reading.cache import ReadingCache

    readings = ReadingCache()
    if clear:
        readings.clear()
    echo(f"{readings.folder}: {readings.size() / 1e9:.2f} of {readings.limit / 1e9:g} GB")
