"""Where the verdicts of `haludet check` go: a file, a terminal, a pipe, a report."""

import errno
import os
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from rich.console import Console

from haludet.cli.checking import Job
from haludet.cli.intake import Item
from haludet.evaluation.tally import Tally
from haludet.files import write_text
from haludet.formats.verdict_rows import beside
from haludet.formats.writers import file_format, json_line, write_rows
from haludet.progress import track
from haludet.records.verdict import Verdict
from haludet.reports.html import verdict_report
from haludet.reports.shown import shown_row
from haludet.reports.summaries import breakdown_tables
from haludet.reports.terminal import show_tables, show_verdict
from haludet.resume import store_for

Results = Iterator[tuple[Item, Verdict]]


@dataclass(frozen=True)
class Outputs:
    out: Path | None
    report: Path | None
    format: str
    title: str
    """The HTML report's title."""
    by: list[str]
    gated: bool
    """`--fail-over` was given, so every row must be checked even if the output pipe closes."""


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Raise, where Rich would exit, so that `--fail-over` still decides the exit code."""
        self.quiet = True
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")


def _submission(verdict: Verdict) -> dict[str, Any]:
    return {
        "id": verdict.id,
        "hard_labels": [[span.start, span.end] for span in verdict.spans],
        "soft_labels": [
            {"start": start, "end": end, "prob": prob} for start, end, prob in verdict.profile
        ],
    }


def _print(results: Results, stdout: TextIO, highlighted: bool, submission: bool) -> None:
    console = _Console(file=stdout)
    for item, verdict in results:
        if highlighted:
            show_verdict(console, verdict, item.record.question if item.record else "")
        else:
            row = _submission(verdict) if submission else verdict.model_dump()
            stdout.buffer.write(json_line(row).encode() + b"\n")
            stdout.flush()


def present(job: Job, items: Iterator[Item], to: Outputs) -> Tally:
    """Runs the job, and returns the counts of its verdicts."""
    tally = Tally(to.by)
    shown: list[dict[str, Any]] = []
    stdout = sys.stdout
    submission = to.format == "mushroom"
    highlighted = (to.format == "text" or stdout.isatty()) and not to.out and not submission
    paths = [path for path in (to.out, to.report) if path]

    def counted() -> Results:
        pairs = job.run(items, store)
        for item, verdict in pairs if highlighted else track(pairs, "Checking"):
            tally.add(item.row, verdict)
            if to.report:
                shown.append(shown_row(item.record, verdict, item.row, tuple(to.by)))
            yield item, verdict

    # Ray prints its notices, which must not mix with the verdicts.
    with store_for(paths) if paths else nullcontext() as store, redirect_stdout(sys.stderr):
        results = counted()
        if to.out:
            kind = file_format(to.out)
            rows = (_submission(v) if submission else beside(i.row, v, kind) for i, v in results)
            write_rows(to.out, rows)
        else:
            try:
                _print(results, stdout, highlighted, submission)
            except BrokenPipeError:
                if not to.gated:
                    raise
                os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())
                deque(results, maxlen=0)
        tables = breakdown_tables(tally)
        if to.report:
            write_text(to.report, verdict_report(shown, to.title, tables, by=to.by))
        if store:
            store.finish()
    show_tables(tables, stderr=True)
    return tally
