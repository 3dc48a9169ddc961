"""What one value of a row means, whether it came from JSON, a spreadsheet or a DataFrame."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from haludet.errors import RowError

MAX_NESTING = 64

_TRUTH = {
    **dict.fromkeys(["1", "true", "yes", "y"], 1),
    **dict.fromkeys(["0", "false", "no", "n"], 0),
}
_VERDICTS = {
    **dict.fromkeys(["hallucinated", "hallucination", "incorrect", "wrong"], 1),
    **dict.fromkeys(["faithful", "not hallucinated", "correct", "right"], 0),
}
_PASSAGE_KEYS = ("page_content", "text", "content")


def missing(value: Any) -> bool:
    """None, or a table library's marker for an empty cell."""
    if isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _refuse_deep_nesting(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING):
        groups = (v.values() if isinstance(v, Mapping) else v for v in level)
        level = [v for group in groups for v in group if isinstance(v, Mapping | list | tuple)]
        if not level:
            return
    raise RowError(f"A value is nested more than {MAX_NESTING} levels deep.")


def text(value: Any) -> str:
    """A number is its text, and a structure is its JSON."""
    value = _plain(value)
    if isinstance(value, Mapping | list | tuple):
        _refuse_deep_nesting(value)
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        raise RowError("A field holds bytes: decode it to text first.")
    return str(value)


def structure(value: Any) -> Any:
    """A list that a flat file had to hold as JSON text; anything else as it is."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return _plain(value)


def passages(value: Any) -> tuple[str, ...]:
    value = structure(value)
    found = []
    for item in value if isinstance(value, list | tuple) else [value]:
        item = getattr(item, "page_content", item)
        if isinstance(item, Mapping) and {*item} <= {*_PASSAGE_KEYS, "metadata", "id", "type"}:
            item = next((item[key] for key in _PASSAGE_KEYS if key in item), item)
        if not missing(item) and (passage := text(item)).strip():
            found.append(passage)
    return tuple(found)


def aliases(value: Any) -> tuple[str, ...]:
    """Accepted answers: one, a list, or TriviaQA's object of a value and its aliases."""
    if isinstance(value, Mapping) and "value" in value:
        return tuple(dict.fromkeys(passages(value["value"]) + passages(value.get("aliases", ()))))
    return passages(value)


def label(value: Any, yes_means: int = 1) -> int | None:
    """1 for hallucinated. Words such as "faithful" mean the same whichever way the column points."""
    word = text(value).strip().lower().replace("_", " ")
    with suppress(ValueError):  # 1.0, 1,0 and 1E+00 are 1.
        word = repr(float(word.replace(",", "."))).removesuffix(".0")
    if word in _TRUTH:
        return yes_means if _TRUTH[word] else 1 - yes_means
    if word and word not in _VERDICTS:
        raise RowError(
            f"The label {text(value)[:40]!r} is unclear: use 1 or 0, true or false, or yes or no."
        )
    return _VERDICTS.get(word)
