"""Stores finished work, so that a stopped run resumes where it left off."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from haludet.errors import HaludetError
from haludet.files import remove_scratch


def _masked(key: str, content: bytes) -> bytes:
    """XOR with a stream derived from `key`; a second call undoes it.

    Results quote users' text, so only a run with the same input should be able to read them.
    """
    mask = hashlib.shake_256(key.encode(errors="surrogatepass")).digest(len(content))
    return (int.from_bytes(content) ^ int.from_bytes(mask)).to_bytes(len(content))


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="surrogatepass")).digest()


class ResumeStore:
    """JSON values by key, in a private file that one run at a time may open.

    A key must include everything that its value depends on. Each value is on disk when `put`
    returns.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._finished = path, False
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)  # SQLite gives its log the same mode.
        with self._explained():
            self._database = sqlite3.connect(path, timeout=0, isolation_level=None)
            try:
                self._database.executescript(
                    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                    "PRAGMA synchronous = NORMAL; BEGIN EXCLUSIVE;"
                    "CREATE TABLE IF NOT EXISTS done (key BLOB PRIMARY KEY, value BLOB); COMMIT"
                )
            except sqlite3.Error:
                self._database.close()
                raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                message = f"Another run is using {self.path}: wait for it, or write elsewhere."
            elif error.sqlite_errorname in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                message = f"{self.path} holds no work that can be resumed: delete it."
            else:
                message = f"{self.path} can't be written ({error}): put that right and run again."
            raise HaludetError(message) from None

    def get(self, key: str) -> Any:
        """The stored value, or None if there is none yet."""
        with self._explained():
            query = "SELECT value FROM done WHERE key = ?"
            found = self._database.execute(query, [_digest(key)]).fetchone()
        return json.loads(_masked(key, found[0])) if found else None

    def put(self, key: str, value: Any) -> None:
        entry = _digest(key), _masked(key, json.dumps(value).encode())
        with self._explained():
            self._database.execute("REPLACE INTO done VALUES (?, ?)", entry)

    def finish(self) -> None:
        """Mark the work as complete, so that the file is deleted when the store closes."""
        self._finished = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._explained():
            try:
                empty = self._database.execute("SELECT 1 FROM done LIMIT 1").fetchone() is None
            finally:
                self._database.close()
        if self._finished or empty:
            for ending in ("", "-wal"):
                Path(f"{self.path}{ending}").unlink(missing_ok=True)


def store_for(outputs: Sequence[Path]) -> ResumeStore:
    """The store beside the first output. What a killed run left half-written is removed."""
    first = outputs[0].resolve()
    store = ResumeStore(first.with_name(f".{first.name}.partial"))
    for output in outputs:
        remove_scratch(output)
    return store
