"""The runs that `haludet diff` compares: verdicts that were saved, or rows that are checked now."""

from itertools import chain, islice
from typing import Any

from haludet.cli.intake import Intake, Item
from haludet.errors import HaludetError, RowError
from haludet.evaluation.pairing import CheckedRow
from haludet.formats.columns import Columns
from haludet.formats.rows import BadRow, parse_rows
from haludet.formats.sources import read_rows, source_name
from haludet.formats.usable import usable_table
from haludet.formats.verdict_rows import holds_verdict, saved_verdict
from haludet.progress import log, track
from haludet.records.record import Record
from haludet.records.verdict import Verdict


def _text_of(verdict: Verdict, parsed: Record | BadRow) -> Record | None:
    """The row's record, or None if its answer doesn't match the saved claims, as with other --columns."""
    if isinstance(parsed, BadRow):
        return None
    fits = all(parsed.answer[c.start : c.end] == c.text for c in verdict.claims)
    return parsed if fits else None


def _saved_run(name: str, rows: list[Any], columns: Columns) -> list[CheckedRow]:
    saved = []
    for number, row in enumerate(rows, start=1):
        try:
            saved.append(saved_verdict(row))
        except RowError as error:
            raise HaludetError(f"{name}, row {number}: {error}") from None
    parsed = parse_rows([cells for cells, _ in saved], columns, labelled=False)
    run = [
        CheckedRow(cells, _text_of(verdict, each.results[0]), verdict)
        for (cells, verdict), each in zip(saved, parsed, strict=True)
    ]
    if not any(row.record for row in run):
        log.warning(
            f"The answers' text was not found in {name}: save it with check --out, and repeat "
            "any --columns here."
        )
    return run


def checked_runs(
    files: list[str],
    columns: Columns,
    encoding: str | None,
    detector: str | None,
    settings: dict[str, Any],
) -> list[list[CheckedRow]]:
    """Every file is read before any is checked, and a model loads only if one needs it."""
    runs: dict[int, list[CheckedRow]] = {}
    unchecked: dict[int, list[Item]] = {}
    for at, file in enumerate(files):
        name, rows = source_name(file), list(read_rows(file, columns, encoding))
        if rows and holds_verdict(rows[0]):
            runs[at] = _saved_run(name, rows, columns)
        else:
            table = usable_table(name, iter(rows), columns, "answer", labelled=False)
            unchecked[at] = list(Intake(columns, encoding, None).from_rows(table, file))
    if unchecked:
        from haludet.cli.checking import Job

        job, items = Job(detector, settings, None, False), list(chain(*unchecked.values()))
        results = track(job.run(items, None), "Checking", len(items))
        checked = iter([CheckedRow(item.row, item.record, verdict) for item, verdict in results])
        runs |= {at: list(islice(checked, len(own))) for at, own in unchecked.items()}
    elif detector or settings:
        log.warning("Both files hold verdicts already, so the detector's options were not used.")
    first, *others = ({row.verdict.detector for row in run} - {None} for run in runs.values())
    if any(first and own and first.isdisjoint(own) for own in others):
        log.warning("The runs were checked by different detectors, which may be the whole change.")
    return [runs[at] for at in range(len(files))]
