"""Words, sentences and graphemes, in any script."""

import itertools
import unicodedata

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
HAS_CONTENT = regex.compile(r"[\p{L}\p{N}]")
WORD = regex.compile(
    rf"\d+(?:[.,]\d+)*|[{UNSPACED}]\p{{M}}*|[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+", regex.V1
)
"""A number, a run of letters, or one character of a script that has no spaces."""

DEBRIS = regex.compile(r"<\|[\w]{1,30}\|>|</?s>|<0x[0-9A-F]{2}>|<(?:eos|pad|end_of_turn)>")
"""Markers that generators leave in their text."""

_SENTENCE_END = regex.compile(
    r"(?<!\b\p{Lu}\p{Ll}?|^\s*\d{1,2})(?<![.!?]{2})[.!?]++[\"'”’)*]*\s+(?!\p{Ll})|[。！？।።؟]+\s*|\n\s*",
    regex.M,
)
_LATIN_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}])\p{Mn}+")
_DIGIT = regex.compile(r"[^\D0-9]")
_THOUSANDS = regex.compile(r"(?<=\d)[,. \u202f](?=\d{3}(?!\d))")
_GRAPHEME = regex.compile(r"\X")


def fold(text: str) -> str:
    """Without the differences that never change a fact: case, accents, width, digit grouping.

    Marks stay in scripts such as Devanagari, where they are vowels.
    """
    if not text.isascii():
        text = _LATIN_ACCENTS.sub("", unicodedata.normalize("NFKD", text))
        text = _DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0], 0)), text)
    return str(_THOUSANDS.sub("", text.casefold()))


def words(text: str) -> list[str]:
    return list(WORD.findall(fold(text)))


def sentences(text: str) -> list[tuple[int, int]]:
    """Ranges that cover the whole text."""
    cuts = sorted({0, len(text), *(match.end() for match in _SENTENCE_END.finditer(text))})
    return list(itertools.pairwise(cuts))


def grapheme_starts(text: str) -> list[int]:
    if text.isascii() and "\r" not in text:
        return list(range(len(text)))
    return [match.start() for match in _GRAPHEME.finditer(text)]
