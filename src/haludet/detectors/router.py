"""With no detector named, each row goes to the bundled one that suits it."""

import threading
from collections.abc import Callable, Sequence

from haludet.detectors.base import Detector
from haludet.reading.cache import ReadingCache
from haludet.records.record import Record
from haludet.records.verdict import Verdict

BUNDLED = ("english", "multilingual")


def route(record: Record) -> str:
    return "english" if record.lang == "en" and not record.context else "multilingual"


class Router(Detector):
    name = "bundled"

    def __init__(self, load: Callable[[str], Detector]) -> None:
        self._load, self._lock = load, threading.Lock()
        self.loaded: dict[str, Detector] = {}

    def member(self, name: str) -> Detector:
        with self._lock:
            if name not in self.loaded:
                self.loaded[name] = self._load(name)
            return self.loaded[name]

    def judge(
        self, records: Sequence[Record], all_spans: bool = False, cache: ReadingCache | None = None
    ) -> list[Verdict]:
        routes = [route(record) for record in records]
        verdicts = {}
        for name in dict.fromkeys(routes):
            own = [record for record, to in zip(records, routes, strict=True) if to == name]
            judged = self.member(name).judge(own, all_spans and name == "multilingual", cache)
            if all_spans and name == "english":
                # Its span head learned from ten times as many marked answers.
                located = self.member("multilingual").judge(own, True, cache)
                judged = [
                    verdict.model_copy(update={"spans": other.spans, "profile": other.profile})
                    for verdict, other in zip(judged, located, strict=True)
                ]
            verdicts[name] = iter(judged)
        return [next(verdicts[name]) for name in routes]

    def warm_up(self) -> None:
        for name in BUNDLED:
            self.member(name).warm_up()
