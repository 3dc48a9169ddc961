"""Writing so that a killed run leaves nothing half-written under a final name."""

import glob
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from haludet.errors import HaludetError

OUTPUT_MODE = 0o666
"""The usual mode of a new file, before the umask. For outputs that the user asked for."""
_TAG_LENGTH = 12


def _beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex[:_TAG_LENGTH]}.{path.name}")


def remove_scratch(path: Path) -> None:
    """Delete the scratch files that killed runs left beside `path`. No live run may be writing it."""
    path = path.resolve()
    for left in path.parent.glob(f".{'[0-9a-f]' * _TAG_LENGTH}.{glob.escape(path.name)}"):
        left.unlink(missing_ok=True)


@contextmanager
def atomic_file(path: Path, mode: int = 0o600) -> Iterator[Path]:
    """A private scratch path that becomes `path` if the block succeeds.

    A file that is replaced keeps its mode. A new one gets `mode`, less the umask.
    """
    if path.exists() and not path.is_file():
        raise HaludetError(f"{path} is not an ordinary file: choose another name.")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = _beside(path)
    try:
        scratch.touch(mode)  # Reading the umask itself would change it for other threads.
        final_mode = (path if path.exists() else scratch).stat().st_mode
        scratch.chmod(0o600)
        yield scratch
        scratch.chmod(final_mode)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path, OUTPUT_MODE) as scratch:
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
            shutil.copymode(path, scratch)
            path.rename(old)
        scratch.rename(path)
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        shutil.rmtree(scratch, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)
