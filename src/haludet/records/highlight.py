"""An answer cut into plain and marked pieces, for anything that displays one."""

from collections.abc import Iterable, Iterator
from html import escape


def pieces(
    text: str, spans: Iterable[tuple[int, int, float]]
) -> Iterator[tuple[str, float | None]]:
    """Each piece of `text` in order, with its probability if it is a span."""
    position = 0
    for start, end, probability in spans:
        if start > position:
            yield text[position:start], None
        yield text[start:end], probability
        position = end
    if position < len(text):
        yield text[position:], None


def to_html(text: str, spans: Iterable[tuple[int, int, float]]) -> str:
    body = "".join(
        escape(piece)
        if probability is None
        else f'<mark title="{probability:.0%}" style="color:inherit;'
        f'background:rgba(230,60,50,{0.15 + 0.45 * probability:.2f})">{escape(piece)}</mark>'
        for piece, probability in pieces(text, spans)
    )
    # The classes keep a notebook from typesetting "$5 to $10" as mathematics.
    return (
        '<p dir="auto" class="tex2jax_ignore mathjax_ignore" style="white-space:pre-wrap">'
        f"{body}</p>"
    )
