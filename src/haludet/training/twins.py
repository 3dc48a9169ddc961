"""Finding where a wrong answer is wrong, from a right one that differs from it only there."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher

from haludet.records.record import LabelledSpan, Record
from haludet.records.text import WORD

_MOST_PLACES = 3
_LEAST_SHARED = 0.6


def _differences(wrong: str, right: str) -> tuple[LabelledSpan, ...] | None:
    words = list(WORD.finditer(wrong))
    matcher = SequenceMatcher(None, WORD.findall(right), [w[0] for w in words], autojunk=False)
    edits = [(start, end) for kind, _, _, start, end in matcher.get_opcodes() if kind != "equal"]
    if not 0 < len(edits) <= _MOST_PLACES or matcher.ratio() < _LEAST_SHARED:
        return None
    # Where words were left out, the next one takes the blame.
    places = ((min(a, len(words) - 1), min(max(b, a + 1), len(words))) for a, b in edits)
    return tuple(LabelledSpan(words[a].start(), words[b - 1].end()) for a, b in places)


def with_spans_from_twins(records: Sequence[Record]) -> list[Record]:
    """Wrong rows without spans get them, if they are a small edit of a right row on their evidence."""
    right: dict[object, dict[str, set[str]]] = defaultdict(dict)
    for record in records:
        if record.label == 0:
            right[record.context, record.question][record.answer] = {*WORD.findall(record.answer)}

    def with_spans(record: Record) -> Record:
        twins, own = right.get((record.context, record.question)), {*WORD.findall(record.answer)}
        if not (record.label and twins and own) or record.spans:
            return record
        nearest = min(twins, key=lambda answer: len(twins[answer] ^ own))
        return record.model_copy(update={"spans": _differences(record.answer, nearest)})

    return list(map(with_spans, records))
