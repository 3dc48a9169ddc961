"""The words and quantities of a text, which are what claims and statements are matched by."""

from typing import NamedTuple

import regex

from haludet.claims.quantities import Quantity, quantities
from haludet.reading.embedder import Embedder
from haludet.records.text import UNSPACED

_WORD = regex.compile(
    rf"(?P<unspaced>[{UNSPACED}ー][{UNSPACED}ー\p{{M}}]{{0,200}})"
    rf"|[[\p{{L}}\p{{M}}]--[{UNSPACED}]]{{1,40}}(?:['’]t\b|\+\+|#)?",
    regex.V1,
)


class Term(NamedTuple):
    start: int
    end: int
    key: str
    """A word in lower case, or a quantity's key."""
    quantity: Quantity | None = None


def terms(text: str, lang: str | None, embedder: Embedder) -> list[Term]:
    found: list[Term] = []
    position = 0
    for quantity in [*quantities(text, lang), None]:
        for word in _WORD.finditer(text, position, quantity.start if quantity else len(text)):
            start = word.start()
            for a, b in embedder.pieces(word[0]) if word["unspaced"] else [(0, len(word[0]))]:
                found.append(Term(start + a, start + b, word[0][a:b].lower().replace("’", "'")))
        if quantity:
            found.append(Term(quantity.start, quantity.end, quantity.key, quantity))
            position = quantity.end
    return found
