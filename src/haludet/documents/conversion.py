"""Converting a file of any supported kind to chunks of Markdown."""

import codecs
import io
import zipfile
from collections.abc import Callable

import chardet
import regex

from haludet.documents.chunking import Chunk, chunks
from haludet.documents.pages import Converted, Page, Unreadable
from haludet.documents.pdf import convert_pdf
from haludet.documents.unwrapping import unwrapped
from haludet.errors import HaludetError, first_line, require

MAX_MARKUP_BYTES = 50_000_000
"""The limit for a text or HTML file, and for the XML inside a DOCX file."""

_FRONT_MATTER = regex.compile(r"---\n((?:[\w-]+:.*\n(?:(?:[ \t]|- ).*\n|\n)*+)++)---\n")
_TITLE_FIELD = regex.compile(r"^title: *[\"']?(.{1,200}?)[\"']? *$", regex.M)
_TOP_HEADING = regex.compile(r"^# ", regex.M)
_PICTURE = regex.compile(r"!\[[^\[\]\n]*+\]\([^()\n]*+\)")
_LINK_TARGET = regex.compile(r"\[([^\[\]\n]*+)\]\((?:[^()\s]++|\([^()\s]*+\))*+\)")
_CONTROLS = regex.compile(r"[\x00-\x08\x0b-\x1f\xad\ufeff\p{Cs}]")
_WORD_STYLES = "p[style-name='Title'] => h1:fresh"


def _check_size(size: int) -> None:
    if size > MAX_MARKUP_BYTES:
        raise Unreadable(f"it has over {MAX_MARKUP_BYTES // 10**6} MB of text: split it")


def _decoded(content: bytes) -> str:
    _check_size(len(content))
    text = content.decode(errors="replace")
    # Only text that is mostly invalid goes to chardet, which misreads UTF-8 with one bad byte.
    if "\0" in text or 2 * text.count("\ufffd") > len(text) - len(text.encode("ascii", "ignore")):
        encoding = chardet.detect(content)["encoding"]
        if encoding is None:
            raise Unreadable("it is not text")
        text = codecs.decode(content, encoding, "replace")
    return "\n".join(text.removeprefix("\ufeff").splitlines())


def _titled(markdown: str) -> str:
    """Front matter is dropped, but for its title."""
    if not (front := _FRONT_MATTER.match(markdown)):
        return markdown
    title, body = _TITLE_FIELD.search(front[1]), markdown[front.end() :]
    return f"# {title[1]}\n\n{body}" if title and not _TOP_HEADING.search(body) else body


def _convert_text(content: bytes) -> Converted:
    # Link URLs would fill a chunk, and match words that no reader sees.
    markdown = _LINK_TARGET.sub(r"\1", _PICTURE.sub("", unwrapped(_titled(_decoded(content)))))
    return Converted([Page(markdown)])


def _from_html(html: str) -> Converted:
    library = require("html_to_markdown", "documents")
    options = library.ConversionOptions(
        skip_images=True,
        strip_tags=["a"],
        wrap=True,  # Wide enough to undo the line breaks of the page's source.
        wrap_width=10**9,
        compact_tables=True,
        sup_symbol="^",  # Otherwise "30" with footnote 1 would be "301".
        # Some sites wrap the whole page in a form.
        preprocessing=library.PreprocessingOptions(remove_forms=False),
    )
    return Converted([Page(_titled(library.convert(html, options).content or ""))])


def _convert_html(content: bytes) -> Converted:
    return _from_html(_decoded(content))


def _convert_docx(content: bytes) -> Converted:
    mammoth = require("mammoth", "documents")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = (part for part in archive.infolist() if part.filename.endswith((".xml", ".rels")))
        _check_size(sum(part.file_size for part in parts))
    result = mammoth.convert_to_html(
        io.BytesIO(content),
        style_map=_WORD_STYLES,
        include_embedded_style_map=False,
        convert_image=lambda _: [],
        external_file_access=False,
    )
    return _from_html(result.value)


CONVERTERS: dict[str, Callable[[bytes], Converted]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx", ".txt", ".text", ".rst"), _convert_text),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _convert_html),
    ".pdf": convert_pdf,
    ".docx": _convert_docx,
}


def read_document(content: bytes, suffix: str) -> tuple[list[Chunk], str | None]:
    """The file's chunks, and why all or part of it could not be read (None if all was)."""
    try:
        pages, fault = CONVERTERS[suffix.lower()](content)
    except Unreadable as error:
        return [], str(error)
    except HaludetError:
        raise
    except Exception as error:  # Each library fails in many ways, and one file must not stop all.
        return [], f"it is damaged, encrypted or not {suffix[1:].upper()} ({first_line(error)})"
    found = list(chunks(Page(_CONTROLS.sub("", text), number) for text, number in pages))
    return found, fault or (None if found else "it has no text")
