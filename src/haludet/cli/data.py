"""`haludet data`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Context, Option

from haludet.cli import options
from haludet.errors import HaludetError

if TYPE_CHECKING:
    from haludet.data.outcome import Outcome
    from haludet.generation.journal import Journalled

app = typer.Typer(
    help="Make training data with a local model or an endpoint.", no_args_is_help=True
)

File = Annotated[str, Argument(metavar="FILE", help="The rows to start from.")]
Out = Annotated[
    Path, Option("--out", help="The rows made. Those set aside go to NAME.set-aside.jsonl.")
]
Model = Annotated[
    str, Option("--model", help="A Hugging Face model, or a model's name at the endpoint.")
]
Endpoint = Annotated[
    str | None, Option(help="An OpenAI-compatible URL. The key comes from HALUDET_API_KEY.")
]
Concurrency = Annotated[int, Option(min=1, help="Requests at once to an endpoint.")]
ExtraBody = Annotated[
    str | None, Option(help="A JSON object to add to each request to an endpoint.")
]


class _Run:
    """A data command's output files, and the store that keeps replies until the output is written."""

    def __init__(
        self,
        invocation: Context,
        file: str,
        out: Path,
        overwrite: bool,
        concurrency: int,
        extra_body: str | None,
        device: str | None,
    ) -> None:
        from haludet.formats.writers import file_format
        from haludet.resume import store_for

        file_format(out)
        self.out, self._device = out, device
        self.aside, self.review = (
            out.with_name(f"{out.stem}.{name}") for name in ("set-aside.jsonl", "review.csv")
        )
        options.check_outputs([out, self.aside, self.review], [file], overwrite)
        try:
            self._endpoint_options = {
                "concurrency": concurrency,
                "extra_body": dict(json.loads(extra_body or "{}")),
            }
        except ValueError, TypeError:
            raise HaludetError("--extra-body must be a JSON object.") from None
        self._store = invocation.with_resource(store_for([out, self.aside, self.review]))

    def open(self, model: str, endpoint: str | None, quantization: Any = None) -> Journalled:
        from haludet.generation.backends import open_generator
        from haludet.generation.journal import Journalled
        from haludet.reading.settings import Runtime

        runtime = Runtime(**options.given(device=self._device))
        return Journalled(
            open_generator(model, endpoint, runtime, quantization, **self._endpoint_options),
            self._store,
        )

    def finish(self, outcome: Outcome) -> None:
        from haludet.formats.writers import write_rows
        from haludet.progress import log

        self.aside.unlink(missing_ok=True)
        if outcome.set_aside:
            write_rows(self.aside, outcome.set_aside)
        failed = [row for row in outcome.set_aside if "failed" in row["set_aside"]]
        if failed and not outcome.records:
            raise HaludetError(
                f"No row was made, and requests failed: {self.aside} has the reasons."
            )
        write_rows(self.out, (record.as_row() for record in outcome.records))
        log.info(outcome.summary())
        if failed:
            log.warning("Run the command again with --overwrite to retry only the failed requests.")
        else:
            self._store.finish()


@app.command()
def generate(
    invocation: Context,
    file: File,
    model: Model,
    out: Out,
    endpoint: Endpoint = None,
    samples: Annotated[
        int, Option(min=1, help="Answers to each question; more than one are sampled.")
    ] = 1,
    temperature: Annotated[
        float | None, Option(min=0, help="By default 0 for one answer, 1 for several.")
    ] = None,
    pairs: Annotated[
        bool, Option("--pairs", help="Keep the gold answer beside each wrong one.")
    ] = False,
    judge: Annotated[
        str | None, Option(help="Label with this model, and not by matching gold.")
    ] = None,
    judge_endpoint: Annotated[str | None, Option(help="The judge's URL, if it differs.")] = None,
    max_tokens: Annotated[int, Option(min=1, help="Longer answers are set aside.")] = 24,
    columns: options.ColumnNames = None,
    encoding: options.Encoding = None,
    concurrency: Concurrency = 8,
    extra_body: ExtraBody = None,
    overwrite: options.Overwrite = False,
    device: options.Device = None,
    quantization: options.Quantization = None,
) -> None:
    """Have a model answer questions, and label its answers."""
    from haludet.data.generate import generate as answer
    from haludet.formats.sources import read_records

    run = _Run(invocation, file, out, overwrite, concurrency, extra_body, device)
    questions = read_records(
        [file], options.parse_columns(columns), needs="question", encoding=encoding
    )
    judging = run.open(judge, judge_endpoint or endpoint) if judge else None
    run.finish(
        answer(
            questions,
            run.open(model, endpoint, quantization),
            judging,
            samples,
            temperature,
            pairs,
            max_tokens,
        )
    )


@app.command()
def translate(
    invocation: Context,
    file: File,
    model: Model,
    out: Out,
    to: Annotated[str, Option(metavar="LANG,...", help="Target languages, as in fr,bn,am.")],
    endpoint: Endpoint = None,
    back_model: Annotated[
        str | None, Option(help="Translate back with this, if the model goes one way only.")
    ] = None,
    threshold: Annotated[
        float, Option(min=0, max=1, help="The lowest back-translation score to keep.")
    ] = 0.5,
    columns: options.ColumnNames = None,
    encoding: options.Encoding = None,
    concurrency: Concurrency = 8,
    extra_body: ExtraBody = None,
    overwrite: options.Overwrite = False,
    device: options.Device = None,
) -> None:
    """Translate rows with their labels and spans, and check them by translating back."""
    from haludet.data import translate as translation
    from haludet.formats.sources import read_records
    from haludet.formats.writers import write_rows
    from haludet.records.languages import language_code

    run = _Run(invocation, file, out, overwrite, concurrency, extra_body, device)
    records = read_records([file], options.parse_columns(columns), encoding=encoding)
    targets = [code for code in dict.fromkeys(map(language_code, to.split(","))) if code]
    back = run.open(back_model, endpoint) if back_model else None
    outcome = translation.translate(records, targets, run.open(model, endpoint), back, threshold)
    write_rows(run.review, translation.review_sheet(records, outcome))
    run.finish(outcome)


@app.command()
def synthesize(
    invocation: Context,
    file: File,
    out: Out,
    model: Annotated[
        str | None, Option(help="Without one, names, numbers and dates are swapped by script.")
    ] = None,
    endpoint: Endpoint = None,
    share: Annotated[
        float, Option(min=0, max=1, help="The share of a model's answers to be hallucinated.")
    ] = 0.8,
    count: Annotated[
        int | None, Option(min=1, help="Answers to ask a model for; by default one a question.")
    ] = None,
    claims: Annotated[
        int | None,
        Option(
            min=1, help="Make up to this many minimal pairs of claims from each row or document."
        ),
    ] = None,
    seed: int = 0,
    columns: options.ColumnNames = None,
    encoding: options.Encoding = None,
    concurrency: Concurrency = 8,
    extra_body: ExtraBody = None,
    overwrite: options.Overwrite = False,
    device: options.Device = None,
) -> None:
    """Make answers with marked spans."""
    from haludet.data.minimal_pairs import minimal_pairs
    from haludet.data.swaps import swap
    from haludet.data.synthesize import synthesize as write
    from haludet.formats.sources import read_records

    if endpoint and not model:
        raise HaludetError("--endpoint needs --model.")
    if claims and model:
        raise HaludetError("--claims edits by script: leave out --model.")
    run = _Run(invocation, file, out, overwrite, concurrency, extra_body, device)
    if Path(file).is_dir():
        from haludet.documents.library import Library

        records = Library.open(file).as_records()
    else:
        needs = "question" if model else None
        records = read_records(
            [file], options.parse_columns(columns), needs=needs, encoding=encoding
        )
    if model:
        run.finish(write(records, run.open(model, endpoint), share, count, seed))
    else:
        run.finish(minimal_pairs(records, claims, seed) if claims else swap(records, seed))
