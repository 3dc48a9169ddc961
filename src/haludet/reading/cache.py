"""Readings on disk, one file each, so that processes can share them and a stopped run resumes."""

import hashlib
import os
import shutil
import zlib
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from safetensors import numpy as safetensors

from haludet.errors import HaludetError
from haludet.files import atomic_file

DEFAULT_GIGABYTES = 20.0
_HALVED = {"states", "anchors"}


def encode(reading: Any) -> bytes:
    """A reading is any dataclass of arrays."""
    arrays = {field.name: getattr(reading, field.name) for field in fields(reading)}
    for name in arrays.keys() & _HALVED:
        # Scaled per vector, since float16 alone ends at 65,504 and Gemma's states do not.
        scale = np.abs(arrays[name]).max(-1, keepdims=True, initial=1e-30)
        arrays |= {name: (arrays[name] / scale).astype(np.float16), f"{name}_scale": scale}
    body = safetensors.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    return zlib.crc32(body).to_bytes(4) + body


def decode[Cached](entry: bytes, kind: type[Cached]) -> Cached | None:
    body = entry[4:]
    if not body or zlib.crc32(body).to_bytes(4) != entry[:4]:
        return None
    arrays = safetensors.load(body)
    for name in arrays.keys() & _HALVED:
        arrays[name] = arrays[name] * arrays.pop(f"{name}_scale")
    return kind(**arrays)


class ReadingCache:
    """`HALUDET_CACHE` moves it, and `HALUDET_CACHE_GB` sets the size past which old entries go."""

    def __init__(self, folder: Path | None = None, gigabytes: float | None = None) -> None:
        root = folder or os.environ.get("HALUDET_CACHE") or platformdirs.user_cache_dir("haludet")
        self.folder, self.checkpoints = Path(root) / "readings", Path(root) / "checkpoints"
        try:
            limit = gigabytes or float(os.environ.get("HALUDET_CACHE_GB", DEFAULT_GIGABYTES))
        except ValueError:
            raise HaludetError("HALUDET_CACHE_GB must be a number, such as 20.") from None
        self.limit = int(limit * 1e9)
        self._written = 0

    def _path(self, key: str) -> Path:
        digest = hashlib.sha256(key.encode()).hexdigest()
        return self.folder / digest[:2] / digest[2:40]

    def between_batches(self) -> None:
        """A reader calls this whenever it could pause. A service lets urgent work in here."""

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def get[Cached](self, key: str, kind: type[Cached]) -> Cached | None:
        """None for an entry that is missing or damaged."""
        path = self._path(key)
        try:
            entry = path.read_bytes()
            os.utime(path)
        except OSError:
            return None
        return decode(entry, kind)

    def put[Cached](self, key: str, reading: Cached) -> Cached:
        """Store a reading and return it as stored, so that a first run equals a second."""
        entry = encode(reading)
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with atomic_file(self._path(key)) as scratch:
            scratch.write_bytes(entry)
        if self._written == 0 or self._written > self.limit // 20:
            self._written = 0
            self.prune()
        self._written += len(entry)
        return decode(entry, type(reading)) or reading

    def _entries(self) -> list[tuple[float, int, Path]]:
        entries = []
        for path in self.folder.glob("*/[!.]*"):
            with suppress(FileNotFoundError):  # Another process may be pruning.
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path))
        return entries

    def size(self) -> int:
        return sum(size for _, size, _ in self._entries())

    def prune(self) -> None:
        """Drop the least recently used entries, leaving room for the writes until the next look."""
        total = 0
        for _, size, path in sorted(self._entries(), reverse=True):
            total += size
            if total > 0.9 * self.limit:
                path.unlink(missing_ok=True)

    def clear(self) -> None:
        for folder in (self.folder, self.checkpoints):
            shutil.rmtree(folder, ignore_errors=True)


class MemoryCache(ReadingCache):
    """Keeps readings in memory alone, for an answer that is checked again as it grows."""

    def __init__(self) -> None:
        self._readings: dict[str, Any] = {}

    def get[Cached](self, key: str, kind: type[Cached]) -> Cached | None:
        return self._readings.get(key)

    def put[Cached](self, key: str, reading: Cached) -> Cached:
        self._readings[key] = reading
        return reading
