"""The work behind `haludet check`: rows to verdicts, resumably."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain, tee
from pathlib import Path
from typing import IO, Any, NamedTuple

from haludet.detectors.base import Detector
from haludet.formats.columns import Columns
from haludet.formats.rows import BadRow, parse_row
from haludet.formats.sources import read_table
from haludet.records.languages import language_code
from haludet.records.record import Record
from haludet.records.verdict import Verdict


class Item(NamedTuple):
    row: Mapping[str, Any]
    parsed: Record | BadRow

    @property
    def record(self) -> Record | None:
        return self.parsed if isinstance(self.parsed, Record) else None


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

        with _opened(journal) as file:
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


@contextmanager
def _opened(journal: Path) -> Iterator[IO[bytes]]:
    journal.parent.mkdir(parents=True, exist_ok=True)
    journal.touch(0o600)
    try:
        with journal.open("r+b") as file:
            yield file
    finally:
        if not journal.stat().st_size:
            journal.unlink()


def _restored(line: bytes, digest: str, item: Item) -> Verdict | None:
    answer = item.record.answer if item.record else ""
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
