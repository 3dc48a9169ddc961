"""What the guard needs from a protocol. A codec knows where the text is, and nothing of policy."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from haludet.serving.guard.answers import Answer, Json

DONE = "[DONE]"


class Unreadable(Exception):
    """A reply is not in the protocol's shape, so it may hold text that we can't find."""


class UnknownEvent(Unreadable):
    """An event of an unknown type. It can be dropped without failing the stream."""


class Event(NamedTuple):
    """A server-sent event."""

    data: Json | str
    name: str | None = None


@dataclass
class Piece:
    """A part of a stream. It waits for the pieces before it, and for a decision on its text."""

    write: Callable[[str, bool], Iterable[Event]]
    """Makes the events from the text to show and `intact`, which says that the original may be sent.

    `intact` is true if the piece is written in one call and nothing in the reply has been cut. Text
    that is decided bit by bit is written in several calls.
    """
    answer: Answer | None = None
    place: range = range(0)
    waits_for: Literal["text", "reasoning", "all text", "verdict"] = "text"
    """What must be decided before it is sent. Under `annotate`, only "verdict" ever waits."""

    @classmethod
    def unchanged(cls, event: Event) -> Piece:
        return cls(lambda *_: [event])


def only(value: Json, keys: Collection[str]) -> Json:
    """Keep only `keys`. After a cut, an unknown field might repeat the removed text or its tokens."""
    return {key: each for key, each in value.items() if key in keys}


def objects(value: Any) -> list[Json]:
    """The JSON objects in `value`. Empty if it is not a list."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def object_at(value: Any, *path: str) -> Json:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def text_at(value: Json, key: str) -> str:
    if not isinstance(text := value.get(key) or "", str):
        raise Unreadable
    return text


class Prompt(NamedTuple):
    """What a request says about the answer to come."""

    messages: Any
    system: Any = None
    unseen: tuple[str, ...] = ()
    """What the upstream will draw on and the guard can't see, such as an earlier response."""
    wants_json: bool = False
    evidence_may_follow: bool = False
    """The upstream runs tools itself, so no claim can be judged before the reply ends."""


class Codec(ABC):
    """An instance reads one reply, whole or streamed."""

    def __init__(self) -> None:
        self.answers: dict[int, Answer] = {}
        self.reply_id: Any = None
        self.finished = False
        """The stream has said that its answers are whole."""
        self.closed = False
        """Its last event has come."""

    def answer(self, index: int = 0) -> Answer:
        if index not in self.answers:
            self.answers[index] = Answer(index)
        return self.answers[index]

    @property
    def has_cuts(self) -> bool:
        return any(answer.cuts for answer in self.answers.values())

    @staticmethod
    @abstractmethod
    def prompt(request: Json) -> Prompt: ...

    @staticmethod
    def continued(request: Json, turns: list[Json]) -> Json:
        """The request with more turns."""
        return request | {"messages": [*objects(request.get("messages")), *turns]}

    @abstractmethod
    def read_whole(self, reply: Json) -> Callable[[], Json]:
        """Read a whole reply. Returns a function that builds the app's reply once the answers are decided."""

    @abstractmethod
    def read_event(self, data: Json, name: str | None) -> Iterable[Piece]: ...

    def read_done(self) -> None:
        """The stream sent `DONE`, which only Chat Completions gives a meaning."""
        self.closed = True

    def ending(self) -> Iterable[Piece]:
        """What was kept back for the end of a finished stream."""
        return ()

    @abstractmethod
    def error(self, message: str) -> Event:
        """An event that the protocol's clients raise or report."""
