"""The errors that users are meant to read."""

import importlib
from types import ModuleType


class HaludetError(ValueError):
    """Something the user can put right. The message is one sentence with the cause and remedy."""


class RowError(HaludetError):
    """One row can't be used; its neighbours can."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise HaludetError(
            f"This needs {module}, which is not installed: run pip install '.[{extra}]' "
            "in the haludet checkout."
        ) from error


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote inside one of our sentences."""
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".")[:300] if lines else type(error).__name__
