"""Making each claim readable alone. Only what came before it counts, so a stream can be checked."""

from collections.abc import Sequence
from dataclasses import dataclass

import regex

from haludet.claims.sentences import opening, word_count
from haludet.claims.splitting import Sentence
from haludet.records.record import Record

_SHORT_WORDS = 9
_SHORT_LABEL_WORDS = 7
_SELF_CONTAINED_WORDS = 24
_QUESTION_WORDS = 30
_SHOWN_WORDS = 20
_POINTS_BACK = regex.compile(
    r"(?:\p{L}+, )?(?:it|its|it's|they|their|he|she|his|her"
    r"|(?:this|these|those|that|both|each)(?='s| (?:is|are|was|were|ha[sdv]e?|can|will|may|must|\w+s)\b)"
    r"|er|sie|es|diese[rs]?|das|il|elle|ils|elles|ce|cette|cela|son|sa|ses|él|ella|ellos|su|sus"
    r"|est[aeo]s?|ele|ela|eles|seu|sua|isso|lui|lei|quest[aoei]|hij|zij|deze|dit|он|она|оно|они"
    r"|его|её|их|это|этот|эта|bu|यह|वह|वे|इस|इसकी|इसका|इसमें|هو|هي|وهو|وهي|هذا|هذه|이는|그는|이|그)\b"
    r"|它|他|她|该|其|这|これ|それ|この|その|彼",
    regex.I,
)
_ASKED = regex.compile(r"[^.!?？؟。\n]*[?？؟]")
_IS_WHOLE = regex.compile(r"[.!。！।።]\W*$")
_FROM_FIRST_DIGIT = regex.compile(r"(?<=\S+ \S+ \S+.*) \S*\d.*")


@dataclass(frozen=True)
class ClaimText:
    sentence: Sentence
    lead: str = ""
    """Goes before the sentence: its question, heading, row and column, or the sentence before."""
    topic: str = ""
    """What the user asked."""
    background: str = ""
    """Its labels and the sentence before, in full."""
    answers_question: bool = False

    @property
    def text(self) -> str:
        return self.lead + self.sentence.words.text

    @property
    def question(self) -> str:
        """What the reader is shown of the user's words, before the claim."""
        asked = "" if self.answers_question else _last_words(self.topic, _SHOWN_WORDS)[-160:]
        return f"{asked} » " if asked else ""

    @property
    def subject(self) -> str:
        """What it is about. This helps to find evidence, and is not read."""
        return f"{self.topic} {self.background}"


def _last_words(text: str, count: int) -> str:
    return " ".join(text[-12 * count :].split()[-count:])


def _question(record: Record) -> str:
    """The part that asks, of what may be a long prompt."""
    end = record.question.strip()[-1000:]
    if word_count(end) > _QUESTION_WORDS // 2 and (asked := _ASKED.findall(end)):
        end = " ".join(asked[-2:])
    return _last_words(end, _QUESTION_WORDS)


def standalone(sentences: Sequence[Sentence], record: Record) -> list[ClaimText]:
    question = _question(record)
    earlier = [turn.content for turn in record.history if turn.role == "user"][-1:]
    topic = " ".join([*(_last_words(turn, _QUESTION_WORDS) for turn in earlier), question])
    claims: list[ClaimText] = []
    for sentence in sentences:
        text, before = sentence.words.text, claims[-1] if claims else None
        short = word_count(text) <= _SHORT_WORDS
        points_back = word_count(text) <= _SELF_CONTAINED_WORDS and _POINTS_BACK.match(text)
        labels = [
            label
            for label in sentence.labels
            if label and (sentence.is_cell or short or word_count(label) <= _SHORT_LABEL_WORDS)
        ]
        lead = f"{', '.join(labels)}: " if labels else ""
        background = " ".join(sentence.labels)
        if before is None:
            needs_question = short or points_back or not _IS_WHOLE.search(text)
        else:
            needs_question = sentence.is_item and word_count(text) <= 4 and ":" not in text
        if question and needs_question and not labels and not sentence.introduces:
            asked = question if regex.search(r"\p{P}$", question) else f"{question}?"
            claims.append(ClaimText(sentence, f"{asked} ", topic, answers_question=True))
            continue
        if before and points_back and not sentence.is_cell:
            previous = before.sentence.words.text
            background = f"{background} {previous}"
            if not labels and _POINTS_BACK.match(previous):
                lead = before.lead if not before.answers_question else ""
            elif not labels:
                # Its values are left out: they may be wrong, and that is not this claim's fault.
                subject = opening(_FROM_FIRST_DIGIT.sub("…", previous), _SHORT_WORDS)
                lead = f"{subject} "
        claims.append(ClaimText(sentence, lead, topic, background))
    return claims
