"""An answer as it arrives, and what has been decided about it."""

import asyncio
import re
import sys
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Json = dict[str, Any]
EVERYTHING = sys.maxsize
_THINKING = re.compile(r"\s*<(think|thinking)>.*?(?:</\1>\s*|\Z)", re.S)


class Cut(NamedTuple):
    start: int
    end: int
    replacement: str = ""


@dataclass(eq=False)
class Answer:
    """One answer of a reply. A `Codec` adds the upstream's text, and a `Review` decides the cuts."""

    index: int
    text: str = ""
    tool_results: list[Json] = field(default_factory=list)
    """The results of tools that the upstream ran itself. They are evidence."""
    unread: list[str] = field(default_factory=list)
    """Evidence that the reply points to, but doesn't hold."""
    calls_tools: bool = False
    is_spoken: bool = False
    """It comes with audio, from which no claim can be removed."""
    ended: bool = False
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    decided: int = 0
    """The cuts are final for this many characters, or for `EVERYTHING`."""
    cuts: list[Cut] = field(default_factory=list)
    shows_reasoning: bool | None = None
    """None until that is decided."""
    report: Json = field(default_factory=dict)
    """The verdict and what was done, once the whole answer has been checked."""

    def add(self, text: str) -> range:
        """Append text, and return its range in the answer."""
        self.text += text
        self.changed.set()
        return range(len(self.text) - len(text), len(self.text))

    def start_paragraph(self) -> None:
        if self.text and not self.text.endswith("\n\n"):
            self.add("\n\n")

    @property
    def thinking_length(self) -> int:
        """Some servers leave a model's reasoning at the start of the text."""
        return found.end() if (found := _THINKING.match(self.text)) else 0

    @property
    def is_withheld(self) -> bool:
        return self.report.get("action") == "withheld"

    def shown(self, place: range) -> str:
        """That part of the text as the app gets it. A replacement goes where its cut starts."""
        parts, at = [], place.start
        for cut in self.cuts:
            if cut.end > at and cut.start < place.stop:
                parts += [self.text[at : cut.start], cut.replacement * (cut.start >= place.start)]
                at = cut.end
        return "".join([*parts, self.text[at : place.stop]])
