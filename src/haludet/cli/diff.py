"""`haludet diff`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, echo

from haludet.cli import options


def diff(
    invocation: Context,
    before: Annotated[str, Argument(help="What check --out wrote, or rows to check now.")],
    after: Annotated[str, Argument(help="The same, for the new prompt or model.")],
    as_json: options.AsJson = False,
    report: options.Report = None,
    pair_by: Annotated[
        str | None,
        Option(metavar="COLUMN", help="What makes two rows a pair. By default, id or question."),
    ] = None,
    detector: options.DetectorName = None,
    columns: options.ColumnNames = None,
    encoding: options.Encoding = None,
    false_alarms: options.FalseAlarms = None,
    misses: options.Misses = None,
    documents: options.Documents = None,
    careful: options.Careful = None,
    judge: options.Judge = None,
    endpoint: options.Endpoint = None,
    overwrite: options.Overwrite = False,
    device: options.Device = None,
    device_map: options.DeviceMap = None,
    precision: options.Precision = None,
) -> None:
    """Compare two prompts or models: the change in rate, and the rows that got worse and better."""
    options.check_outputs([report], [before, after], overwrite)

    from haludet.cli.runs import checked_runs
    from haludet.evaluation.diff import diff_runs
    from haludet.files import write_text
    from haludet.formats.sources import source_name
    from haludet.formats.writers import json_line
    from haludet.reports import html, summaries, terminal

    names, settings = options.parse_columns(columns), options.model_settings(invocation)
    earlier, later = checked_runs([before, after], names, encoding, detector, settings)
    result = diff_runs(earlier, later, pair_by)
    if report:
        # Two runs often have one name, in two folders.
        short = Path(before).name != Path(after).name
        title = " → ".join(source_name(Path(f).name if short else f) for f in (before, after))
        write_text(report, html.diff_report(result, title))
    if as_json:
        echo(json_line(result.as_json()))
    else:
        changed = [summaries.changed_table(result, way) for way in ("worse", "better")]
        tables = [summaries.shares_table(result), *(table for table in changed if table.rows)]
        terminal.show_tables(tables, "\n".join(summaries.diff_sentences(result)))
