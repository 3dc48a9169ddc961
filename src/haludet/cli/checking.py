"""The work behind `haludet check`: rows to verdicts, resumably, and verdicts to their outputs."""

import hashlib
import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain, tee
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Console

from haludet.detectors.base import Detector
from haludet.files import write_text
from haludet.progress import log, track
from haludet.records.columns import Columns
from haludet.records.languages import language_code
from haludet.records.record import Record
from haludet.records.rows import BadRow, parse_row
from haludet.records.sources import read_table
from haludet.records.verdict import Verdict
from haludet.records.writers import file_format, json_line, write_rows
from haludet.reports.html import shown_row, verdict_report
from haludet.reports.terminal import show_verdict


class Item(NamedTuple):
    row: Mapping[str, Any]
    parsed: Record | BadRow


@dataclass(frozen=True)
class Job:
    detector: str | None
    settings: dict[str, Any]
    ray: str | None
    all_spans: bool
    lang: str | None

    def items(self, rows: Iterable[Any], columns: Columns) -> Iterator[Item]:
        for number, row in enumerate(rows, start=1):
            results = parse_row(row, str(number), columns, labelled=False)
            for parsed in results:
                own = row if isinstance(row, Mapping) else {}
                if isinstance(parsed, Record):
                    own = own if len(results) == 1 else {**own, "answer": parsed.answer}
                    if self.lang and not parsed.lang:
                        parsed = parsed.model_copy(update={"lang": language_code(self.lang)})
                yield Item(own, parsed)

    def run(self, items: Iterable[Item]) -> Iterator[tuple[Item, Verdict]]:
        kept, sent = tee(items)
        parsed = (item.parsed for item in sent)
        if self.ray:
            from haludet.integrations.ray_jobs import check_on_ray

            verdicts = check_on_ray(
                parsed, self.ray, self.detector, self.all_spans, **self.settings
            )
        else:
            verdicts = Detector.from_pretrained(self.detector, **self.settings).stream(
                parsed, all_spans=self.all_spans
            )
        return zip(kept, verdicts, strict=True)

    def resumed(self, items: Iterator[Item], journal: Path) -> Iterator[tuple[Item, Verdict]]:
        """Verdicts go to `journal` as they come, and stand for as long as the rows still match."""
        weights = (
            [path.stat().st_mtime_ns for path in Path(self.detector).glob("*")]
            if self.detector
            else []
        )
        scope = repr((self.detector, self.settings, self.all_spans, weights, version("haludet")))

        def digest(item: Item) -> str:
            return hashlib.sha256(f"{scope}{item.parsed!r}".encode(errors="replace")).hexdigest()[
                :24
            ]

        journal.parent.mkdir(parents=True, exist_ok=True)
        journal.touch(0o600)
        with journal.open("r+b") as file:
            for item in items:
                position, line = file.tell(), file.readline()
                known = _restored(line, digest(item), item)
                if known is None:
                    file.truncate(file.seek(position))
                    items = chain([item], items)
                    break
                yield item, known
            for item, verdict in self.run(items):
                entry = verdict.model_dump(exclude={"spans": {"__all__": {"text"}}}) | {
                    "profile": verdict.profile
                }
                file.write(json.dumps([digest(item), entry]).encode() + b"\n")
                file.flush()
                yield item, verdict


def _restored(line: bytes, digest: str, item: Item) -> Verdict | None:
    answer = item.parsed.answer if isinstance(item.parsed, Record) else ""
    with suppress(ValueError, TypeError, KeyError):  # A killed run may have torn its last line.
        stored, entry = json.loads(line)
        if stored == digest and line.endswith(b"\n"):
            spans = [
                span | {"text": answer[span["start"] : span["end"]]} for span in entry["spans"]
            ]
            return Verdict(**entry | {"spans": spans, "answer": answer})
    return None


def file_rows(files: list[str], columns: Columns) -> Iterator[Any]:
    """Every file is looked at before the model loads, so a wrong name or header costs nothing."""
    for name in files:
        # A pipe can be read only once.
        if name != "-" and (Path(name).is_file() or not Path(name).exists()):
            read_table(name, columns, labelled=False)
    return chain.from_iterable(read_table(name, columns, labelled=False) for name in files)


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


def present(
    job: Job,
    rows: Iterable[Any],
    columns: Columns,
    out: Path | None,
    report: Path | None,
    submission: bool,
) -> None:
    counts: Counter[str] = Counter()
    shown: list[dict[str, Any]] = []
    journal = out.with_name(f".{out.name}.partial") if out and file_format(out) else None
    items, stdout = job.items(rows, columns), sys.stdout
    console = Console(file=stdout)

    def results() -> Iterator[tuple[Item, Verdict]]:
        with redirect_stdout(
            sys.stderr
        ):  # Ray prints its notices, which must not mix with verdicts.
            pairs = job.resumed(items, journal) if journal else job.run(items)
            for item, verdict in pairs if stdout.isatty() and not out else track(pairs, "Checking"):
                counts[verdict.verdict] += 1
                if report:
                    shown.append(
                        shown_row(item.parsed if isinstance(item.parsed, Record) else None, verdict)
                    )
                yield item, verdict

    if out and journal:
        try:
            write_rows(
                out,
                (_submission(v) if submission else _beside(item.row, v) for item, v in results()),
            )
        finally:
            if journal.exists() and not journal.stat().st_size:
                journal.unlink()
        journal.unlink(missing_ok=True)
    elif stdout.isatty() and not submission:
        for item, verdict in results():
            show_verdict(
                console, verdict, item.parsed.question if isinstance(item.parsed, Record) else ""
            )
    else:
        for _, verdict in results():
            stdout.buffer.write(
                json_line(_submission(verdict) if submission else verdict.model_dump()).encode()
                + b"\n"
            )
        stdout.flush()
    if report:
        write_text(report, verdict_report(shown))
    if counts.total() != 1:
        log.info(
            f"Checked {counts.total():,} answers"
            + "".join(f", {n:,} {kind}" for kind, n in counts.most_common())
            + "."
        )
