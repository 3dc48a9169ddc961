"""A PDF's pages as Markdown. Its bookmarks tell which lines are headings."""

import threading
from contextlib import closing
from typing import Any, NamedTuple

import regex

from haludet.documents.pages import Converted, Page, Unreadable
from haludet.documents.unwrapping import unwrapped
from haludet.errors import require
from haludet.records.text import words

MAX_PAGES = 20_000
_FEWEST_WORDS = 5
"""A page with a picture and fewer words is a scan, whose only text may be a number or a stamp."""
_PDFIUM = threading.Lock()  # It crashes if two threads call it, even about different files.
_HYPHEN_AT_LINE_END = regex.compile(r"[\x02\ufffe]")
_LOOKS_LIKE_MARKUP = regex.compile(r"^(?= *+(?:#|```|~~~|[-=]++ *+$))", regex.M)
_NUMBERING = regex.compile(r"^(?:(?:Chapter|Appendix) )?(?:[A-Z]|[\d.]+)(?:\.\d+)*[.:]? ")
_PAGE_NUMBER = regex.compile(r"^ *\d{1,3} *$")
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{N}]+")
_TITLE_LINES, _BOOKMARKS_A_PAGE = 3, 50
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


class _Bookmark(NamedTuple):
    title: str
    level: int


def _bookmarks(document: Any) -> dict[int, list[_Bookmark]]:
    """Each page's bookmarks, in order."""
    found: dict[int, list[_Bookmark]] = {}
    for each in document.get_toc():
        if (target := each.get_dest()) and (title := " ".join(each.get_title().split())):
            found.setdefault(target.get_index(), []).append(
                _Bookmark(title, min(each.level + 1, 6))
            )
    return found


def _letters(text: str) -> str:
    """A heading reduced for comparison. Its number is dropped, as bookmarks often lack it."""
    return str(_NOT_LETTERS.sub("", _NUMBERING.sub("", text))).casefold()


def _place(title: str, lines: list[str], start: int) -> slice:
    """The lines from `start` on that spell the title. If none do, an empty place at `start`."""
    wanted, letters = _letters(title), list(map(_letters, lines))
    places = (
        slice(at, at + count)
        for count in range(1, _TITLE_LINES + 1)
        for at in range(start, len(lines))
        if letters[at] and "".join(letters[at : at + count]) == wanted
    )
    # The page's first line may be a running header that repeats the heading.
    return min(places, key=lambda place: place.start == 0, default=slice(start, start))


def _markdown(text: str, bookmarks: list[_Bookmark]) -> str:
    text = _HYPHEN_AT_LINE_END.sub("", text).translate(_LIGATURES)
    lines = _LOOKS_LIKE_MARKUP.sub(r"\\", "\n".join(text.splitlines())).split("\n")
    for edge in (0, -1):
        lines[edge] = _PAGE_NUMBER.sub("", lines[edge])
    start = 0
    for title, level in bookmarks[:_BOOKMARKS_A_PAGE]:
        place = _place(title, lines, start)
        lines[place] = [f"{'#' * level} {' '.join(lines[place]) or title}"]
        start = place.start + 1
    return unwrapped("\n".join(lines))


def convert_pdf(content: bytes) -> Converted:
    pdfium = require("pypdfium2", "documents")
    pages, scanned = [], []
    with _PDFIUM:
        try:
            document = pdfium.PdfDocument(content)
        except pdfium.PdfiumError as error:
            if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
                raise Unreadable("it needs a password: save a copy without one") from None
            raise
        with closing(document):
            if len(document) > MAX_PAGES:
                raise Unreadable(f"it has over {MAX_PAGES:,} pages: split it")
            bookmarks = _bookmarks(document)
            for at in range(len(document)):
                with closing(document[at]) as page:
                    text = page.get_textpage().get_text_range()
                    pictures = page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])
                    if len(words(text[:500])) < _FEWEST_WORDS and next(pictures, None):
                        scanned.append(at + 1)
                    else:
                        pages.append(Page(_markdown(text, bookmarks.get(at, [])), at + 1))
    if not scanned:
        return Converted(pages)
    if not pages:
        raise Unreadable("it is a scan, with no text: run OCR on it")
    which = ", ".join(map(str, scanned[:10])) + ", …" * (len(scanned) > 10)
    return Converted(pages, f"some pages are pictures with no text ({which}); the rest was read")
