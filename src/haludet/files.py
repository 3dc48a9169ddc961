"""Writing so that a killed run leaves nothing half-written under a final name."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from haludet.errors import HaludetError


def _beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex[:12]}.{path.name}")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` if the block succeeds."""
    if path.exists() and not path.is_file():
        raise HaludetError(f"{path} is not an ordinary file: choose another name.")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = _beside(path)
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """A scratch folder that takes the place of `path` if the block succeeds."""
    path = path.resolve()
    scratch, old = _beside(path), _beside(path)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        if path.exists():
            path.rename(old)
        scratch.rename(path)
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        shutil.rmtree(scratch, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)
