"""Asking a generator so that no reply is paid for twice."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from haludet.generation.requests import Generator, Reply, Request
from haludet.progress import track
from haludet.resume import ResumeStore


class Journalled:
    """Stores each reply as it arrives, and looks there first. Failures are asked again.

    A store given by its path is open only while requests are being answered.
    """

    def __init__(self, generator: Generator, store: ResumeStore | Path | None = None) -> None:
        self.generator, self.name, self._store = generator, generator.name, store
        self._known: dict[str, Reply] = {}

    def ask(self, requests: Sequence[Request], description: str = "Generating") -> list[Reply]:
        keys = [f"{self.name} {request.key}" for request in requests]
        new = {key: r for key, r in zip(keys, requests, strict=True) if key not in self._known}
        failed = {}
        given = self._store
        with ResumeStore(given) if isinstance(given, Path) else nullcontext(given) as store:
            self._known |= {k: Reply(*kept) for k in new if store and (kept := store.get(k))}
            order = [key for key in new if key not in self._known]
            replies = self.generator.generate([new[key] for key in order]) if order else ()
            for index, reply in track(replies, description, len(order)):
                if reply.ending == "failed":
                    failed[order[index]] = reply
                    continue
                self._known[order[index]] = reply
                if store:
                    store.put(order[index], [reply.text, reply.ending])
        return [self._known.get(key) or failed[key] for key in keys]
