"""The work behind `haludet check`: items to verdicts, resumably."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from itertools import tee
from pathlib import Path
from typing import Any

from haludet.cli.intake import Item
from haludet.detectors.detector import Detector
from haludet.formats.rows import BadRow
from haludet.records.record import Record
from haludet.records.verdict import Verdict
from haludet.resume import ResumeStore

_DONE = BadRow("", "Checked already.")
"""Sent in place of a row whose verdict is stored: it keeps the order, and runs no model."""


@dataclass(frozen=True)
class Job:
    detector: str | None
    settings: dict[str, Any]
    ray: str | None
    all_spans: bool

    @cached_property
    def _loaded(self) -> Detector:
        return Detector.from_pretrained(self.detector, **self.settings)

    def _verdicts(self, rows: Iterable[Record | BadRow]) -> Iterator[Verdict]:
        if self.ray:
            from haludet.integrations.ray_jobs import check_on_ray

            return check_on_ray(rows, self.ray, self.detector, self.all_spans, **self.settings)
        return self._loaded.stream(rows, all_spans=self.all_spans)

    def _scope(self) -> str:
        """The part of the resume key that all rows share: detector, settings, documents and version."""
        files = sorted(Path(self.detector).glob("*")) if self.detector else []
        library = self._loaded.library if "documents" in self.settings else None
        changed = [*(path.stat().st_mtime_ns for path in files), library and library.revision]
        return repr((self.detector, changed, self.settings, self.all_spans, version("haludet")))

    def run(
        self, items: Iterable[Item], store: ResumeStore | None
    ) -> Iterator[tuple[Item, Verdict]]:
        """Each item with its verdict. `store` saves new verdicts, and supplies those of unchanged rows."""
        scope = self._scope()

        def key(record: Record) -> str:
            return scope + record.model_dump_json(exclude={"extra"})

        kept, sent = tee(
            (item, store.get(key(item.record)) if store and item.record else None) for item in items
        )
        verdicts = self._verdicts(_DONE if known else item.parsed for item, known in sent)
        for verdict, (item, known) in zip(verdicts, kept, strict=True):
            if store and item.record and not known:
                unprinted = {"answer": verdict.answer, "profile": verdict.profile}
                store.put(key(item.record), verdict.model_dump() | unprinted)
            yield item, Verdict(**known) if known else verdict
