"""The circumstances of a row that change what its score means."""

from typing import Literal, NamedTuple, Self

from haludet.records.record import Record
from haludet.records.text import words

Setting = Literal["context", "documents", "question", "statement"]
Length = Literal["short", "medium", "long", "summary", "description"]
"""A long answer to no question is a `summary` of prose, or a `description` of JSON or a table."""

_SHORT_WORDS, _MEDIUM_WORDS = 5, 60
_FEW_CLAIMS = 2
SETTING_NAMES = {
    "context": "with context",
    "documents": "against a folder of documents",
    "question": "without context",
    "statement": "without question or context",
}


class Condition(NamedTuple):
    setting: Setting
    length: Length
    lang: str | None

    @classmethod
    def of(cls, record: Record) -> Self:
        count = len(words(record.answer))
        return cls(
            "context" if record.context else "question" if record.question.strip() else "statement",
            "short" if count <= _SHORT_WORDS else "medium" if count <= _MEDIUM_WORDS else "long",
            record.lang,
        )

    @classmethod
    def of_claims(cls, record: Record, claims: int, on_data: bool) -> Self:
        """With each claim comes another chance of a false alarm, so their number sets the length."""
        setting: Setting = "documents" if record.searched else "context"
        if claims > _FEW_CLAIMS:
            unasked: Length = "description" if on_data else "summary"
            return cls(setting, "long" if record.question.strip() else unasked, record.lang)
        short = len(words(record.answer)) <= _SHORT_WORDS
        return cls(setting, "short" if short else "medium", record.lang)

    @property
    def pools(self) -> tuple[str, str, str]:
        """The names of the pools that hold this condition, widest first."""
        shape = f"{self.setting}/{self.length}"
        return self.setting, shape, f"{shape}/{self.lang or 'unknown'}"

    @property
    def has_evidence(self) -> bool:
        return self.setting in ("context", "documents")

    @property
    def language_pool(self) -> str:
        """A reader knows a language or doesn't, wherever the evidence came from."""
        return f"{'context' if self.has_evidence else self.setting}/{self.lang or 'unknown'}"
