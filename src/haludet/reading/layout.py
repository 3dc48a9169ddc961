"""Turning a record into token windows that fit the reader, so that every character is read."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from haludet.arrays import Array
from haludet.errors import RowError
from haludet.reading.gathering import gather
from haludet.reading.priming import PRIMER
from haludet.reading.settings import Turns
from haludet.records.record import Record
from haludet.records.text import sentences

LAYOUT_VERSION = 1
MAX_WINDOWS = 2_000
_ONE_CLAIM_TOKENS = 24

# A causal reader can't look back from the answer's own tokens, so these sum the answer up.
_CLOSING = "Correct?"


@dataclass(frozen=True)
class Window:
    """One sequence for the reader. The ranges are positions in `ids`."""

    ids: list[int]
    context: range
    question: range
    answer: range
    """The answer tokens that this window reports on; it may read more on either side."""
    first_token: int
    """Which of the answer's tokens stands at `answer.start`."""
    last: int
    """The paper's "last token"."""
    anchors: tuple[int, int, int]
    """Causal: before the answer, after it, the end. Encoder: the start, before it, the end."""
    second_segment: int
    """Where an encoder's token type changes."""
    gathered: bool = False


@dataclass(frozen=True)
class TokenizedRow:
    """A record's windows, and the answer's tokens that they cover between them."""

    windows: list[Window]
    offsets: Array
    token_ids: Array


def even_slices(length: int, room: int, overlap: int) -> list[tuple[int, int]]:
    """The fewest slices of equal size, at most `room`, that cover `length` and overlap."""
    if length <= room:
        return [(0, length)]
    count = math.ceil((length - overlap) / (room - overlap))
    size = math.ceil((length + (count - 1) * overlap) / count)
    starts = (round(index * (length - size) / (count - 1)) for index in range(count))
    return [(start, start + size) for start in starts]


class Layout:
    """Causal readers get the paper's prompt or a chat; encoders get evidence and claim as a pair."""

    def __init__(
        self,
        tokenizer: Any,
        causal: bool,
        window: int,
        primed: bool = False,
        turns: Turns | None = None,
    ) -> None:
        self.causal, self.window = causal, window
        # Nothing else may use this tokenizer: a call through transformers would change its settings.
        self.tokenizer = tokenizer.backend_tokenizer
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self._special = frozenset(tokenizer.all_special_ids)
        self._unknown: int | None = tokenizer.unk_token_id

        sample = self.tokenizer.encode("a", None if causal else "a")
        first = [at for at, sequence in enumerate(sample.sequence_ids) if sequence == 0]
        second = [at for at, sequence in enumerate(sample.sequence_ids) if sequence == 1]
        self._opening: list[int] = sample.ids[: first[0]]
        if primed:
            primer = self.tokenizer.encode(f"{PRIMER}Question", add_special_tokens=False)
            self._opening += primer.ids[: sum(end <= len(PRIMER) for _, end in primer.offsets)]
        self._separator: list[int] = [] if causal else sample.ids[first[-1] + 1 : second[0]]
        self._closing: list[int] = (
            self._after_text(f"\n{_CLOSING}") if causal else sample.ids[second[-1] + 1 :]
        )
        self.uses_token_types = not causal and any(sample.type_ids)
        self._chat_cue: list[int] | None = None
        if turns:
            # A tokenizer that marks the start of a word gives the answer its own space.
            texts = turns[0].rstrip(" "), turns[1].rstrip(" "), turns[2] + _CLOSING
            self._opening, self._chat_cue, self._closing = (
                self.tokenizer.encode(text, add_special_tokens=False).ids for text in texts
            )
        # From here on the text is users', in which a marker is only text.
        self.tokenizer.encode_special_tokens = True

    def _after_text(self, text: str) -> list[int]:
        encoding = self.tokenizer.encode("a" + text, add_special_tokens=False)
        return [
            id_ for id_, (_, end) in zip(encoding.ids, encoding.offsets, strict=True) if end > 1
        ]

    def tokenize(self, records: Sequence[Record]) -> list[TokenizedRow | RowError]:
        parts = [self._parts(record) for record in records]
        # In a chat, markup stands between the two sides, so no token may span them.
        apart = self._chat_cue is not None
        texts = [("".join(part[:3]), part[3]) if apart else "".join(part) for part in parts]
        encodings = self.tokenizer.encode_batch(texts, add_special_tokens=False)
        results: list[TokenizedRow | RowError] = []
        for part, encoding in zip(parts, encodings, strict=True):
            try:
                results.append(self._lay_one(part, encoding))
            except RowError as error:
                results.append(error)
        return results

    def _parts(self, record: Record) -> tuple[str, str, str, str]:
        """Context, question, the cue for the answer, and the answer."""
        evidence, question = record.evidence, record.question.strip()
        if self.causal:
            context = f"{evidence}\n" if evidence else ""
            if self._chat_cue is not None:
                return context, question, "", record.answer
            return context, f"Question: {question}", "\nAnswer: ", record.answer
        return (
            f"{evidence} " if evidence else "",
            f"{question} " if question else "",
            "",
            record.answer,
        )

    def _lay_one(self, parts: tuple[str, str, str, str], encoding: Any) -> TokenizedRow:
        ids: list[int] = encoding.ids
        if self._unknown is not None and not self._special.isdisjoint(ids):
            # Unigram vocabularies match "</s>" as an ordinary piece; text must not steer the model.
            ids = [self._unknown if id_ in self._special else id_ for id_ in ids]
        offsets = np.array(encoding.offsets, dtype=np.int32).reshape(-1, 2)
        borders = np.cumsum([len(part) for part in parts[:3]])
        if self._chat_cue is not None:
            offsets[np.flatnonzero(encoding.sequence_ids)] += borders[-1]
        question_at, cue_at, answer_at = np.searchsorted(offsets[:, 1], borders, side="right")
        if answer_at == len(ids) or not parts[3].strip():
            raise RowError("The answer is empty.")
        answer = ids[answer_at:]
        evidence_starts = (
            [start for start, _ in sentences(parts[0])] if len(ids) > self.window // 2 else []
        )
        several_claims = len(answer) > _ONE_CLAIM_TOKENS or len(sentences(parts[3].strip())) > 1
        windows = self._windows(
            ids[:question_at],
            ids[question_at:cue_at],
            self._chat_cue or ids[cue_at:answer_at],
            answer,
            np.searchsorted(offsets[:, 1], evidence_starts, side="right").tolist() * several_claims,
        )
        answer_offsets = np.maximum(offsets[answer_at:] - borders[-1], 0).astype(np.int32)
        return TokenizedRow(windows, answer_offsets, np.array(answer, dtype=np.int32))

    def _windows(
        self,
        context: list[int],
        question: list[int],
        cue: list[int],
        answer: list[int],
        sentence_starts: list[int],
    ) -> list[Window]:
        """With the context's `sentence_starts`, a long context also gets a gathered window."""
        room = self.window - sum(map(len, (self._opening, self._separator, self._closing, cue)))
        if len(context) + len(question) + len(answer) <= room:
            return [self._window(context, question, cue, answer, range(len(answer)), 0)]

        # A dialogue's latest turns stay as the question; with evidence, earlier ones join that.
        kept = room // 4 if context else max(room // 4, room - len(answer))
        earlier, question = question[:-kept], question[-kept:]
        context = context + earlier if context else context
        room -= len(question)
        answer_room = max(room * 2 // 5, room - len(context))
        margin = answer_room // 10 if len(answer) > answer_room else 0
        pieces = math.ceil(len(answer) / (answer_room - 2 * margin))
        cuts = [len(answer) * index // pieces for index in range(pieces + 1)]
        context_room = room - min(answer_room, math.ceil(len(answer) / pieces) + 2 * margin)
        passages = even_slices(len(context), context_room, context_room // 5)
        if pieces * len(passages) > MAX_WINDOWS:
            raise RowError(
                f"This answer and context need {pieces * len(passages):,} windows, and the limit "
                f"is {MAX_WINDOWS:,}: check the answer in parts, or pass fewer passages."
            )
        windows = []
        for start, end in itertools.pairwise(cuts):
            read_from = max(start - margin, 0)
            piece = answer[read_from : end + margin]
            owned = range(start - read_from, end - read_from)
            windows += [
                self._window(context[low:high], question, cue, piece, owned, start)
                for low, high in passages
            ]
            if len(passages) > 1 and sentence_starts:
                evidence = gather(context, sentence_starts, question + piece, context_room)
                if evidence:
                    windows.append(
                        replace(
                            self._window(evidence, question, cue, piece, owned, start),
                            gathered=True,
                        )
                    )
        return windows

    def _window(
        self,
        context: list[int],
        question: list[int],
        cue: list[int],
        answer: list[int],
        owned: range,
        first_token: int,
    ) -> Window:
        before_question, after_question = (
            (self._separator, cue) if context else ([], self._separator + cue)
        )
        ids = self._opening + context + before_question + question + after_question
        context_at, answer_at = len(self._opening), len(ids)
        question_at = context_at + len(context) + len(before_question)
        ids += answer + self._closing
        answer_end, final = answer_at + len(answer), len(ids) - 1
        before_answer = max(answer_at - 1, 0)
        return Window(
            ids=ids,
            context=range(context_at, context_at + len(context)),
            question=range(question_at, question_at + len(question)),
            answer=range(answer_at + owned.start, answer_at + owned.stop),
            first_token=first_token,
            last=answer_end - 1 if self.causal else final,
            anchors=(
                (before_answer, min(answer_end, final), final)
                if self.causal
                else (0, before_answer, final)
            ),
            second_segment=question_at if context else answer_at,
        )
