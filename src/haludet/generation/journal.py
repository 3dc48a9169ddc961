"""Asking a generator so that no reply is paid for twice."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from haludet.generation.requests import Generator, Reply, Request
from haludet.progress import track


class Journalled:
    """Appends each reply to `path` as it arrives, and looks there first. Failures are asked again."""

    def __init__(self, generator: Generator, path: Path | None = None) -> None:
        self.generator, self.name, self._path = generator, generator.name, path
        self._known: dict[str, Reply] = {}
        if path and path.exists():
            for line in path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # A killed run may have torn its last line.
                    name, key, text, ending = json.loads(line)
                    if name == self.name:
                        self._known[key] = Reply(text, ending)

    def ask(self, requests: Sequence[Request], description: str = "Generating") -> list[Reply]:
        keys = [request.key for request in requests]
        new = {key: r for key, r in zip(keys, requests, strict=True) if key not in self._known}
        order, failed = list(new), {}
        replies = self.generator.generate(list(new.values())) if new else ()
        for index, reply in track(replies, description, len(new)):
            if reply.ending == "failed":
                failed[order[index]] = reply
                continue
            self._known[order[index]] = reply
            if self._path:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._path.open("a", encoding="utf-8") as journal:
                    journal.write(
                        "\n" + json.dumps([self.name, order[index], reply.text, reply.ending])
                    )
        return [self._known.get(key) or failed[key] for key in keys]
