"""Asking a model a question so that it gives a short answer."""

from dataclasses import replace

from haludet.generation.requests import Request
from haludet.records.record import Record

# Small models answer a bare question with nothing; after one example, many still write "Options:".
_EXAMPLES = (
    ("Which planet is known for its rings?", "Saturn"),
    ("Who wrote the novel Frankenstein?", "Mary Shelley"),
    ("What is the currency of Japan?", "The yen"),
)


def answer_request(
    record: Record, temperature: float = 0, seed: int = 0, max_tokens: int = 24
) -> Request:
    evidence, question = f"{record.evidence}\n" if record.context else "", record.question.strip()
    shown = "".join(f"Question: {asked}\nAnswer: {answer}\n\n" for asked, answer in _EXAMPLES)
    return replace(
        Request.chat(
            "Answer in a few words, in the question's language.", _EXAMPLES, evidence + question
        ),
        plain=f"{shown}{evidence}Question: {question}\nAnswer:",
        max_tokens=max_tokens,
        temperature=temperature,
        seed=seed,
        one_line=True,
    )
