"""RAGTruth, which keeps its answers in response.jsonl and their sources in source_info.jsonl."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from haludet.errors import HaludetError

_RESPONSE_COLUMNS = {"source_id", "response", "labels", "split", "quality"}
_SOURCES = "source_info.jsonl"


def _fields(source: Any) -> dict[str, Any]:
    """A question with passages, an article to summarise, or data to describe."""
    if isinstance(source, Mapping) and isinstance(source.get("passages"), str):
        passages = re.split(r"(?:^|\n\n)passage \d+:", source["passages"])
        return {"question": source.get("question"), "context": list(filter(None, passages))}
    return {"context": source}


def with_ragtruth_sources(
    rows: Iterable[Any], path: Path, read: Callable[[Path], Iterable[Any]]
) -> Iterator[Any]:
    """Add its source and spans to each RAGTruth response. Other rows pass unchanged."""

    @cache
    def sources() -> dict[str, Any]:
        if not (beside := path.with_name(_SOURCES)).is_file():
            raise HaludetError(f"{path} holds RAGTruth's answers alone: put {_SOURCES} beside it.")
        found = (row for row in read(beside) if isinstance(row, Mapping))
        return {str(row.get("source_id")): row.get("source_info") for row in found}

    for row in rows:
        if isinstance(row, dict) and row.keys() >= _RESPONSE_COLUMNS and "context" not in row:
            source = row.get("source_info") or sources().get(str(row["source_id"]))
            if source is None:
                raise HaludetError(f"{_SOURCES} lacks the source {row['source_id']}: get it again.")
            row = row | _fields(source) | {"group": row["source_id"], "spans": row["labels"]}
        yield row
