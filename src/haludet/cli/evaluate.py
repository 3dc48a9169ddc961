"""`haludet evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option, echo

from haludet.cli import options
from haludet.errors import require


def evaluate(
    invocation: Context,
    files: options.Files,
    detector: options.DetectorName = None,
    as_json: options.AsJson = False,
    report: options.Report = None,
    all_spans: Annotated[
        bool,
        Option("--all-spans", help="Leave out the answer-level tables, and score spans alone."),
    ] = False,
    columns: options.ColumnNames = None,
    encoding: options.Encoding = None,
    false_alarms: options.FalseAlarms = None,
    misses: options.Misses = None,
    careful: options.Careful = None,
    judge: options.Judge = None,
    endpoint: options.Endpoint = None,
    documents: options.Documents = None,
    overwrite: options.Overwrite = False,
    device: options.Device = None,
    device_map: options.DeviceMap = None,
    precision: options.Precision = None,
) -> None:
    """Score a detector on labelled rows, with intervals and a shortcut audit."""
    from haludet.formats.sources import read_records, source_name

    options.check_outputs([report], files, overwrite)
    if report:
        require("matplotlib", "plots")
    records = read_records(files, options.parse_columns(columns), encoding=encoding)

    from dataclasses import replace

    from haludet.detectors.detector import Detector
    from haludet.evaluation.evaluate import evaluate as score
    from haludet.files import write_text
    from haludet.formats.writers import json_line
    from haludet.reports import html, plots, tables, terminal

    settings = options.model_settings(invocation)
    result = score(Detector.from_pretrained(detector, **settings), records)
    shown = tables.evaluation_tables(
        replace(result, answers={}) if all_spans and result.spans else result
    )
    used = sorted({verdict.detector for verdict in result.verdicts if verdict.detector})
    data = ", ".join(source_name(Path(file).name) for file in files)
    heading = f"Evaluation of {' and '.join(used)} on {data}"
    if as_json:
        echo(json_line(result.as_json()))
    else:
        terminal.show_tables(shown, heading)
        echo(tables.NO_INTERVAL)
    if report:
        write_text(report, html.figures_report(heading, shown, plots.evaluation_plots(result)))
