"""Spans as [square brackets] in text, the one marker that small translators leave alone."""

from collections.abc import Sequence

from haludet.records.record import LabelledSpan


def mark(text: str, spans: Sequence[LabelledSpan]) -> str:
    """Put brackets around `spans`, which must be sorted and not overlap."""
    for start, end, _ in reversed(spans):
        text = f"{text[:start]}[{text[start:end]}]{text[end:]}"
    return text


def unmark(marked: str) -> tuple[str, tuple[LabelledSpan, ...]] | None:
    """The plain text and its spans; None if the brackets are unbalanced, nested or empty."""
    text, *parts = marked.split("[")
    if "]" in text:
        return None
    spans = []
    for part in parts:
        inside, bracket, after = part.partition("]")
        if not bracket or "]" in after or not inside.strip():
            return None
        spans.append(LabelledSpan(len(text), len(text) + len(inside.strip())))
        text += inside.strip() + after
    return text, tuple(spans)
