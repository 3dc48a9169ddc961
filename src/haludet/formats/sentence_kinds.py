"""What a sentence of a prompt does, judged from its words alone."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import regex

from haludet.formats import cue_words as cues
from haludet.records.text import UNSPACED, words

Kind = Literal["question", "instruction", "personal", "statement", "fragment"]

_BREAK = regex.compile(
    r"(?<=[.!?][\"'”’)]?)(?<!^\W{0,3}\w\.|\.\..?)[ \t]+|(?<=[。！？।؟።])|\n", regex.M
)
_BULLET = regex.compile(r"^(?:[-*•#>\s]++|\d{1,2}[.)] )++")
_OPTION = regex.compile(r"[A-E]\. ")
_FULL_STOP = regex.compile(r"[.。।።][\"'”’)]?$")
_FIELDS = regex.compile(r"\w[\"'*]* ?[:：] ?\S|[|\t]|\d,|,\d")
_CODE = regex.compile(r" = |==|=>|\w\([^()]{0,99}\)[:;]?$|^(?:import|def|File) ")
_JSON = regex.compile(r"""[\[{ ]*["'][^"']{1,60}["']: """)
_UNSPACED = regex.compile(rf"[{UNSPACED}]")
_LINK = regex.compile(r"https?://\S+")


class Sentence(NamedTuple):
    start: int
    end: int
    text: str
    """Without its bullet."""
    kind: Kind


def length(text: str) -> float:
    """In words, where two characters of a script without spaces are one."""
    return len(words(text)) - len(_UNSPACED.findall(text)) / 2


def ends_sentence(text: str) -> bool:
    return _FULL_STOP.search(text[-2:]) is not None


def is_prose(text: str) -> bool:
    """Whether this says something, where a title, a file name or a link only names something."""
    text = _LINK.sub("", text[:2000]).strip()
    count = max(len(text.split()), len(_UNSPACED.findall(text)) / 2)
    return count >= 8 or (
        count >= 2 and (ends_sentence(text) or bool(regex.search(r": .?\d", text)))
    )


def _is_command(text: str, said: list[str]) -> bool:
    if said[0] in cues.CONDITIONS:
        return bool(cues.COMMANDS.intersection(words(text.partition(",")[2])[:1]))
    if said[0] in cues.COMMANDS and not regex.match(r"\w+[\"'*]* ?[:,|]\s*\S", text):
        return True  # But "Name: Ann" is a field.
    before_object = text.isascii() and cues.OBJECTS.intersection(said[1:2])
    if before_object and said[0] not in cues.OPENERS and regex.match(r"\p{L}+ ", text):
        return True
    return cues.COMMAND_PATTERN.search(text) is not None


def kind_of(text: str) -> Kind:
    text = text if len(text) < 600 else f"{text[:400]} {text[-200:]}"
    said = words(text)
    if not said:
        return "fragment"
    if _JSON.match(text):
        return "statement"
    unmarked = said[0] in cues.QUESTION_OPENERS and not ends_sentence(text)
    if unmarked or cues.QUESTION_PATTERN.search(text) or _OPTION.match(text):
        return "question"
    if _is_command(text, said):
        return "instruction"
    if cues.ME.intersection(said) or cues.ME_PATTERN.search(text):
        return "personal"
    if (cues.YOU | cues.ABOUT_THE_CHAT).intersection(said) and not cues.VALUE.search(text):
        return "instruction"
    if _CODE.search(text) or text.endswith((":", "：")):
        return "fragment"
    count = length(text)
    whole = count >= 8 or (count >= 3 and ends_sentence(text)) or _FIELDS.search(text)
    return "statement" if whole else "fragment"


def sentences(text: str, start: int = 0, end: int | None = None) -> Iterator[Sentence]:
    end = len(text) if end is None else end
    for stop in [*(match.end() for match in _BREAK.finditer(text, start, end)), end]:
        piece = text[start:stop]
        if said := _BULLET.sub("", piece).strip():
            first = start + len(piece) - len(piece.lstrip())
            yield Sentence(first, start + len(piece.rstrip()), said, kind_of(said))
        start = stop
