"""An index as one SQLite database, in a file or in memory.

A document is stored under a digest of its name and content as soon as it is read. The list of files
changes last, in one transaction. So a killed update leaves the old index intact, and the next run
reuses the documents that it stored.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from haludet.errors import HaludetError
from haludet.files import atomic_file

FORMAT = 1
"""Raise it whenever the same file would give other chunks, keywords or vectors."""
_APPLICATION = int.from_bytes(b"HALU")
_TABLES = """
    CREATE TABLE files (name TEXT PRIMARY KEY, digest TEXT, fault TEXT);
    CREATE TABLE documents (digest TEXT PRIMARY KEY, fault TEXT);
    CREATE TABLE chunks (
        digest TEXT, number INTEGER, source TEXT, text TEXT, keywords TEXT, vector BLOB,
        UNIQUE (digest, number)
    );
"""


class StoredChunk(NamedTuple):
    source: str
    text: str
    keywords: str
    vector: bytes
    """Little-endian float16."""


class StoredDocument(NamedTuple):
    digest: str
    fault: str | None
    chunks: list[StoredChunk]


class Contents(NamedTuple):
    digests: dict[str, str]
    """By the file's name."""
    unreadable: dict[str, str]
    chunks: list[StoredChunk]


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("PRAGMA secure_delete = ON")  # A deleted file's text must not linger.

    def digests(self) -> dict[str, str]:
        """Each file's digest, by name, as of the last finished update."""
        return dict(self._database.execute("SELECT name, digest FROM files WHERE digest NOTNULL"))

    def chunk_counts(self) -> dict[str, int]:
        """Each stored document's number of chunks, by its digest."""
        query = (
            "SELECT digest, count(number) FROM documents LEFT JOIN chunks USING (digest) GROUP BY 1"
        )
        return dict(self._database.execute(query))

    def unreadable(self) -> dict[str, str]:
        query = "SELECT name, fault FROM files WHERE fault NOTNULL ORDER BY name"
        return dict(self._database.execute(query))

    def add(self, documents: Iterable[StoredDocument]) -> None:
        with self._database as database:
            for digest, fault, chunks in documents:
                database.execute("REPLACE INTO documents VALUES (?, ?)", (digest, fault))
                rows = ((digest, at, *chunk) for at, chunk in enumerate(chunks))
                database.executemany("REPLACE INTO chunks VALUES (?, ?, ?, ?, ?, ?)", rows)

    def publish(self, digests: dict[str, str], unopened: dict[str, str]) -> None:
        """Make these files the index, and forget all others."""
        with self._database as database:
            database.execute("DELETE FROM files")
            database.executemany("INSERT INTO files VALUES (?, NULL, ?)", unopened.items())
            listed = database.executemany(
                "INSERT INTO files SELECT ?, digest, fault FROM documents WHERE digest = ?",
                digests.items(),
            )
            if listed.rowcount < len(digests):
                raise HaludetError("Another run changed the index meanwhile: run this one again.")
            for table in ("documents", "chunks"):
                database.execute(
                    f"DELETE FROM {table} WHERE digest NOT IN "
                    "(SELECT digest FROM files WHERE digest NOTNULL)"
                )

    def contents(self) -> Contents:
        with self._database as database:
            database.execute("BEGIN")  # One snapshot, even while an update runs.
            rows: Sequence[tuple[str, str, str, bytes]] = database.execute(
                "SELECT source, text, keywords, vector FROM files JOIN chunks USING (digest) "
                "ORDER BY name, number"
            ).fetchall()
            return Contents(self.digests(), self.unreadable(), [StoredChunk(*row) for row in rows])


def _create_tables(database: sqlite3.Connection) -> None:
    database.executescript(
        f"PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {FORMAT}; {_TABLES}"
    )


@contextmanager
def store_in_memory() -> Iterator[Store]:
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("PRAGMA temp_store = MEMORY")
        _create_tables(database)
        yield Store(database)


def create_store(path: Path) -> None:
    """Create an empty index that only its owner can read, as it may hold the text of private files."""
    with atomic_file(path) as scratch, closing(sqlite3.connect(scratch)) as database:
        _create_tables(database)


@contextmanager
def store_at(path: Path) -> Iterator[Store]:
    foreign = HaludetError(f"{path} is not an index that haludet index wrote: check the name.")
    if not path.is_file():
        raise foreign
    try:
        # Opened for writing, so SQLite can roll back a killed update. A read-only file still opens.
        address = f"{path.resolve().as_uri()}?mode=rw"
        with closing(sqlite3.connect(address, timeout=60, uri=True)) as database:
            database.execute("PRAGMA temp_store = MEMORY")
            if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
                raise foreign
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) != FORMAT:
                raise HaludetError(
                    f"{path} is an index of format {version}, and this haludet reads format {FORMAT}: "
                    "delete it, and run haludet index again."
                )
            yield Store(database)
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "")
        if name == "SQLITE_NOTADB":
            raise foreign from None
        damaged = name.startswith(("SQLITE_CORRUPT", "SQLITE_ERROR"))
        remedy = "delete it, and run haludet index" if damaged else "put that right, and try"
        raise HaludetError(f"The index {path} can't be used ({error}): {remedy} again.") from None
