"""What goes in: one answer, with whatever is known about it."""

import hashlib
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

MAX_ANSWER_CHARACTERS = 100_000
MAX_QUESTION_CHARACTERS = 500_000
MAX_CONTEXT_CHARACTERS = 1_000_000
MAX_PASSAGES = 2_000


class LabelledSpan(NamedTuple):
    start: int
    end: int
    probability: float = 1.0


class Record(BaseModel):
    """One answer to check or to learn from. `records.rows.to_records` builds these from any row."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    answer: str
    question: str = ""
    context: tuple[str, ...] = ()
    """Evidence, one passage an entry."""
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
            ("characters in the context", sum(map(len, self.context)), MAX_CONTEXT_CHARACTERS),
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
            "".join((self.answer, self.question, self.id or "", *self.context)).encode()
        except UnicodeEncodeError:
            raise ValueError("the text holds half of a surrogate pair") from None
        return self

    @property
    def evidence(self) -> str:
        return "\n".join(self.context)

    @property
    def size(self) -> int:
        return len(self.answer) + len(self.question) + sum(map(len, self.context))

    @property
    def fingerprint(self) -> str:
        """A digest of everything that a reader sees."""
        return hashlib.sha256(
            repr((self.evidence, self.question, self.answer)).encode()
        ).hexdigest()

    def as_row(self) -> dict[str, Any]:
        """A plain row that reads back as this record."""
        return self.extra | self.model_dump(mode="json", exclude_defaults=True, exclude={"extra"})
