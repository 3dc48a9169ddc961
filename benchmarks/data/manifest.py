"""The record of which rows each file holds, in order. It has no text of theirs.

A line is a row's key and a checksum of all its fields. Where the key is a digest of its text,
the id and group follow, since the source does not give them.
"""

import gzip
import hashlib
import json
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).with_name("ids")
_TEXT = ("question", "context", "answer", "hallucinated_answer", "user_query", "chatgpt_response")


class Entry(NamedTuple):
    key: str
    checksum: str
    id: str = ""
    group: str = ""


def _digest(value, length):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


def key(row, by_text):
    return _digest([row.get(field) for field in _TEXT], 10) if by_text else row["id"]


def checksum(row):
    return _digest(row, 6)


def _files(folder, name, suffix):
    paths = sorted([*folder.glob(f"{name}.*"), *folder.glob(f"{name}/*")])
    return {
        path.relative_to(folder).as_posix().removesuffix(suffix): path
        for path in paths
        if path.name.endswith(suffix)
    }


def read(name):
    """The entries of each file of a set."""
    return {
        file: [
            Entry(*line.split("\t"))
            for line in gzip.decompress(path.read_bytes()).decode().splitlines()
        ]
        for file, path in _files(FOLDER, name, ".tsv.gz").items()
    }


def record(name, by_text, data):
    """Makes a set's files in the folder `data` the ones that are built from now on."""
    for file, path in _files(data, name, ".jsonl").items():
        lines = []
        for row in map(json.loads, path.read_bytes().splitlines()):
            names = (row["id"], row["group"]) if by_text and "id" in row else ()
            lines.append("\t".join((key(row, by_text), checksum(row), *names)) + "\n")
        target = FOLDER / f"{file}.tsv.gz"
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(gzip.compress("".join(lines).encode(), mtime=0))
