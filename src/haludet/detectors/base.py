"""What every detector can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from haludet.errors import HaludetError
from haludet.formats.columns import Columns
from haludet.formats.rows import BadRow, to_records
from haludet.records.languages import identify
from haludet.records.record import Record
from haludet.records.verdict import Verdict

if TYPE_CHECKING:
    from haludet.reading.cache import ReadingCache

_CHUNK_ROWS = 256
_CHUNK_CHARACTERS = 1_000_000


def with_language(record: Record) -> Record:
    if record.lang is not None:
        return record
    lang = identify(record.question, record.answer, record.evidence)
    return record.model_copy(update={"lang": lang})


class Detector(ABC):
    """Tells whether answers are hallucinated, and where. Threads may share one."""

    name: str

    @classmethod
    def from_pretrained(cls, source: str | Path | None = None, **options: Any) -> "Detector":
        """A bundled name, a folder or a Hub id; with none, the bundled detector that suits each row.

        Options are `device`, `device_map`, `precision`, `token_budget` and `compile` for the reader;
        `false_alarms` and `misses` for the thresholds; and `revision` for a Hub id.
        """
        from haludet.detectors.loading import load

        return load(source, **options)

    def check(
        self,
        *,
        answer: Any,
        question: Any = "",
        context: Any = None,
        lang: str | None = None,
        all_spans: bool = False,
    ) -> Verdict:
        row = {"answer": answer, "question": question, "context": context, "lang": lang}
        return self.check_many([row], all_spans=all_spans)[0]

    def check_many(
        self, rows: Any, *, all_spans: bool = False, columns: Columns | None = None
    ) -> list[Verdict]:
        """A verdict for each row, in order: of records or dicts, a DataFrame or a Dataset."""
        return list(self.stream(rows, all_spans=all_spans, columns=columns))

    def stream(
        self, rows: Any, *, all_spans: bool = False, columns: Columns | None = None
    ) -> Iterator[Verdict]:
        """`check_many`, lazily and in constant memory."""
        chunk: list[Record | BadRow] = []
        characters = 0
        for parsed in to_records(rows, columns, labelled=False):
            chunk.append(parsed)
            if isinstance(parsed, Record):
                characters += parsed.size
            if len(chunk) == _CHUNK_ROWS or characters > _CHUNK_CHARACTERS:
                yield from self._judge_parsed(chunk, all_spans)
                chunk, characters = [], 0
        yield from self._judge_parsed(chunk, all_spans)

    def _judge_parsed(self, chunk: list[Record | BadRow], all_spans: bool) -> Iterator[Verdict]:
        records = [with_language(parsed) for parsed in chunk if isinstance(parsed, Record)]
        verdicts = iter(self.judge(records, all_spans) if records else ())
        for parsed in chunk:
            if isinstance(parsed, BadRow):
                yield Verdict(id=parsed.id, verdict="unchecked", reason=parsed.reason)
            else:
                yield next(verdicts)

    @abstractmethod
    def judge(
        self,
        records: Sequence[Record],
        all_spans: bool = False,
        cache: "ReadingCache | None" = None,
    ) -> list[Verdict]:
        """Verdicts for records whose languages are already identified."""

    @abstractmethod
    def warm_up(self) -> None:
        """Load now all that the first check would."""

    def save_pretrained(self, folder: str | Path, overwrite: bool = False) -> None:
        raise HaludetError("This routes between two detectors: load one by name to save it.")
