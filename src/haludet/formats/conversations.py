"""A chat as a question, an answer and evidence."""

from collections.abc import Mapping
from typing import Any

from haludet.errors import RowError
from haludet.formats import cells
from haludet.records.text import words

_SHORT_PREAMBLE = 400
_COMMON = frozenset(
    [
        "the",
        "and",
        "for",
        "are",
        "you",
        "your",
        "with",
        "that",
        "this",
        "what",
        "which",
        "who",
        "how",
        "can",
        "not",
        "any",
        "all",
        "was",
        "has",
        "have",
        "from",
        "about",
        "will",
        "does",
        "please",
        "answer",
        "answers",
        "question",
        "questions",
        "help",
        "helpful",
        "assistant",
    ]
)


def content(message: Mapping[str, Any]) -> str:
    given = message.get("content")
    if isinstance(given, list):
        parts = (part.get("text", "") if isinstance(part, Mapping) else part for part in given)
        return "\n".join(cells.text(part) for part in parts if part)
    return "" if given is None else cells.text(given)


def _bears_on(preamble: str, exchange: str) -> bool:
    """ "You are a helpful assistant" is no evidence; judged against it, every fact would be unsupported."""
    if len(preamble) > _SHORT_PREAMBLE:
        return True
    shared = set(words(preamble)) & set(words(exchange)) - _COMMON
    return any(len(word.encode()) >= 3 or word.isdigit() for word in shared)


def from_messages(messages: Any) -> dict[str, Any]:
    """The last message answers the user's last turn; system, tool and earlier messages are evidence."""
    if not (
        isinstance(messages, list) and messages and all(isinstance(m, Mapping) for m in messages)
    ):
        raise RowError("Messages must be a list of objects with a role and content.")
    *earlier, last = messages
    if last.get("role") != "assistant":
        raise RowError("The last message is not the assistant's, so there is no answer to check.")
    asked = max((at for at, turn in enumerate(earlier) if turn.get("role") == "user"), default=-1)
    question, answer = content(earlier[asked]) if asked >= 0 else "", content(last)
    context = cells.passages([content(turn) for at, turn in enumerate(earlier) if at != asked])
    from_tool = any(turn.get("role") in ("tool", "function") for turn in earlier)
    relevant = from_tool or _bears_on(" ".join(context), f"{question} {answer}")
    return {"answer": answer, "question": question, "context": context if relevant else ()}
