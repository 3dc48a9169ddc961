"""Where the verdicts of `haludet check` go: a file, a terminal, a pipe, a report."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

from rich.console import Console

from haludet.cli.checking import Job
from haludet.cli.intake import Item
from haludet.files import write_text
from haludet.formats.writers import file_format, json_line, within_excel_cells, write_rows
from haludet.progress import track
from haludet.records.verdict import Verdict
from haludet.reports.html import shown_row, verdict_report
from haludet.reports.terminal import show_verdict
from haludet.resume import store_for


def _submission(verdict: Verdict) -> dict[str, Any]:
    return {
        "id": verdict.id,
        "hard_labels": [[span.start, span.end] for span in verdict.spans],
        "soft_labels": [
            {"start": start, "end": end, "prob": prob} for start, end, prob in verdict.profile
        ],
    }


def _beside(row: Mapping[str, Any], verdict: Verdict) -> dict[str, Any]:
    """The user's columns, then the verdict's. One of theirs that ours would replace becomes `input_NAME`."""
    ours, theirs = verdict.model_dump(), {}
    for name, value in row.items():
        if name in ("id", "lang") and (value is None or str(value) == ours[name]):
            ours[name] = ours[name] if value is None else value
        else:
            while name in ours or name in theirs:
                name = f"input_{name}"
        theirs[name] = value
    return theirs | ours


def _counted_as(verdict: Verdict) -> str:
    return "with no claims" if verdict.claims_nothing else verdict.verdict


def present(
    job: Job, items: Iterator[Item], out: Path | None, report: Path | None, format: str
) -> str:
    """Runs the job, and returns a sentence that counts its verdicts."""
    counts: Counter[str] = Counter()
    shown: list[dict[str, Any]] = []
    stdout = sys.stdout
    submission = format == "mushroom"
    highlighted = (format == "text" or stdout.isatty()) and not out and not submission
    outputs = [path for path in (out, report) if path]

    def results() -> Iterator[tuple[Item, Verdict]]:
        pairs = job.run(items, store)
        for item, verdict in pairs if highlighted else track(pairs, "Checking"):
            counts[_counted_as(verdict)] += 1
            if report:
                shown.append(shown_row(item.record, verdict))
            yield item, verdict

    # Ray prints its notices, which must not mix with the verdicts.
    with store_for(outputs) if outputs else nullcontext() as store, redirect_stdout(sys.stderr):
        if out:
            rows: Iterator[Mapping[str, Any]] = (
                _submission(v) if submission else _beside(i.row, v) for i, v in results()
            )
            if file_format(out) == ".xlsx" and not submission:
                rows = (within_excel_cells(row, "claims") for row in rows)
            write_rows(out, rows)
        elif highlighted:
            console = Console(file=stdout)
            for item, verdict in results():
                show_verdict(console, verdict, item.record.question if item.record else "")
        else:
            for _, verdict in results():
                row = _submission(verdict) if submission else verdict.model_dump()
                stdout.buffer.write(json_line(row).encode() + b"\n")
                stdout.flush()
        if report:
            write_text(report, verdict_report(shown))
        if store:
            store.finish()
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
    return f"Checked {counts.total():,} {'answer' if counts.total() == 1 else 'answers'}: {kinds}."
