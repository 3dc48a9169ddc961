"""What goes in: one answer, with whatever is known about it."""

import hashlib
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

MAX_ANSWER_CHARACTERS = 100_000
MAX_QUESTION_CHARACTERS = 500_000
MAX_CONTEXT_CHARACTERS = 1_000_000
MAX_PASSAGES = 2_000


class LabelledSpan(NamedTuple):
    start: int
    end: int
    probability: float = 1.0


class Passage(BaseModel):
    """One piece of evidence: prose, a table or JSON. A plain string will do in its place."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    text: str
    source: str | None = None
    """Where it came from, such as a file name or a URL."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"text": value} if isinstance(value, str) else value


class Turn(BaseModel):
    """An earlier message of the conversation."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    role: Literal["system", "user", "assistant"]
    content: str


class Record(BaseModel):
    """One answer to check or to learn from. `formats.rows.to_records` builds these from any row."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    answer: str
    question: str = ""
    context: tuple[Passage, ...] = ()
    """The evidence. Passages stay apart."""
    history: tuple[Turn, ...] = ()
    """The turns before the question. They explain it, and are not sources."""
    nothing_retrieved: bool = False
    """Retrieval ran and found nothing: the row has an empty list of passages."""
    searched: bool = False
    """The row brought no evidence, and its context is what a search of the user's documents found."""
    unread_evidence: tuple[str, ...] = ()
    """Names for evidence that can't be read as text, such as "an image"."""
    id: str | None = None
    lang: str | None = None
    label: int | None = Field(default=None, ge=0, le=1)
    """1 means hallucinated."""
    spans: tuple[LabelledSpan, ...] | None = None
    """Where the answer is wrong. None means unknown; empty means nowhere."""
    hard_spans: tuple[LabelledSpan, ...] | None = None
    """The yes-or-no spans, where a data set gives them apart from its probabilities."""
    group: str | None = None
    gold: tuple[str, ...] = ()
    generator_tokens: tuple[str, ...] = ()
    generator_logits: tuple[float, ...] = ()
    extra: dict[str, Any] = Field(default_factory=dict)
    """The row's other columns."""

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        for name, size, limit in (
            ("characters in the answer", len(self.answer), MAX_ANSWER_CHARACTERS),
            ("characters in the question", len(self.question), MAX_QUESTION_CHARACTERS),
            ("characters in the context", sum(map(len, self.passages)), MAX_CONTEXT_CHARACTERS),
            ("characters in the history", sum(map(len, self._turns)), MAX_CONTEXT_CHARACTERS),
            ("passages", len(self.context), MAX_PASSAGES),
        ):
            if size > limit:
                raise ValueError(f"there are {size:,} {name}, and the limit is {limit:,}")
        for start, end, probability in (*(self.spans or ()), *(self.hard_spans or ())):
            if not (0 <= start <= end <= len(self.answer) and 0 <= probability <= 1):
                raise ValueError(
                    f"the span [{start}, {end}) with probability {probability} does not fit "
                    f"an answer of {len(self.answer)} characters"
                )
        try:
            sources = (passage.source or "" for passage in self.context)
            texts = self.answer, self.question, self.id or "", *self.passages, *self._turns
            "".join((*texts, *sources)).encode()
        except UnicodeEncodeError:
            raise ValueError("the text holds half of a surrogate pair") from None
        return self

    @property
    def passages(self) -> list[str]:
        """The text of each passage."""
        return [passage.text for passage in self.context]

    @property
    def _turns(self) -> list[str]:
        return [turn.content for turn in self.history]

    @property
    def evidence(self) -> str:
        """All passages as one text."""
        return "\n".join(self.passages)

    @property
    def size(self) -> int:
        return sum(map(len, (self.answer, self.question, *self.passages, *self._turns)))

    @property
    def fingerprint(self) -> str:
        """A digest of everything that a reader sees."""
        return hashlib.sha256(
            repr((self.evidence, self.question, self.answer)).encode()
        ).hexdigest()

    def as_row(self) -> dict[str, Any]:
        """A plain row that reads back as this record."""
        own = self.model_dump(
            mode="json", exclude_defaults=True, exclude={"extra", "nothing_retrieved", "searched"}
        )
        if self.context or self.nothing_retrieved:
            own["context"] = [
                each.model_dump() if each.source else each.text for each in self.context
            ]
        return self.extra | own
