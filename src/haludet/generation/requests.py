"""The one interface to anything that writes text."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol


@dataclass(frozen=True)
class Request:
    messages: tuple[tuple[str, str], ...]
    """(role, content) pairs."""
    plain: str | None = None
    """The same request as text to continue, which a local model uses in place of its chat template."""
    max_tokens: int = 256
    temperature: float = 0.0
    seed: int = 0
    one_line: bool = False
    """The reply ends at its first line break."""
    translation: tuple[str, str, str] | None = None
    """(source language, target language, text), for a translator that takes no instructions."""

    @classmethod
    def chat(cls, system: str, examples: Sequence[tuple[str, str]], prompt: str) -> Request:
        turns = [
            turn for given, reply in examples for turn in (("user", given), ("assistant", reply))
        ]
        return cls((("system", system), *turns, ("user", prompt)))

    @property
    def key(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Reply:
    text: str
    ending: Literal["complete", "cut off", "refused", "failed"] = "complete"


class Generator(Protocol):
    name: str

    def generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Each request's index and reply, as soon as it is ready."""


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0].strip()
