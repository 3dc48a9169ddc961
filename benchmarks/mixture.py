"""Training rows for the bundled detectors, from training files only: those without evidence, and
short answers with it. Right and wrong answers match in length, punctuation and style.
"""

import random
import re
from itertools import groupby
from pathlib import Path

from benchmarks.common import load, sample, with_fields
from haludet.data.markers import unmark
from haludet.data.swaps import swap
from haludet.metrics.splits import question_key
from haludet.records.record import Record
from haludet.records.text import sentences

_CHOICE = re.compile(r"\{([^{}/]*)/([^{}]*)\}")
_OPENERS = ["", "", "", "Thanks for asking! ", "Here is what I found:\n", "Sure. ", "Summary: "]
_CLOSERS = ["", "", "", " Let me know if you need anything else.", " I hope this helps!"]


def from_source(source, records):
    return [
        record.model_copy(update={"extra": record.extra | {"source": source}}) for record in records
    ]


def _pairs(records):
    return list(zip(records[::2], records[1::2], strict=True))


def written_cases(name):
    """Model-written cases: single replies, and several of them joined into a paragraph or list."""
    rng, rows = random.Random(0), []
    text = Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8")
    for number, case in enumerate(text.split("\n@ ")[1:]):
        head, *lines = case.strip().split("\n")
        lang, context = head.split(" ", 1)
        items = [line.split(" | ") for line in lines]
        replies = [(question, [answer], " ") for question, answer in items]
        for size in (3, len(items)) if lang == "en" else (len(items),):
            chosen = rng.sample(items, size)
            asked = rng.choice(
                [
                    " ".join(question for question, _ in chosen),
                    "",
                    "Summarize this." * (lang == "en"),
                ]
            )
            replies.append(
                (asked, [answer for _, answer in chosen], rng.choice([" ", " ", "\n- "]))
            )
        for question, parts, joint in replies:
            wrong_at = rng.randrange(len(parts))
            opener, closer = (
                (rng.choice(_OPENERS), rng.choice(_CLOSERS)) if lang == "en" else ("", "")
            )
            for label in (0, 1):
                filled = (
                    _CHOICE.sub(r"[\2]" if label and at == wrong_at else r"\1", part)
                    for at, part in enumerate(parts)
                )
                answer, spans = unmark(opener + joint.lstrip(" ") + joint.join(filled) + closer)
                rows.append(
                    Record(
                        answer=answer,
                        question=question,
                        context=(context,),
                        lang=lang,
                        label=label,
                        spans=spans,
                        group=f"{name}-{number}",
                    )
                )
    return rows


def _by_question(records):
    return [list(rows) for _, rows in groupby(records, key=lambda record: record.question)]


def judged_with_gold():
    """Real answers, against their accepted answers in several layouts."""
    rng, rows = random.Random(0), []
    layouts = [
        lambda gold: ("Accepted answers: " + "; ".join(gold),),
        lambda gold: ("The answer is one of: " + ", ".join(gold) + ".",),
        lambda gold: ("; ".join(gold),),
        tuple,
    ]
    for name, count in (("triviaqa", 260), ("nq", 160)):
        questions = [
            q for q in _by_question(load(f"judged/{name}.train")) if len("".join(q[0].gold)) < 600
        ]
        for answers in questions[::2][:count] if name == "nq" else questions[:count]:
            rows += with_fields(
                rng.sample(answers, 1), context=rng.choice(layouts)(answers[0].gold)
            )
        wrong = [r for q in questions for r in q if r.label and len(r.answer) < 400]
        for record in rng.sample(wrong, count // 2 + 20):
            rows += with_fields([record], context=rng.choice(layouts)(record.gold))
    return rows


def halueval_matched():
    """HaluEval's short right answers and long wrong ones, each with a partner of its own style."""
    pairs = _pairs(load("halueval/qa.train")[:900])
    swapped = {
        r.question: r for r in swap([right for right, _ in pairs]).records if r.label and r.question
    }
    rows = []
    for right, wrong in pairs:
        text = re.sub(r"(?<=[a-z)]{2})\.(?=[A-Z])", ". ", right.evidence)
        holding = [text[a:b].strip() for a, b in sentences(text) if right.answer in text[a:b]]
        if len(wrong.answer.split()) <= 4:
            rows += [right, wrong]
        elif (
            holding
            and right.question in swapped
            and len(min(holding, key=len)) < 2 * len(wrong.answer)
        ):
            sentence = right.model_copy(update={"answer": min(holding, key=len)})
            rows += [right, wrong, sentence, swapped[right.question]]
    return rows[:480]


def bangla_statements():
    """Statements against a few true ones as evidence: the only Bangla with context at hand."""
    rng, pairs = random.Random(0), _pairs(load("facts/bn.train"))
    rows = []
    for right, wrong in rng.sample(pairs, 50):
        evidence = [right.answer, *(other.answer for other, _ in rng.sample(pairs, 2))]
        rows += with_fields([right, wrong], context=tuple(rng.sample(evidence, 3)))
    return rows


def mushroom(languages="*"):
    """Nearly every answer is wrong, so these rows teach where and not whether."""
    return from_source("mushroom", load(f"mushroom/val/{languages}"))


def facts(lang, rows):
    return from_source("facts", sample(load(f"facts/{lang}.train"), rows))


def natural_questions(count):
    """Thinned to TriviaQA's one wrong answer in six, or a question's style would give its odds away."""
    rows = sample(load("judged/nq.train"), count)
    right, wrong = ([record for record in rows if record.label == label] for label in (0, 1))
    return from_source("judged-nq", right + random.Random(0).sample(wrong, len(right) // 5))


def real_statements():
    """Judged sentences without their questions, so that not every bare statement is a template."""
    rows = [r for r in load("judged/triviaqa.train") if 40 < len(r.answer) < 130]
    wrong = [record for record in rows if record.label][::2][:200]
    right = random.Random(0).sample([record for record in rows if not record.label], len(wrong))
    return from_source(
        "judged-statements",
        [r.model_copy(update={"question": "", "group": question_key(r)}) for r in right + wrong],
    )


def chat_replies():
    """Replies to instructions, so that an answer unlike a quiz's does not look wrong for that alone."""
    short = [
        record
        for record in load("halueval/general.train")
        if len(record.answer + record.question) < 420
    ]
    return from_source("halueval-general", with_fields(short[:130], spans=None))


def english(natural=1600):
    statements = facts("en", 800)
    return [
        *from_source("judged-triviaqa", load("judged/triviaqa.train")),
        *natural_questions(natural),
        *real_statements(),
        *chat_replies(),
        # A few keep their spans: more would teach the span head that the last word is the wrong one.
        *statements[:60],
        *with_fields(statements[60:], spans=None),
        *mushroom("en"),
    ]


def multilingual():
    statements = [record for lang in ("en", "fr", "bn") for record in facts(lang, 300)]
    return [*with_fields(statements, spans=None), *mushroom()]
