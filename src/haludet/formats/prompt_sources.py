"""Finding the sources inside a prompt: facts in a system message, and text pasted into a turn."""

from collections.abc import Iterator

import regex

from haludet.formats import cue_words as cues
from haludet.formats.sentence_kinds import Sentence, ends_sentence, kind_of, length, sentences
from haludet.records.record import MAX_CONTEXT_CHARACTERS
from haludet.records.text import UNSPACED, words

_PASTED_WORDS = 15
"""Shorter text is the user's own statement, unless the user calls it a source."""
_LONG_TEXT_WORDS = 25

_NAME = rf"\b(?:{cues.SOURCE_NAMES})\b|{cues.UNSPACED_SOURCE_NAMES}"
_TAGGED = regex.compile(
    rf"<(?P<tag>(?:\w{{1,20}}_)?(?:{cues.SOURCE_NAMES})(?:_\w{{1,20}})?)(?: [^<>]{{0,300}})?>"
    r"(?P<text>(?:(?!</?(?P=tag)[ >]).)*+)</(?P=tag)>",
    regex.I | regex.S,
)
_FENCED = regex.compile(
    r'"""(?P<text>.*?)"""|^-{3,}+\r?\n(?P<text>.*)\n-{3,}+\r?$'
    r"|```(?:json|csv|te?xt|markdown|md|yaml|(?P<code>\w+))?\r?\n(?P<text>.*?)```",
    regex.S | regex.M,
)
_INTRODUCTION = regex.compile(
    rf"(?:{_NAME})[\p{{L}}\p{{M}} ,'’*-]{{0,60}}\d?\d?(?::[*]*\s|：)|^#+ *(?:{_NAME}) *\r?$"
    r"|\b(?P<vague>this|these|below|following):\s",
    regex.I | regex.M,
)
_QUESTION_LABEL = regex.compile(
    rf"(?:^|(?<=[.。] ?))[#* ]{{0,5}}(?:{cues.QUESTION_NAMES})[* ]{{0,3}}[:：][*]*",
    regex.I | regex.M,
)
_ANSWER_LABEL = regex.compile(r"\n[\p{L}#* ]{1,20}[:：]$")
_DOUBT = regex.compile(
    r"fact.?check|true or false|\b(?:this|that|it|these|following) (?:true|right|correct|accurate)\b",
    regex.I,
)
_EXAMPLE_NAME = r"(?:examples?|format|schema|beispiele?|exemples?|ejemplos?)\b"
_EXAMPLE = regex.compile(
    rf"(?:\b{_EXAMPLE_NAME}[^\n.:]{{0,30}}[:>]|^#+ *{_EXAMPLE_NAME}) *+"
    r"(?:[^\s{\[].*|\s*+(?:.++\n?)*+)",  # The rest of the line, or else the next paragraph.
    regex.I | regex.M,
)
_TOLD_FACT = regex.compile(
    r"(?:[:：]|, which|\b(?:tell|remind|inform|note|remember|know|mention)\b[^.]{0,30}? that) (.+)",
    regex.I,
)
_SPEAKER = regex.compile(r"\p{L}[\p{L} .]{0,20}[:：] ?\S")
_PROPER_NAME = regex.compile(r"\p{Ll},? \p{Lu}\p{Ll}")
_UNSPACED_PAIR = regex.compile(rf"[[{UNSPACED}]--\p{{Hiragana}}]{{2}}|\p{{Hangul}}{{2}}", regex.V1)


def _stems(text: str) -> set[str]:
    long = (word for word in words(text) if len(word) > 3 and word not in cues.COMMON)
    return {word[:5].removesuffix("s") for word in long} | {
        *_UNSPACED_PAIR.findall(text, overlapped=True)
    }


def _statements(found: list[Sentence]) -> Iterator[str]:
    """The statements, including those inside instructions: "Tell guests that the sauna is closed"."""
    for sentence in found:
        if cues.TODAY.search(sentence.text):
            continue
        if sentence.kind == "statement" or cues.VALUE.search(sentence.text):
            yield sentence.text
        elif (told := _TOLD_FACT.search(sentence.text)) and kind_of(told[1]) == "statement":
            yield told[1]


def states_facts(system: str, topic: str) -> bool:
    """Whether a system message holds facts, and so counts as evidence.

    If mere instructions counted, every true claim in the answer would be unsupported.
    """
    if len(system) > MAX_CONTEXT_CHARACTERS or any(
        length(match["text"]) >= 3 and _is_introduced_source(list(sentences(match["text"])))
        for match in _TAGGED.finditer(system)
    ):
        return True
    system = _EXAMPLE.sub("\n", system)
    found, wanted = list(sentences(system)), _stems(topic)
    stated = list(_statements(found))
    for text in stated:
        names_something = ends_sentence(text) and _PROPER_NAME.search(text)
        if names_something or regex.search(r"\d", text) or _stems(text) & wanted:
            return True
    introduced = _INTRODUCTION.search(system)
    labelled = introduced and any(text in system[introduced.end() :] for text in stated[-1:])
    return bool(labelled) or len(stated) >= max(3, 0.6 * len(found))


def _length(found: list[Sentence], *kinds: str) -> float:
    return sum(length(sentence.text) for sentence in found if sentence.kind in kinds)


def _is_introduced_source(found: list[Sentence]) -> bool:
    """Whether text that is marked as a source is one.

    A long text counts even without statements: a recipe is all instructions.
    """
    other = _length(found, "instruction", "personal", "fragment")
    return _length(found, "statement") >= 3 or other >= _LONG_TEXT_WORDS


def _is_pasted(found: list[Sentence]) -> bool:
    """Whether text that nothing marks as a source is one, and not the user's own story."""
    spoken = [sentence for sentence in found if _SPEAKER.match(sentence.text)]
    if len(spoken) > 2:
        return True
    count = _length(found, "statement")
    several = sum(sentence.kind == "statement" for sentence in found) > 1
    enough = count >= (_PASTED_WORDS if several else _LONG_TEXT_WORDS)
    return enough and (count >= 2 * _length(found, "personal") or count > 2 * _LONG_TEXT_WORDS)


def _request_strength(paragraph: list[Sentence]) -> int:
    """2 for a question, 1 for another request, and 0 for what may be part of the source."""
    kinds = [sentence.kind for sentence in paragraph]
    if _length(paragraph, "statement") >= _PASTED_WORDS or len(paragraph) > 5:
        return 0
    if "question" in kinds[-2:] and not any(_SPEAKER.match(s.text) for s in paragraph[1:]):
        return 2
    return int(bool({"instruction", "personal"} & {*kinds}) and "statement" not in kinds)


def _between_paragraphs(text: str, found: list[Sentence], asked: bool) -> list[Sentence] | None:
    """The sentences, less a first or last paragraph that is the request. None if neither is."""
    cuts = [
        at
        for at in range(1, len(found))
        if text.count("\n", found[at - 1].end, found[at].start) > 1
    ]
    if not cuts:
        return None
    head = 0 if asked else _request_strength(found[: cuts[0]])
    tail = _request_strength(found[cuts[-1] :])
    # A source may begin or end with advice. Keep that end if the other is a clearer request.
    drops_head = head >= max(tail, 1) or (head and found[cuts[0] - 1].text.endswith((":", "：")))
    drops_tail = tail >= max(head, 1 + asked)
    if drops_head and drops_tail and len(cuts) == 1:
        drops_head = False
    if not (drops_head or drops_tail):
        return None
    return found[cuts[0] if drops_head else 0 : cuts[-1] if drops_tail else None]


def _between_sentences(text: str, found: list[Sentence], asked: bool) -> list[Sentence]:
    """The sentences, less the questions and instructions at either end."""
    questions = [at for at, s in enumerate(found) if s.kind == "question" and at > len(found) - 4]
    if asked and not (questions and questions[-1] >= len(found) - 2):
        return found
    if questions and questions[0] and (asked or found[0].kind not in ("question", "instruction")):
        found = found[: questions[0]]
    told = [at for at, sentence in enumerate(found) if sentence.kind == "statement"]
    if asked or not told:
        return found
    first = told[0]
    while first and found[first - 1].kind == "fragment" and found[first - 1].text[-1] not in "!.,:":
        first -= 1  # A title, or a table's header.
    return found[first : told[-1] + 1]


def _unmarked_source(text: str, end: int) -> tuple[int, int] | None:
    """Where the source is in `text[:end]`, between the requests before and after it."""
    introduced = _INTRODUCTION.search(text, 0, end)
    opening = list(sentences(text, 0, introduced.end())) if introduced else []
    if introduced and (_length(opening, "statement") > 8 or len(opening) > 5):
        introduced, opening = None, []  # It is a line of the source.
    doubted = _DOUBT.search(f"{text[:200]} {text[-200:]}")  # "Is that true?" asks about a claim.
    if doubted and (not introduced or introduced["vague"]):
        return None
    found = list(sentences(text, introduced.end() if introduced else 0, end))
    asked = any(sentence.kind in ("question", "instruction") for sentence in opening)
    body = found
    if not introduced or end == len(text):
        body = _between_paragraphs(text, found, asked) or _between_sentences(text, found, asked)
    if introduced:
        return (found[0].start, body[-1].end) if _is_introduced_source(body) else None
    # If the text shares its line with the request, judge both: it may be the user's own story.
    alone = body and "\n" in text[body[-1].end : end] + text[: body[0].start]
    return (body[0].start, body[-1].end) if _is_pasted(body if alone else found) and body else None


def _split_unmarked(turn: str) -> tuple[list[str], str]:
    labels = [label.start() for label in _QUESTION_LABEL.finditer(turn)]
    span = _unmarked_source(turn, labels[0] if len(labels) == 1 and labels[0] else len(turn))
    return ([turn[slice(*span)]], _without(turn, [span])) if span else ([], turn)


def _without(turn: str, spans: list[tuple[int, int]]) -> str:
    """The turn without these spans, and without labels such as "Context:" that introduced them."""
    edges = [0, *(edge for span in spans for edge in span), len(turn)]
    rest = (turn[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True))
    return "\n".join(piece for piece in rest if piece and not _INTRODUCTION.fullmatch(f"{piece} "))


def _question(rest: str) -> str:
    """The question in a prompt. If a template labels it, the template's other text is dropped."""
    if tagged := regex.search(r"<(question|query)>([^<]*+)</\1>", rest):
        return str(tagged[2].strip())
    rest = _QUESTION_LABEL.split(rest)[-1].strip()
    return str(_ANSWER_LABEL.sub("", rest).strip())


def split_pasted(turn: str) -> tuple[list[str], str]:
    """The sources that a user's turn holds, and the rest of it."""
    if len(turn) > MAX_CONTEXT_CHARACTERS:
        return [turn], ""  # Too long to check, which the record will say.
    marked = [
        match
        for match in list(_TAGGED.finditer(turn)) or _FENCED.finditer(turn)
        if not match.groupdict().get("code")
        and _is_introduced_source(list(sentences(match["text"])))
    ]
    sources = [match["text"].strip() for match in marked]
    rest = _without(turn, [match.span() for match in marked]) if marked else turn
    # Rules and fences also occur inside a document, which then goes on outside them.
    if not marked or _length(list(sentences(rest)), "statement") >= _PASTED_WORDS:
        unmarked, rest = _split_unmarked(rest)
        sources += unmarked
    return (sources, _question(rest)) if sources else ([], turn)
