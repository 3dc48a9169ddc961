"""What the converters share: reading their files, and writing spans."""

import json
import tarfile
from fnmatch import fnmatch


def document(path):
    return json.loads(path.read_bytes())


def json_lines(content):
    return [json.loads(line) for line in content.splitlines() if line.strip()]


def lines(*paths):
    return [row for path in paths for row in json_lines(path.read_bytes())]


def members(archive, pattern):
    """The names and bytes of a tar file's matching members. Nothing is unpacked to disk."""
    with tarfile.open(archive) as tar:
        for member in tar:
            # Archives made on macOS have a binary "._" twin of each file.
            if member.isfile() and fnmatch(member.name, pattern) and "/._" not in member.name:
                yield member.name, tar.extractfile(member).read()


def marked(spans):
    """A row's label and spans. Spans that overlap or touch become one."""
    merged = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        elif start < end:
            merged.append([start, end])
    return {"label": int(bool(merged)), "spans": merged}
