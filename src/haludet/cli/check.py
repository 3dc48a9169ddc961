"""`haludet check`."""

from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Exit, Option

from haludet.cli import options
from haludet.errors import HaludetError


def _rate(text: str) -> Fraction:
    """Parse 0.07 or 7% as an exact fraction, so that 7 rows in 100 are not over it."""
    with suppress(ValueError, OverflowError):
        number = Fraction(str(float(text.removesuffix("%"))))
        if 0 <= (rate := number / 100 if text.endswith("%") else number) < 1:
            return rate
    raise HaludetError(f"--fail-over takes a share below 1, as in 0.05 or 5%, and not {text!r}.")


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
    by: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN", help="Break the verdicts down by a column; repeat it for several."
        ),
    ] = None,
    fail_over: Annotated[
        str | None,
        Option(
            metavar="RATE",
            help="Exit 1 if more than this share (0.05 or 5%) is hallucinated or unchecked.",
        ),
    ] = None,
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
    documents: options.Documents = None,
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
    limit = None if fail_over is None else _rate(fail_over)

    from haludet.cli import checking, presenting
    from haludet.cli.intake import Intake, context_option, with_columns
    from haludet.formats.sources import source_name
    from haludet.formats.writers import file_format
    from haludet.progress import log
    from haludet.reports.summaries import gate_sentence, run_sentences

    if out:
        file_format(out)
    intake = Intake(options.parse_columns(columns), encoding, lang)
    if files:
        items = intake.from_files(files)
    else:
        passages = [context_option(each, encoding) for each in context] if context else None
        items = intake.from_rows(
            [options.given(question=question, answer=answer, context=passages)]
        )
    settings = options.model_settings(invocation)
    job = checking.Job(detector, settings, ray, all_spans or format == "mushroom")
    title = ", ".join(source_name(Path(file).name) for file in files or ["One answer"])
    outputs = presenting.Outputs(out, report, format, title, by or [], gated=limit is not None)
    tally = presenting.present(job, with_columns(items, by or []), outputs)
    if files:
        log.info(" ".join([*run_sentences(tally), *intake.summary(searched=bool(documents))]))
    if limit is not None:
        log.info(gate_sentence(tally, limit))
        if tally.is_over(limit):
            raise Exit(1)
