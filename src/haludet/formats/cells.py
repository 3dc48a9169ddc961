"""What one value of a row means, whether it came from JSON, a spreadsheet or a DataFrame."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import lru_cache
from typing import Any

from haludet.errors import RowError

MAX_NESTING = 64
_LONGEST_REPR = 2_000_000

_TRUTH = {
    **dict.fromkeys(["1", "true", "yes", "y"], 1),
    **dict.fromkeys(["0", "false", "no", "n"], 0),
}
_VERDICTS = {
    **dict.fromkeys(["hallucinated", "hallucination", "incorrect", "wrong"], 1),
    **dict.fromkeys(["faithful", "not hallucinated", "correct", "right"], 0),
}
_ITEM_END = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[})\]])(\s+(?=['"{\[]))?""")


@lru_cache(maxsize=4096)
def key(name: object) -> str:
    """A column's or a key's name, without case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", str(name)).lower()


def missing(value: Any) -> bool:
    """None, or a table library's marker for an empty cell."""
    if isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def blank(value: Any) -> bool:
    return missing(value) or (isinstance(value, str) and not value.strip())


def plain(value: Any) -> Any:
    """An array as a list, and another library's message, document or node as a dict."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "model_dump"):
        return value.model_dump(warnings=False)
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if hasattr(value, "page_content"):
        return {"page_content": value.page_content, "metadata": getattr(value, "metadata", None)}
    return list(value) if isinstance(value, tuple) else value


def filled(value: Mapping[Any, Any]) -> dict[str, Any]:
    """Without the nulls that Parquet and pydantic add for absent keys."""
    return {str(name): item for name, item in value.items() if not missing(item)}


def refuse_deep_nesting(value: Any) -> None:
    level = [value] if isinstance(value, Mapping | list | tuple) else []
    for _ in range(MAX_NESTING):
        groups = (v.values() if isinstance(v, Mapping) else v for v in level)
        level = [v for group in groups for v in group if isinstance(v, Mapping | list | tuple)]
        if not level:
            return
    raise RowError(f"A value is nested more than {MAX_NESTING} levels deep.")


def jsonable(value: Any) -> Any:
    """For `json.dumps(default=...)`."""
    converted = plain(value)
    return str(value) if converted is value else converted


def text(value: Any) -> str:
    """A number is its text, and a structure is its JSON."""
    value = plain(value)
    if isinstance(value, Mapping | list):
        refuse_deep_nesting(value)
        return json.dumps(value, ensure_ascii=False, default=jsonable)
    if isinstance(value, bytes):
        raise RowError("A field holds bytes: decode it to text first.")
    return str(value)


def _literal(node: ast.expr | None) -> Any:
    """Like `ast.literal_eval`, but `Document(page_content='a')` is a dict. Nothing is run."""
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Call(ast.Name("array"), [ast.List(items)]):
            return [_literal(item) for item in items]
        case ast.Dict(names, items):
            return {str(_literal(n)): _literal(item) for n, item in zip(names, items, strict=True)}
        case ast.Call(ast.Name(kind), [], [_, *_] as fields):
            return {"type": kind} | {str(field.arg): _literal(field.value) for field in fields}
        case ast.Name("nan") | None:
            return None
    return ast.literal_eval(node)


def structure(value: Any) -> Any:
    """A list or object that a flat file holds as JSON or as Python prints it; else the value."""
    if not isinstance(value, str):
        return plain(value)
    source = value.strip()
    if source[:1] + source[-1:] not in ("[]", "{}"):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(source, strict=False)
    if len(source) <= _LONGEST_REPR:
        # NumPy prints no commas, and Python would join ['a' 'b'] into one string.
        source = _ITEM_END.sub(lambda item: item[1] + "," * bool(item[2]), source)
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            parsed = _literal(ast.parse(source, mode="eval").body)
            return parsed if isinstance(parsed, list | dict) else value
    return value


def strings(value: Any) -> tuple[str, ...]:
    """One text or a list of them, without the blank ones."""
    items = structure(value)
    return tuple(
        text(item) for item in (items if isinstance(items, list) else [value]) if not blank(item)
    )


def aliases(value: Any) -> tuple[str, ...]:
    """Accepted answers: one, a list, or TriviaQA's object of a value and its aliases."""
    if isinstance(value, Mapping) and "value" in value:
        return tuple(dict.fromkeys(strings(value["value"]) + strings(value.get("aliases", ()))))
    return strings(value)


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
