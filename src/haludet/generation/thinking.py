"""Models that think aloud before they answer."""

OPENING, CLOSING = "<think>", "</think>"
ROOM_TO_THINK = 4096
"""In tokens, beside those for the answer."""


def after_thinking(text: str) -> str | None:
    """The answer itself, or None while the model is still thinking."""
    answer = text.rpartition(CLOSING)[2]
    return None if OPENING in answer else answer
