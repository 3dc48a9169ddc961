"""An answer as sentences, each with the heading, label or column that it stands under."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest

import regex

from haludet.claims.citations import ATTRIBUTION, HIDDEN, hide_markers
from haludet.claims.markdown import Block, Excerpt, blocks
from haludet.claims.sentences import opening, split_sentences, word_count
from haludet.claims.structured import Node, json_documents, readable_key
from haludet.records.record import Record
from haludet.records.text import DEBRIS, HAS_CONTENT

_LONGEST = 420
_LABEL_WORDS = 7
_MARKERS = regex.compile(rf" ?{HIDDEN}(?:[ ,]{{0,2}}{HIDDEN})*+")
_OWN_LABEL = regex.compile(r"([^:：.!?]{1,60})(?:: |：)")
_FINAL_STOP = regex.compile(r"(?<!\.\p{L})[.。।።:：,;]+$")
_ENDS_SENTENCE = regex.compile(r"(?<!\.\p{L})[.!?。！？।።,;]$")
_COUNTER = regex.compile(r"^(?:step |option )?\d{1,2}[.):] |^(?:step|option) \d{1,2}$", regex.I)


@dataclass(frozen=True)
class Sentence:
    """A sentence, list item or table cell, without markup and citation markers."""

    words: Excerpt
    labels: tuple[str, ...] = ()
    """What it stands under, outermost first."""
    is_cell: bool = False
    is_item: bool = False
    introduces: bool = False
    """It is a heading, or leads into a list."""

    @property
    def span(self) -> tuple[int, int]:
        """Its range in the answer, without the final stop."""
        text = _FINAL_STOP.sub("", self.words.text) or self.words.text
        return self.words.start, self.words.places[len(text) - 1] + 1

    def without_labels(self, unwanted: set[str]) -> Sentence:
        starts = tuple(text[:40] for text in unwanted)
        kept = (label for label in self.labels if label[:40] not in starts)
        return replace(self, labels=tuple(kept))


def _clean(text: Excerpt) -> Excerpt:
    return text.without(_MARKERS).stripped()


def _cells(row: Block, labels: tuple[str, ...]) -> Iterator[Sentence]:
    names = [_MARKERS.sub("", name) for name in row.header]
    cells = [(name, _clean(cell)) for name, cell in zip(names, row.parts, strict=False)]
    cells = [(name, cell) for name, cell in cells if HAS_CONTENT.search(cell.text)]
    for at, (name, cell) in enumerate(cells):
        if at or len(cells) == 1:
            subject = [opening(cells[0][1].text, 12)] if at else []
            for part in split_sentences(cell, None, _LONGEST):
                yield Sentence(part, (*labels, *subject, name[:80]), is_cell=True)


def _json_values(
    node: Node, keys: tuple[str, ...], source: str, passages: int
) -> Iterator[Sentence]:
    keys = (*keys, readable_key(node.key)[:80]) if node.key else keys
    names = [c.value.text[:60] for c in node.children[:1] if c.key and isinstance(c.value, Excerpt)]
    if isinstance(node.value, Excerpt):
        value = Excerpt(hide_markers(node.value.text, passages), node.value.places)
        for part in split_sentences(_clean(value), None, _LONGEST):
            yield Sentence(part, keys[-3:], is_cell=word_count(part.text) <= _LABEL_WORDS)
    elif node.value is not None:
        start = node.end - len(str(node.value))
        yield Sentence(Excerpt.of(source, start, node.end), keys[-3:], is_cell=True)
    for at, child in enumerate(node.children):
        yield from _json_values(child, (*keys, *names[:at]), source, passages)


def _is_mere_label(text: str) -> bool:
    return word_count(text) <= 4 and not regex.search(r"\d", _COUNTER.sub("", text))


def _lines(found: list[Block], lang: str | None) -> Iterator[Sentence]:
    heading: tuple[str, ...] = ()
    leads: dict[int, str] = {}
    """By depth of list, the line that the deeper ones belong to."""
    for block, following in zip_longest(found, found[1:]):
        own_depth = 0 if block.kind == "heading" else block.depth + (block.kind != "line")
        leads = {depth: lead for depth, lead in leads.items() if depth < own_depth}
        labels = (*heading, *leads.values())[-2:]
        if block.kind == "row":
            yield from _cells(block, tuple(x for x in labels if word_count(x) <= _LABEL_WORDS)[-1:])
            continue
        parts = list(split_sentences(_clean(block.parts[0]), lang, _LONGEST))
        for at, part in enumerate(parts):
            part = part.without(ATTRIBUTION).stripped() if block.kind != "code" else part
            if not HAS_CONTENT.search(part.text):
                continue
            label = opening(_COUNTER.sub("", part.text), 20).rstrip(":：")
            has_colon = part.text.endswith((":", "："))
            is_title = block.kind == "heading" or (
                following is not None
                and following.kind == "line"
                and following.depth > block.depth
                and len(parts) == 1
                and not _ENDS_SENTENCE.search(part.text)
            )
            introduces = following is not None and at == len(parts) - 1 and (has_colon or is_title)
            if introduces and block.kind == "heading":
                heading, labels = (label,) if label else (), ()
            elif introduces and label:
                leads[block.depth] = label
            if not (introduces and _is_mere_label(part.text)):
                yield Sentence(part, labels, is_item=bool(block.depth), introduces=introduces)
            if at == 0 and (own := _OWN_LABEL.match(part.text)) and _is_mere_label(own[1]):
                labels = (*labels, own[1])[-2:]


def split_answer(record: Record) -> list[Sentence]:
    """In the answer's order."""
    text = DEBRIS.sub(lambda debris: HIDDEN * len(debris[0]), record.answer)
    document = next(json_documents(text), None)
    if document and (text[: document.start] + text[document.end :]).strip("` \r\n") in ("", "json"):
        return list(_json_values(document, (), text, len(record.context)))
    return list(_lines(blocks(hide_markers(text, len(record.context))), record.lang))
