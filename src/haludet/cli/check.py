"""`haludet check`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option

from haludet.cli import options
from haludet.errors import HaludetError


def check(
    invocation: Context,
    files: Annotated[
        list[str] | None,
        Argument(metavar="FILE...", help="Rows to check, or - for standard input."),
    ] = None,
    question: Annotated[str | None, Option(help="The question or prompt.")] = None,
    answer: Annotated[str | None, Option(help="One answer to check, in place of files.")] = None,
    context: Annotated[
        list[str] | None,
        Option(help="Evidence, or a text file that holds it; repeat it for several."),
    ] = None,
    lang: Annotated[str | None, Option(help="The language of rows that name none.")] = None,
    detector: options.DetectorName = None,
    out: Annotated[
        Path | None, Option(help="Write rows and verdicts to .jsonl, .csv, .parquet or .xlsx.")
    ] = None,
    report: options.Report = None,
    all_spans: Annotated[
        bool, Option("--all-spans", help="Locate spans as if every answer were wrong.")
    ] = False,
    format: Annotated[
        Literal["verdicts", "text", "mushroom"],
        Option(help="text prints as on a terminal; mushroom writes a Mu-SHROOM submission."),
    ] = "verdicts",
    columns: options.ColumnNames = None,
    encoding: options.Encoding = None,
    false_alarms: options.FalseAlarms = None,
    misses: options.Misses = None,
    careful: options.Careful = None,
    judge: options.Judge = None,
    endpoint: options.Endpoint = None,
    overwrite: options.Overwrite = False,
    ray: options.RayAddress = None,
    device: options.Device = None,
    device_map: options.DeviceMap = None,
    precision: options.Precision = None,
    compile: options.Compile = None,
) -> None:
    """Check answers: highlighted on a terminal, and one JSON verdict a line when piped."""
    if bool(files) == (answer is not None) or (files and (question or context)):
        raise HaludetError(
            "Give either files, or --answer with an optional --question and --context."
        )
    options.check_outputs([out, report], files or context or [], overwrite)

    from haludet.cli import checking, presenting
    from haludet.cli.intake import Intake, context_option
    from haludet.formats.writers import file_format
    from haludet.progress import log

    if out:
        file_format(out)
    intake = Intake(options.parse_columns(columns), encoding, lang)
    if files:
        items = intake.from_files(files)
    else:
        passages = [context_option(each, encoding) for each in context] if context else None
        items = intake.from_row(options.given(question=question, answer=answer, context=passages))
    settings = options.model_settings(invocation)
    job = checking.Job(detector, settings, ray, all_spans or format == "mushroom")
    counted = presenting.present(job, items, out, report, format)
    if files:
        log.info(" ".join([counted, *intake.summary()]))
