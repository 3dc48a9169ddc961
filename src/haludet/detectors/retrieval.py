"""Evidence from the user's documents, for a row that brought none."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from haludet.arrays import Array
from haludet.claims.splitting import split_answer
from haludet.claims.standalone import ClaimText, standalone
from haludet.documents.library import Library
from haludet.records.record import MAX_CONTEXT_CHARACTERS, MAX_PASSAGES, Passage, Record

_USUAL_PASSAGES = 15
"""Only a sentence's best chunk is added past this."""
_SENTENCES_AT_ONCE = 24
_FOR_SENTENCE, _FOR_ANSWER = 3, 4
_NEARLY_AS_GOOD = 0.78
"""Of the best chunk's score."""
_QUESTION_SHARE, _ANSWER_SHARE = 0.25, 0.25
_OFF_TOPIC = 0.35
"""Of the best chunk's score for the whole answer."""
_NO_MATCH = 0.05


class _Choice(NamedTuple):
    rank: int
    """0 for a sentence's best chunk."""
    relevance: float
    passage: Passage


def _best(scores: Array, count: int) -> list[int]:
    enough = max(_NEARLY_AS_GOOD * scores.max(), _NO_MATCH)
    return [at for at in np.argsort(-scores, kind="stable")[:count] if scores[at] >= enough]


def _choices(claims: Sequence[ClaimText], library: Library) -> Iterator[_Choice]:
    sentences, question = [f"{claim.text} {claim.background}" for claim in claims], claims[0].topic
    passages, scores = library.search([*sentences, question, " ".join([*sentences, question])])
    relevance = (1 - _QUESTION_SHARE) * scores[-1] + _QUESTION_SHARE * scores[-2]
    # "It costs $20" matches any price list. The rest of the answer tells which one is meant.
    by_sentence = (1 - _ANSWER_SHARE) * scores[:-2] + _ANSWER_SHARE * relevance
    on_topic = relevance >= _OFF_TOPIC * relevance.max()
    rankings = [_best(own * on_topic, _FOR_SENTENCE) for own in by_sentence]
    for ranking in (*rankings, _best(relevance, _FOR_ANSWER)):
        for rank, at in enumerate(ranking):
            yield _Choice(rank, float(relevance[at]), passages[at])


def retrieved(record: Record, library: Library) -> tuple[Passage, ...]:
    """The few best chunks for each sentence of the answer. Empty when nothing matches at all."""
    claims = standalone(split_answer(record), record)
    choices = [
        choice
        for at in range(0, len(claims), _SENTENCES_AT_ONCE)
        for choice in _choices(claims[at : at + _SENTENCES_AT_ONCE], library)
    ]
    chosen: dict[Passage, None] = {}
    room = MAX_CONTEXT_CHARACTERS
    for rank, _, passage in sorted(choices, key=lambda choice: (choice.rank, -choice.relevance)):
        is_wanted = len(chosen) < (_USUAL_PASSAGES if rank else MAX_PASSAGES)
        if is_wanted and passage not in chosen and len(passage.text) <= room:
            chosen[passage] = None
            room -= len(passage.text)
    return tuple(chosen)
