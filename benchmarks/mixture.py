"""The bundled detectors' training rows, from training files only.

Right and wrong answers match in length, punctuation and style, but for `halueval_unmatched`.
"""

import random
import re
from itertools import groupby
from pathlib import Path

from benchmarks.common import load, sample, with_fields
from haludet.data.generate import matches_gold
from haludet.data.markers import unmark
from haludet.data.swaps import swap
from haludet.metrics.splits import question_key
from haludet.records.record import LabelledSpan, Record
from haludet.records.text import WORD, fold, sentences

_CHOICE = re.compile(r"\{([^{}/]*)/([^{}]*)\}")
_OPENERS = ["", "", "", "Thanks for asking! ", "Here is what I found:\n", "Sure. ", "Summary: "]
_CLOSERS = ["", "", "", " Let me know if you need anything else.", " I hope this helps!"]


def _from(source, records):
    return [record.model_copy(update={"extra": {"source": source}}) for record in records]


def _pairs(records):
    return list(zip(records[::2], records[1::2], strict=True))


def _flat(pairs):
    return [record for pair in pairs for record in pair]


def grounded():
    """XQuAD's languages hold the same questions, so each gives a different stretch of them."""
    rows = load("grounded/en.train")[:400]
    for number, lang in enumerate(["ar", "de", "es", "hi", "zh"]):
        rows += load(f"grounded/{lang}.train")[400 + 150 * number : 550 + 150 * number]
    return rows + load("grounded/fr.train")[:400] + load("grounded/am.train")[:160]


def passage_sentences():
    """Sentences of short passages, alone and in runs, kept or with one thing swapped."""
    rng, rows = random.Random(0), []
    for lang in ["en", "fr", "am", "ar", "de", "es", "hi", "zh"]:
        excerpts = []
        for record in load(f"grounded/{lang}.train"):
            text = record.evidence[: sentences(record.evidence)[:3][-1][1]]
            if len(text) < (260 if lang in ("zh", "am") else 520):
                excerpts.append(record.model_copy(update={"context": (text,)}))
        pairs = [pair for pair in _pairs(swap(excerpts).records) if not pair[0].question]
        for pair in rng.sample(pairs, 50 if lang == "en" else 22):
            text = pair[0].evidence
            others = [
                text[a:b].strip() for a, b in sentences(text) if pair[0].answer not in text[a:b]
            ]
            cut = rng.randint(0, len(others))
            before, after = (others[:cut], others[cut:]) if rng.random() < 0.3 else ([], [])
            rows += [_surrounded(record, before, after) for record in pair]
    return rows


def _surrounded(record, before, after):
    lead = "".join(f"{sentence} " for sentence in before)
    spans = tuple(
        LabelledSpan(start + len(lead), end + len(lead)) for start, end, _ in record.spans
    )
    answer = " ".join([lead + record.answer, *after])
    return record.model_copy(update={"answer": answer, "spans": spans})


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


def _details(text):
    return {fold(word) for word in WORD.findall(text)[1:] if word[0].isupper() or word[0].isdigit()}


def judged_paraphrases():
    """One system's right sentence, against the other systems' right answers as evidence."""
    rights = []
    for answers in _by_question(load("judged/nq.train") + load("judged/triviaqa.train")[::-1]):
        full = [
            r
            for r in answers
            if not r.label and 40 < len(r.answer) < 350 and matches_gold(r.answer, r.gold)
        ]
        for record in sorted(full, key=lambda r: -len(r.answer)):
            others = tuple(r.answer for r in full if r.answer != record.answer)
            if others and _details(record.answer) <= _details(" ".join(["", *others])):
                rights.append(record.model_copy(update={"context": others}))
                break
    pairs = [pair for pair in _pairs(swap(rights).records) if pair[0].question]
    return _flat(random.Random(0).sample(pairs, 170))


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


def halueval_unmatched():
    """Pairs that can't be given partners, such as comparisons: without them, no answer needs two facts."""
    matched = {record.question for record in halueval_matched()}
    rows = []
    for right, wrong in [
        pair for pair in _pairs(load("halueval/qa.train")[:900]) if pair[0].question not in matched
    ][:170]:
        flipped = {"yes": "no", "no": "yes"}.get(right.answer)
        rows += [right, wrong, *with_fields([wrong] * bool(flipped), answer=flipped)]
    return rows


def bangla_statements():
    """Statements against a few true ones as evidence: the only Bangla with context at hand."""
    rng, pairs = random.Random(0), _pairs(load("facts/bn.train"))
    rows = []
    for right, wrong in rng.sample(pairs, 50):
        evidence = [right.answer, *(other.answer for other, _ in rng.sample(pairs, 2))]
        rows += with_fields([right, wrong], context=tuple(rng.sample(evidence, 3)))
    return rows


def long_contexts(rows):
    """Some rows again, with their evidence buried among other passages, over several windows."""
    rng = random.Random(0)
    english = [r for r in rows if r.lang == "en" and r.spans is not None and r.question]
    filler = sorted({record.evidence for record in load("grounded/en.train")})
    buried = []
    for pair in rng.sample(_pairs(english), 16):
        passages = [*rng.sample(filler, 4), pair[0].evidence]
        buried += with_fields(pair, context=tuple(rng.sample(passages, 5)))
    return buried


def mushroom(languages="*"):
    """Nearly every answer is wrong, so these rows teach where and not whether."""
    return _from("mushroom", load(f"mushroom/val/{languages}"))


def with_context():
    written = written_cases("paraphrases")
    return [
        *_from("grounded", grounded()),
        *_from("sentences", passage_sentences() + bangla_statements()),
        *_from("paraphrases", written + long_contexts(written)),
        *_from("contradictions", written_cases("contradictions")),
        *_from("judged-gold", judged_with_gold()),
        *_from("judged-paraphrases", judged_paraphrases()),
        *_from("halueval", halueval_matched() + halueval_unmatched()),
    ]


def facts(lang, rows):
    return _from("facts", sample(load(f"facts/{lang}.train"), rows))


def natural_questions():
    """Thinned to TriviaQA's one wrong answer in six, or a question's style would give its odds away."""
    rows = sample(load("judged/nq.train"), 1600)
    right, wrong = ([record for record in rows if record.label == label] for label in (0, 1))
    return _from("judged-nq", right + random.Random(0).sample(wrong, len(right) // 5))


def real_statements():
    """Judged sentences without their questions, so that not every bare statement is a template."""
    rows = [r for r in load("judged/triviaqa.train") if 40 < len(r.answer) < 130]
    wrong = [record for record in rows if record.label][::2][:200]
    right = random.Random(0).sample([record for record in rows if not record.label], len(wrong))
    return _from(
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
    return _from("halueval-general", with_fields(short[:130], spans=None))


def english():
    statements = facts("en", 800)
    return [
        *_from("judged-triviaqa", load("judged/triviaqa.train")),
        *natural_questions(),
        *real_statements(),
        *chat_replies(),
        # A few keep their spans: more would teach the span head that the last word is the wrong one.
        *statements[:60],
        *with_fields(statements[60:], spans=None),
        *mushroom("en"),
    ]


def multilingual():
    statements = [record for lang in ("en", "fr", "bn") for record in facts(lang, 300)]
    return [*with_context(), *with_fields(statements, spans=None), *mushroom()]
