"""Sentences, none of them too long to read at once."""

from collections.abc import Iterator
from itertools import zip_longest

import regex
import sentencex

from haludet.claims.markdown import Excerpt
from haludet.records.text import HAS_CONTENT, WORD

_ORDINAL = regex.compile(r"\d{1,2}\. +")
_QUOTES = str.maketrans(dict.fromkeys("\"'“”„«»‘’", " "))
_BREAKS = [
    regex.compile(pattern)
    for pattern in (r"[;；|]\s*|\s[–—-]\s", r",\s|[，、،]|:\s", r"\s+", r"\X")
]
_UNSPACED_STOP = regex.compile(r"(?<=\p{Thai}{12}) (?=\p{Thai}{12})|።|::(?=\s*\p{Ethiopic})")


def word_count(text: str) -> int:
    """Two characters of a script without spaces count as a word."""
    words = WORD.findall(text)
    return len(words) - sum(len(word) == 1 and word > "\u0e00" for word in words) // 2


def _shortened(sentence: Excerpt, longest: int) -> Iterator[Excerpt]:
    """Cut at the strongest kind of break that lies late enough."""
    start = 0
    while len((window := sentence.text[start : start + longest + 1]).encode()) > longest:
        window = window.encode()[:longest].decode(errors="ignore")
        late = (
            [m.end() for m in pattern.finditer(window) if len(window) // 3 < m.end() < len(window)]
            for pattern in _BREAKS
        )
        end = start + next((ends[-1] for ends in late if ends), len(window))
        yield sentence.cut(start, end)
        start = end
    yield sentence.cut(start)


def _follows_opening_quote(text: str, at: int) -> bool:
    return at > 1 and text[at - 2] == " " and ord(text[at - 1]) in _QUOTES


def split_sentences(text: Excerpt, lang: str | None, longest: int) -> Iterator[Excerpt]:
    """`longest` counts UTF-8 bytes, which follow tokens more evenly across scripts than characters."""
    # The splitter would keep a quotation whole, however many sentences it has.
    unquoted = text.text.translate(_QUOTES).replace("\0", " ")
    found = sentencex.get_sentence_boundaries(lang or "en", unquoted)
    starts = {each["start_index"] for each in found}
    starts |= {match.end() for match in _UNSPACED_STOP.finditer(text.text)}
    if ordinal := _ORDINAL.match(text.text):
        starts.discard(ordinal.end())
    edges = sorted({0, *(start - _follows_opening_quote(text.text, start) for start in starts)})
    for start, end in zip_longest(edges, edges[1:]):
        for part in _shortened(text.cut(start, end), longest):
            if HAS_CONTENT.search(part.text):
                yield part.stripped()


def opening(text: str, words: int) -> str:
    """The first few words, marked as cut if they are not all."""
    for at, word in enumerate(WORD.finditer(text)):
        if at >= words and word_count(text[: word.end()]) > words:
            return text[: word.start()].rstrip(" ,;:(-$€£") + "…"
    return text
