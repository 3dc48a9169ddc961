"""Edits to the evidence that make a supported claim wrong, while its wording stays the same."""

import random
from typing import NamedTuple

import regex

from haludet.claims.statements import Statement
from haludet.data.claim_edits import NUMBER
from haludet.data.swaps import other_number
from haludet.records.record import Passage
from haludet.records.text import fold
from haludet.records.verdict import ClaimKind

_TELLING_WORD = regex.compile(r"[\p{L}\p{M}]{5,}|\d{2,}")
_STEM = 5
_FLAG = regex.compile(r"(?:true|false)$", regex.I)

Context = tuple[Passage, ...]


class EvidenceEdit(NamedTuple):
    context: Context
    wrong: tuple[int, int]
    """The span of the claim that the evidence no longer supports."""
    kind: ClaimKind


def stems(text: str) -> set[str]:
    return {word[:_STEM] for word in _TELLING_WORD.findall(fold(text))}


def _with_text(context: Context, at: int, text: str) -> Context:
    return (*context[:at], context[at].model_copy(update={"text": text}), *context[at + 1 :])


def dropped_evidence(
    claim: str, context: Context, found: list[Statement], rng: random.Random
) -> EvidenceEdit | None:
    """Remove a sentence of the evidence that is the only support for part of the claim."""
    own, said = stems(claim), [stems(each.text) for each in found]
    only_there = [
        own & words.difference(*said[:at], *said[at + 1 :]) if len(own & words) > 2 else set()
        for at, words in enumerate(said)
    ]
    needed = [
        at for at, words in enumerate(only_there) if len(words) > 2 and not found[at].is_field
    ]
    if not needed or len(found) < 3:
        return None
    dropped, lost = found[at := rng.choice(needed)], only_there[at]
    words = [m.span() for m in _TELLING_WORD.finditer(claim) if fold(m[0])[:_STEM] in lost]
    text = context[passage := dropped.passage or 0].text
    rest = _with_text(context, passage, text[: dropped.start] + text[dropped.end :])
    return EvidenceEdit(rest, (words[0][0], words[-1][1]), "unsupported") if words else None


def changed_number(
    claim: str, context: Context, found: list[Statement], rng: random.Random
) -> EvidenceEdit | None:
    """Change a number of the claim in the evidence, if it occurs there exactly once."""
    places = [(at, m) for at, each in enumerate(context) for m in NUMBER.finditer(each.text)]
    for own in NUMBER.finditer(claim):
        if len(own[0]) > 1 and len(same := [p for p in places if p[1][0] == own[0]]) == 1:
            (at, match), new = same[0], other_number(own[0], rng)
            text = match.string[: match.start()] + new + match.string[match.end() :]
            return EvidenceEdit(_with_text(context, at, text), own.span(), "contradicted")
    return None


def changed_flag(
    claim: str, context: Context, found: list[Statement], rng: random.Random
) -> EvidenceEdit | None:
    """A true or false field that the claim names becomes its opposite, or null."""
    flags = [each for each in found if each.flag in ("yes", "no")]
    for field in rng.sample(flags, len(flags)):
        key, text = field.text.rpartition(":")[0].lower().split(), context[field.passage or 0].text
        endings = ("[ -]?".join(map(regex.escape, key[at:])) for at in range(len(key)))
        names = "|".join(name for name in endings if len(name) >= _STEM)
        named = names and regex.search(rf"\b(?:{names})\b", claim)
        if named and (old := _FLAG.search(text, field.start, field.end)):
            new = rng.choice(["null", *["false" if field.flag == "yes" else "true"] * 2])
            edited = _with_text(
                context, field.passage or 0, text[: old.start()] + new + text[old.end() :]
            )
            return EvidenceEdit(
                edited, named.span(), "unsupported" if new == "null" else "contradicted"
            )
    return None


EVIDENCE_EDITS = {
    "dropped evidence": dropped_evidence,
    "number in the evidence": changed_number,
    "flag in the evidence": changed_flag,
}
