"""Worked examples that go before a question, for writing short answers and for reading them."""

from collections.abc import Sequence

from haludet.records.record import Record
from haludet.records.text import words

# Small models answer a bare question with nothing; after one example, many still write "Options:".
EXAMPLES = (
    ("Which planet is known for its rings?", "Saturn"),
    ("Who wrote the novel Frankenstein?", "Mary Shelley"),
    ("What is the currency of Japan?", "The yen"),
)
PRIMER = "".join(f"Question: {asked}\nAnswer: {answer}\n\n" for asked, answer in EXAMPLES)


def suits_priming(records: Sequence[Record]) -> bool:
    """Whether nearly all answers are like the examples'.

    Unprimed, a chat model expects a sentence, and its log-probabilities for two words say little.
    """
    alike = sum(bool(r.question) and not r.context and len(words(r.answer)) <= 6 for r in records)
    return alike >= 0.85 * len(records)
