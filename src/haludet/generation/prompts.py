"""Asking a model a question so that it gives a short answer."""

from dataclasses import replace

from haludet.generation.requests import Request
from haludet.reading.priming import EXAMPLES, PRIMER
from haludet.records.record import Record


def answer_request(
    record: Record, temperature: float = 0, seed: int = 0, max_tokens: int = 24
) -> Request:
    evidence, question = f"{record.evidence}\n" if record.context else "", record.question.strip()
    return replace(
        Request.chat(
            "Answer in a few words, in the question's language.", EXAMPLES, evidence + question
        ),
        plain=f"{PRIMER}{evidence}Question: {question}\nAnswer:",
        max_tokens=max_tokens,
        temperature=temperature,
        seed=seed,
        one_line=True,
    )
