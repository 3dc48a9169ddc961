"""What users say about themselves. It supports claims about their own case, and nothing else."""

import regex

from haludet.claims.index import EvidenceIndex, Matches
from haludet.claims.markdown import Excerpt
from haludet.claims.sentences import split_sentences
from haludet.claims.statements import Statement
from haludet.claims.values import is_like
from haludet.records.record import Record

_FIRST_PERSON = regex.compile(
    r"\b(?:(?-i:I)|my|we|our|ich|mein\w*|wir|unser\w*|(?<!-)je|j(?=['’])|mon|ma|mes|nous|notre|yo|mis?|tengo|soy"
    r"|somos|compré|eu|meus?|minhas?|tenho|sou|comprei|io|mi[oa]|ho|siamo|ik|mijn|wij|mam|jestem|mój"
    r"|moja|я|мо[йяеи]|меня|мне|мы|ben|benim|मैं|मैंने|मेर[ाीे]|أنا|لدي|عندي|저는|제가)\b|我|私",
    regex.I,
)
_SECOND_PERSON = regex.compile(
    r"\b(?:you|your|du|dein\w*|(?-i:Sie|Ihr\w*)|vous|votre|vos|tu|tus?|ton|sus?|usted|você|seu|sua|tu[oa]"
    r"|hai|je|jouw|uw?|twój|masz|вы|ваш\w*|вас|вам|siz\w*|आप\w*|لديك)\b|你|您|お客様|あなた|고객님",
    regex.I,
)
_HEARSAY = regex.compile(
    r"\b(?:heard|read|told|think|thought|believe|assume|guess|said|says|sure|know)\b|right\?",
    regex.I,
)
_RECENT_CHARACTERS = 4_000


def own_case_statements(record: Record) -> list[Statement]:
    turns = [*(turn.content for turn in record.history if turn.role == "user"), record.question]
    said = "\n\n".join(turns)[-_RECENT_CHARACTERS:]
    return [
        Statement(None, 0, 0, " ".join(sentence.text.split()))
        for sentence in split_sentences(Excerpt.of(said, 0, len(said)), record.lang, 300)
        if _FIRST_PERSON.search(sentence.text) and not _HEARSAY.search(sentence.text)
    ]


def useful_statement(
    claim: str, in_sources: Matches, by_user: Matches, deciding: int, sources: EvidenceIndex
) -> int | None:
    """The user's statement that holds a value, or several words, which the sources lack."""
    lacking = (in_sources.in_text.max(1) < 0.85)[:, None] & (by_user.in_text > 0.85)
    values = [term.quantity for term in in_sources.terms]
    worth = (in_sources.weights * [2 if value else 1 for value in values]) @ lacking
    best = int(worth.argmax())
    if worth[best] < 1.15:
        return None
    stated = [term.quantity for term in sources.terms[deciding] if term.quantity]
    replaces_a_value = any(
        value and is_new and any(is_like(value, other) for other in stated)
        for value, is_new in zip(values, lacking[:, best], strict=True)
    )
    return None if replaces_a_value and not _SECOND_PERSON.search(claim) else best
