"""Joining the lines that a page's width broke, so that a sentence is read whole."""

from collections.abc import Iterator

import regex

from haludet.records.text import UNSPACED

_NARROWEST, _WIDEST = 40, 130
"""The range of widths, in columns, at which text is usually wrapped."""
_FULL = 0.75
"""A line shorter than this share of the usual width was ended by its author, not wrapped."""
_FENCES = ("```", "~~~")
_ENDS = regex.compile(r"(?:[.!?:。！？：।؟።|\[{}]|  |[\"\]}],)$|^\s*(?:[#|]|```|~~~)")
_COLUMNS = regex.compile(r"\S\t|\S {3,}\S| \| |[,;][^\s\d]|\p{L}[,;]\d|\": ")
_STARTS = regex.compile(
    r"\s*(?:$|[-*+◦▪‣●–] |[#|>•・]|```|~~~|[-=]{3}|\(?(?:\d{1,3}|[a-z])[.)] |\[[\d:]+\]"
    r"|[\p{Lu}\p{Lo}][^\s:]*(?: [^\s:]+){0,3}: |\p{Ll}+(?:_\w+)+: |[^\s：，。]{1,12}：)"
)
_MID_SENTENCE = regex.compile(r"\s*[\p{Ll}\p{Lo}]")
_WIDE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
_NO_SPACE_AFTER = regex.compile(rf"(?:[{UNSPACED}，、 ]|\p{{L}}-)$")


def _width(line: str) -> int:
    return len(line) if line.isascii() else len(line) + len(_WIDE.findall(line))


def _continuing(lines: list[str]) -> Iterator[int]:
    """The numbers of the lines that continue a wrapped line of prose."""
    widths = list(map(_width, lines))
    wrappable = sorted(width for width in widths if _NARROWEST <= width <= _WIDEST)
    full = _FULL * wrappable[len(wrappable) * 3 // 4] if wrappable else _NARROWEST
    in_code = False
    for at, before in enumerate(lines[:-1], start=1):
        in_code ^= before.lstrip().startswith(_FENCES)
        if in_code or widths[at - 1] < full or max(widths[at - 1 : at + 1]) > _WIDEST:
            continue
        if not (_ENDS.search(before) or _COLUMNS.search(before) or _STARTS.match(lines[at])):
            yield at


def unwrapped(text: str) -> str:
    """Join wrapped lines. Headings, list items, table rows, code and "Label: value" keep their breaks."""
    lines = text.split("\n")
    joined = set(_continuing(lines))
    # Where no line starts in mid-sentence, the lines are a list without bullets.
    if not any(_MID_SENTENCE.match(lines[at]) for at in joined):
        return text
    parts = [lines[0]]
    for at, line in enumerate(lines[1:], start=1):
        if at in joined:
            parts += ["" if _NO_SPACE_AFTER.search(lines[at - 1][-2:]) else " ", line.lstrip()]
        else:
            parts += ["\n", line]
    return "".join(parts)
