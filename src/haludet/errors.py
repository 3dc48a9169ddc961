"""The errors that users are meant to read."""

import importlib
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any


class HaludetError(ValueError):
    """Something the user can put right. The message is one sentence with the cause and remedy."""


class RowError(HaludetError):
    """One row can't be used; its neighbours can."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        if extra == "ray" and sys.version_info >= (3, 15):
            raise HaludetError("Ray has no build for this Python yet: use Python 3.14.") from error
        raise HaludetError(
            f"This needs {module}, which is not installed: run pip install '.[{extra}]' "
            "in the haludet checkout."
        ) from error


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote inside one of our sentences."""
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".")[:300] if lines else type(error).__name__


def validated[Settings](model: type[Settings], values: Mapping[str, Any]) -> Settings:
    """Settings from users' values, with pydantic's complaint as one sentence."""
    try:
        return model(**values)
    except ValueError as error:
        problem = error.errors()[0]  # type: ignore[attr-defined]
        name = ".".join(map(str, problem["loc"])) or "settings"
        cause = (
            "there is no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
        )
        raise HaludetError(f"Invalid {name}: {cause[0].lower()}{cause[1:]}.") from None
