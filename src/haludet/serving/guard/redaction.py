"""Taking claims out of Markdown, so that the rest still reads and renders."""

from collections.abc import Iterator, Sequence

import regex

from haludet.claims.completeness import sentence_end
from haludet.records.record import Record
from haludet.records.text import HAS_CONTENT
from haludet.records.verdict import Claim
from haludet.serving.guard.answers import Cut

_OPENING_MARKS = regex.compile(r"(?r)(?:[*_~\[]|(?<!`)`)*\Z")
_LIST_MARK = regex.compile(r"(?r)(?:\A|\r?\n)[ \t]*(?:[-*+•]|\d{1,3}[.)])[ \t]*\Z")
_LINE_END = regex.compile(r"[ \t]*(?:\r?\n|\Z)")
_PAIRED_MARKS = regex.compile(r"\*\*|(?<!`)`(?!`)")


def _unpaired(before: str, removed: str) -> tuple[str, str]:
    """The Markdown marks in `removed` that must stay: those closing earlier text, and opening later text."""
    earlier, inside = (_PAIRED_MARKS.findall(text) for text in (before, removed))
    odd = [mark for mark in ("**", "`") if inside.count(mark) % 2]
    closing = [mark for mark in odd if earlier.count(mark) % 2]
    return "".join(closing), "".join(mark for mark in odd if mark not in closing)


def cuts_for(
    record: Record, claims: Sequence[Claim], marker: str, start: int = 0, after_cut: bool = False
) -> Iterator[Cut]:
    """A cut for each claim, with its full stop, markup and citations. Adjacent cuts share a marker.

    The text before `start` has been sent already. `after_cut` says that it ended in a cut.
    """
    text = record.answer
    for claim in claims:
        own = _OPENING_MARKS.search(text, start, max(claim.start, start)).start()
        end = max(sentence_end(record, claim.end), own)
        begin = start + len(text[start:own].rstrip(" "))
        space, shown = text[begin:own], "" if after_cut and begin == start else marker
        if not shown and (bullet := _LIST_MARK.search(text, start, own)):
            begin = bullet.start() if _LINE_END.match(text, end) else begin  # No empty item stays.
        closing, opening = _unpaired(text[text.rfind("\n", 0, own) + 1 : own], text[own:end])
        # Markdown's marks count only where they touch their text.
        replacement = closing + (space + shown if shown else "") + (opening and f" {opening}")
        end += bool(opening) and text[end : end + 1] == " "
        yield Cut(begin, end, replacement)
        start, after_cut = end, True


def leaves_nothing(text: str, cuts: Sequence[Cut]) -> bool:
    """Whether only bullets, numbers of items and punctuation lie outside the cuts."""
    starts, ends = (0, *(cut.end for cut in cuts)), (*(cut.start for cut in cuts), len(text))
    kept = (_LIST_MARK.sub("", text[start:end]) for start, end in zip(starts, ends, strict=True))
    return not any(map(HAS_CONTENT.search, kept))
