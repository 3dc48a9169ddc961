"""`haludet compare`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option, echo

from haludet.cli import options
from haludet.errors import require


def compare(
    invocation: Context,
    files: options.Files,
    reader: options.ReaderName,
    test: Annotated[
        list[str] | None, Option(metavar="FILE...", help="Score on these, in place of five folds.")
    ] = None,
    methods: Annotated[
        str | None,
        Option(metavar="NAME,...", help="By default surface, the 13 baselines, paper and default."),
    ] = None,
    ablations: Annotated[
        bool, Option("--ablations", help="Add the ablations of the recipes being compared.")
    ] = False,
    languages: Annotated[
        bool, Option("--languages", help="Add training on each language, tested on each.")
    ] = False,
    passages: Annotated[Path | None, Option(help="True text for MIND: one passage a line.")] = None,
    nli_model: Annotated[str | None, Option(help="An MNLI model for the nli baseline.")] = None,
    as_json: options.AsJson = False,
    markdown: Annotated[Path | None, Option(help="Write the tables as Markdown.")] = None,
    latex: Annotated[Path | None, Option(help="Write the tables as LaTeX.")] = None,
    report: options.Report = None,
    columns: options.ColumnNames = None,
    encoding: options.Encoding = None,
    overwrite: options.Overwrite = False,
    quantization: options.Quantization = None,
    device: options.Device = None,
    device_map: options.DeviceMap = None,
    precision: options.Precision = None,
) -> None:
    """Compare detection methods on the same splits. A stopped run resumes."""
    from haludet.formats.sources import read_records, read_text

    options.check_outputs(
        [report, markdown, latex], [*files, *(test or ()), str(passages)], overwrite
    )
    if report:
        require("matplotlib", "plots")
    names = options.parse_columns(columns)
    training = read_records(files, names, encoding=encoding)
    testing = read_records(test, names, encoding=encoding) if test else None

    from haludet.baselines import registry
    from haludet.baselines.bench import NLI_MODEL, Workbench
    from haludet.evaluation.compare import compare as run
    from haludet.evaluation.languages import language_matrices
    from haludet.files import write_text
    from haludet.formats.writers import json_line
    from haludet.metrics.intervals import as_json as figures_json
    from haludet.reading.reader import Reader
    from haludet.reading.settings import Runtime
    from haludet.reports import html, plots, tables, terminal
    from haludet.training.labels import labelled_records
    from haludet.training.recipes import RECIPES

    chosen = [name.strip() for name in methods.split(",")] if methods else registry.STANDARD
    factories = {name: registry.find_method(name) for name in chosen}
    ablated = {
        name: registry.find_method(name)
        for name in registry.ABLATIONS
        if ablations and name.partition("-")[0] in chosen
    }
    runtime = Runtime(**options.model_settings(invocation))
    lines = read_text(passages, encoding).splitlines() if passages else []
    spec = RECIPES["default"].reader_spec(training, model=reader, quantization=quantization)
    bench = Workbench(Reader(spec, runtime), passages=lines, nli_model=nli_model or NLI_MODEL)
    training, testing = labelled_records(training), labelled_records(testing) if testing else None

    result = run(bench, factories | ablated, training, testing)
    shown = tables.comparison_tables(result)
    figures: dict[str, Any] = result.as_json()
    if languages:
        matrices = language_matrices(bench, factories, training, testing)
        shown += tables.language_tables(matrices)
        figures["languages"] = {
            name: {source: figures_json(row) for source, row in m.items()}
            for name, m in matrices.items()
        }
    if as_json:
        echo(json_line(figures))
    else:
        terminal.show_tables(shown)
    for path, render in ((markdown, tables.Table.markdown), (latex, tables.Table.latex)):
        if path:
            write_text(path, "\n".join(map(render, shown)))
    if report:
        write_text(
            report, html.figures_report("haludet comparison", shown, plots.comparison_plots(result))
        )
