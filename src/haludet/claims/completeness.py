"""How much of an answer that is still being written can be checked already."""

import regex

from haludet.claims.citations import HIDDEN, hide_markers
from haludet.claims.splitting import Sentence, split_answer
from haludet.records.record import Record
from haludet.records.text import UNSPACED

_OPENS_AS_JSON = regex.compile(r'\s*(?:```(?:json)?\s*)?(?:\{|\[\s*[\[{"\d])')
_GROWING_WORD = regex.compile(rf"(?r)[^\s{UNSPACED}\p{{P}}]*\Z")
_PAIRS = regex.compile(
    r"`[^`]+`|\*\*(?=\S).+?\*\*|__(?=\S).+?__|\*(?=[^\s*])[^*]+\*(?!\*)|\b_(?=[^\s_])[^_]+_\b"
    r"|(?P<round>\((?:[^()]++|(?&round))*\))|(?P<square>\[(?:[^\[\]]++|(?&square))*\])"
    r"|（[^（）]*）|【[^【】]*】|<sup>.*?</sup>"
)
_OPENER = regex.compile(r"[`(\[（【]|<(?:s|su|sup.*)?\Z|(?<![\w*])[*_]+(?=[^\s*]|\Z)")
_TABLE_LINES = regex.compile(r"(?r)(?:^[^\n]*\|[^\n]*\n)+\Z", regex.M)
_CLOSING = regex.compile(
    rf"(?:\]\([^)\s]*\)|[ ,]{{0,2}}{HIDDEN}++|[ \u00a0\u202f]?[!?;:»]"
    r"|[.,…。！？；：，।።؟\"'”’“)\]）」』*_`~])*+"
)
_NEW_ITEM = regex.compile(r"\n\s*(?:[-*+#]+|\d{1,2}[.)]) +\S")
_TRIES = 3


def sentence_end(record: Record, last_word_end: int) -> int:
    """Past the stop, closing marks and citation markers that follow a sentence's last word."""
    rest = record.answer[last_word_end : last_word_end + 2_000]
    return last_word_end + int(_CLOSING.match(hide_markers(rest, len(record.context))).end())


def _without_open_end(text: str) -> str:
    """Without what later text may give another meaning: half a word, row or fence, or open markup."""
    if text.count("```") % 2:
        text = text[: text.rindex("```")]
    line_start = text.rfind("\n") + 1
    lines, last = text[:line_start], text[line_start:]
    if "|" in last:
        last = ""
    if not last.strip() and (table := _TABLE_LINES.search(lines)) and table[0].count("\n") < 2:
        return lines[: table.start()]  # Only the next line shows that this one is a header.
    last = last[: _GROWING_WORD.search(last).start()]
    opener = _OPENER.search(_PAIRS.sub(lambda pair: "x" * len(pair[0]), last))
    return lines + (last[: opener.start()] if opener else last)


def _has_ended(last: Sentence, text: str) -> bool:
    """A table's row ends at its line break, and a sentence only when something else has begun."""
    rest = text[last.words.end :]
    return "\n" in rest if last.is_cell else bool(_NEW_ITEM.search(rest))


def complete_length(record: Record) -> int:
    """The length of the answer's longest beginning whose claims no later text can change."""
    if _OPENS_AS_JSON.match(record.answer):
        return 0

    def split(text: str) -> list[Sentence]:
        return split_answer(record.model_copy(update={"answer": text}))

    text = _without_open_end(record.answer)
    # "1. …" reads as a list's item only once the list has another.
    sentences = [each for each in split(f"{text}\n\n- x") if each.words.start < len(text)]
    if sentences and not _has_ended(sentences[-1], text):
        sentences.pop()
    for count in range(len(sentences), max(len(sentences) - _TRIES, 0), -1):
        last = sentences[count - 1]
        end = sentence_end(record, last.words.end)
        if last.is_cell:
            end = text.find("\n", last.words.end)
        # Checked alone, the beginning must fall into the same sentences.
        if end > 0 and _meanings(split(record.answer[:end])) == _meanings(sentences[:count]):
            return end
    return 0


def _meanings(sentences: list[Sentence]) -> list[tuple[object, ...]]:
    return [(s.words.text, s.span, s.labels, s.is_cell, s.is_item, s.introduces) for s in sentences]
