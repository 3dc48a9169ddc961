"""Evidence in any shape as passages: text, tables, JSON, documents, nodes and parts of messages."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from json import loads
from typing import Any

from haludet.formats import cells
from haludet.formats.sentence_kinds import is_prose
from haludet.records.record import MAX_PASSAGES, Passage

_TEXT_KEYS = ("pagecontent", "text", "content", "documentcontent", "chunk", "passage", "snippet")
_SOURCE_KEYS = ("source", "url", "uri", "documenturl", "filename", "filepath", "path", "title")
_BOOKKEEPING = re.compile(
    r".*(id|score|metadata)|source|(document)?ur[il]|file(name|path)|path|type|page(number)?|rank"
    r"|index|distance|similarity|embedding|attributes|annotations|citations|cachecontrol"
)
_MEDIA = {
    "an image": "image imageurl inputimage computerscreenshot",
    "audio": "audio inputaudio audiourl",
    "a video": "video videourl",
    "a file": "file inputfile document containerupload blob uri media",
    "web search results": "websearchresult",  # Anthropic encrypts their text.
}
_MEDIA_NAMES = {kind: name for name, kinds in _MEDIA.items() for kind in kinds.split()}
_MEDIA_CONTENT = re.compile(
    r".*url|uri|data|base64|source|file(id|data)?|(input)?audio|image|path|encryptedcontent|mimetype"
)
_DEEPEVAL_SOURCE = re.compile(r"deepeval_source=(.*?),deepeval_context=", re.S)


@dataclass
class Evidence:
    passages: list[Passage] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """Names for the evidence that is not text, such as "an image"."""
    searched: bool = False
    """A list of passages or a tool's result was there, even if it was empty."""

    def add(self, other: Evidence) -> None:
        """Passages already here keep their places, and are not repeated."""
        if other.passages and len(self.passages) <= MAX_PASSAGES:  # More are refused anyway.
            known = {passage.text for passage in self.passages}
            self.passages += [p for p in other.passages if p.text.strip() and p.text not in known]
        self.unread += other.unread
        self.searched |= other.searched

    @property
    def has_text(self) -> bool:
        return any(passage.text.strip() for passage in self.passages)


def kind_of(part: Mapping[str, Any]) -> str:
    """The type of a message's part, under the key that each library gives it."""
    return cells.key(str(part.get("block_type") or part.get("type") or ""))


def _source(*holders: Any) -> str | None:
    for holder in map(cells.structure, holders):
        if isinstance(holder, Mapping):
            named = {cells.key(name): value for name, value in holder.items()}
            for name in _SOURCE_KEYS:
                if isinstance(value := named.get(name), str) and value.strip():
                    return value
    return None


def _table(rows: Iterable[Iterable[Any]]) -> str:
    """As Markdown, so that each value stays under its header."""
    header, *body = (
        ["" if cells.missing(cell) else " ".join(cells.text(cell).split()) for cell in row]
        for row in rows
    )
    lines = (header, ["---"] * len(header), *body)
    return "\n".join(f"| {' | '.join(c.replace('|', '/') for c in line)} |" for line in lines)


def _is_table(value: Any) -> bool:
    return (
        isinstance(value, list)
        and len(value) > 1
        and all(isinstance(row, list | tuple) and len(row) == len(value[0]) > 1 for row in value)
        and not any(isinstance(cell, list | Mapping) for row in value for cell in row)
    )


def _joined_text(value: Any) -> str | None:
    """A string, or the text of a list of text blocks."""
    if isinstance(value, list) and all(isinstance(v, Mapping) and "text" in v for v in value):
        return "\n".join(cells.text(block["text"]) for block in value)
    return value if isinstance(value, str) else None


def _document(item: Mapping[str, Any]) -> Passage | None:
    """The passage in a document object. None if the object is plain data."""
    item = cells.filled(item)
    for wrapper in ("kwargs" if "lc" in item else "", "node", "document"):
        if isinstance(inner := cells.plain(item.get(wrapper)), Mapping):
            return _document(inner)
    named = {cells.key(name): value for name, value in item.items()}
    source = _source(item, named.get("metadata"), named.get("documentmetadata"))
    # Anthropic's document blocks, and LlamaIndex's newer nodes.
    inner = named.get("source" if kind_of(item) == "document" else "textresource")
    if isinstance(inner, Mapping) and inner.get("type") in (None, "text", "content"):
        text = _joined_text(inner.get("data") or inner.get("content") or inner.get("text"))
        return None if text is None else Passage(text=text, source=source)
    name = next((name for name in _TEXT_KEYS if name in named), "")
    if (text := _joined_text(named.get(name))) is None:
        return None
    is_librarys = (
        name == "pagecontent" or "relationships" in item or kind_of(item) == "searchresult"
    )
    if is_librarys or all(_BOOKKEEPING.fullmatch(other) for other in named if other != name):
        return Passage(text=text, source=source)
    # A title, a price or a date beside the text is evidence too.
    return Passage(text=cells.text(item), source=source)


def _media(item: Mapping[str, Any]) -> str | None:
    item = cells.filled(item)
    if kind_of(item) in _MEDIA_NAMES and any(_MEDIA_CONTENT.fullmatch(cells.key(k)) for k in item):
        return _MEDIA_NAMES.get(str(item.get("modality")), _MEDIA_NAMES[kind_of(item)])
    return None


def is_document(item: Any) -> bool:
    return isinstance(item := cells.plain(item), Mapping) and _document(item) is not None


def read_part(part: Mapping[str, Any]) -> Evidence | None:
    """The evidence in a message's document or media part. None for any other part."""
    # A blob's content is encoded bytes.
    if kind_of(part) != "blob" and (passage := _document(part)):
        return Evidence([passage])
    return Evidence(unread=[name]) if (name := _media(part)) else None


def _item(item: Any) -> Evidence:
    if hasattr(item, "columns"):  # A pandas or Polars frame.
        rows = item.iter_rows() if hasattr(item, "iter_rows") else item.itertuples(index=False)
        return Evidence([Passage(text=_table([item.columns, *rows]))])
    item = cells.plain(item)
    cells.refuse_deep_nesting(item)
    if isinstance(item, Mapping) and (found := read_part(item)):
        return found
    if isinstance(item, str) and (marker := _DEEPEVAL_SOURCE.match(item)):
        return Evidence([Passage(text=item[marker.end() :], source=marker[1])])
    text = "" if cells.missing(item) else _table(item) if _is_table(item) else cells.text(item)
    return Evidence([Passage(text=text)])


def _is_json_data(text: str, parsed: Any) -> bool:
    """Whether this is JSON data and not passages. It then stays as typed, so that quotes' offsets hold."""
    items = parsed if isinstance(parsed, list) else [parsed]
    if not items or any(
        item is None or isinstance(item, str) or (isinstance(item, Mapping) and read_part(item))
        for item in items
    ):
        return False
    with suppress(ValueError):
        return loads(text, strict=False) is not None
    return False


def read_evidence(value: Any) -> Evidence:
    """A context of any shape as passages. Blank items of a list stay, so that passage numbers hold."""
    if cells.blank(value):
        return Evidence()
    parsed = cells.structure(value)
    cells.refuse_deep_nesting(parsed)
    if isinstance(value, str) and parsed is not value and _is_json_data(value, parsed):
        parsed = value
    if not isinstance(parsed, list) or _is_table(parsed):
        parsed = [] if isinstance(parsed, Mapping) and not parsed else [parsed]
    elif len(parsed) == 1 and isinstance(parsed[0], list) and not _is_table(parsed[0]):
        parsed = parsed[0]  # Vector stores give a list for each query.
    items = [_item(item) for item in parsed]
    passages = [item.passages[0] if item.passages else Passage(text="") for item in items]
    return Evidence(passages, [name for item in items for name in item.unread], searched=True)


def holds_text(value: Any) -> bool:
    """Whether the value holds prose, and not just names of sources: "Wikipedia", file names, links."""
    parsed = cells.structure(value)
    cells.refuse_deep_nesting(parsed)
    if isinstance(parsed, Mapping):
        return is_document(parsed) or any(map(holds_text, parsed.values()))
    if isinstance(parsed, list):
        return any(map(holds_text, parsed))
    return isinstance(parsed, str) and is_prose(parsed)


def deepeval_passages(cell: Any) -> Any:
    """DeepEval's CSV and JSONL files join passages with "|". A table's bars are left alone."""
    joined = isinstance(cell, str) and "|" in cell and not re.search(r"-\||\| |^\s*[\[{]", cell)
    return cell.split("|") if joined else cell
