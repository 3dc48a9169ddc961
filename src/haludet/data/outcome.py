"""What a data command yields: the rows it kept, and those it set aside with the reason."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from haludet.generation.requests import Reply
from haludet.metrics.spans import hard_runs
from haludet.records.record import Record


@dataclass
class Outcome:
    records: list[Record] = field(default_factory=list)
    set_aside: list[dict[str, Any]] = field(default_factory=list)

    def reject(self, record: Record, reason: str, **details: Any) -> None:
        self.set_aside.append(record.as_row() | details | {"set_aside": reason})

    def summary(self) -> str:
        wrong = sum(bool(record.label or hard_runs(record)) for record in self.records)
        reasons = Counter(row["set_aside"] for row in self.set_aside)
        counts = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
        return (
            f"Kept {len(self.records):,} rows ({wrong:,} hallucinated); "
            f"set aside {len(self.set_aside):,}{f' ({counts})' if counts else ''}."
        )


def fault(reply: Reply) -> str | None:
    """Why a reply can't be used, whatever it was asked for."""
    if reply.ending != "complete":
        return reply.ending
    return None if reply.text.strip() else "empty"


def derived(record: Record, extra: dict[str, Any] | None = None, **fields: Any) -> Record:
    """A copy of `record` with new fields, without the labels and logits tied to its old text."""
    stale: dict[str, Any] = {"hard_spans": None, "generator_tokens": (), "generator_logits": ()}
    kept = {key: value for key, value in record.extra.items() if key != "annotations"}
    return record.model_copy(update=stale | fields | {"extra": kept | (extra or {})})
