"""Picks a set's recorded rows out of its converted source, and writes them in order."""

import json
import tarfile

from benchmarks.data import manifest
from benchmarks.data.fetch import fetch
from benchmarks.data.sources import SOURCES
from haludet.files import write_text

_MISREAD = (LookupError, ValueError, TypeError, AttributeError, EOFError, tarfile.TarError)


class SourceError(Exception):
    """A source's files are not laid out as its converter expects."""


def _candidates(source, folder, keys):
    paths = {name: fetch(url, folder) for name, url in source.urls.items()}
    found = {}
    try:
        for row in source.convert(paths):
            if (key := manifest.key(row, source.by_text)) in keys:
                found.setdefault(key, []).append(row)
    except _MISREAD as error:
        raise SourceError(f"its files in {folder} have an unexpected layout: {error!r}") from error
    return found


def _named(row, entry):
    if not entry.id:
        return row
    return {"id": entry.id, "lang": row["lang"], "group": entry.group, **row}


def build(name, sources, out):
    """For each file: its name, and how many rows are recorded, not found and changed."""
    files = manifest.read(name)
    keys = {entry.key for entries in files.values() for entry in entries}
    found = _candidates(SOURCES[name], sources, keys)
    for file, entries in files.items():
        lines, changed = [], 0
        for entry in entries:
            # One text can be in a source twice, with two people's labels.
            if rows := [_named(row, entry) for row in found.get(entry.key, ())]:
                same = [row for row in rows if manifest.checksum(row) == entry.checksum]
                changed += not same
                lines.append(json.dumps((same or rows)[0], ensure_ascii=False) + "\n")
        if lines:
            write_text(out / f"{file}.jsonl", "".join(lines))
        yield file, len(entries), len(entries) - len(lines), changed
