"""The training and test rows of the method tables, at sizes that two cores can finish."""

from benchmarks.common import (
    CAUSAL,
    load,
    own_answers,
    sample,
    without_context,
    work_folder,
)
from haludet.data.translate import translate
from haludet.generation.backends import open_generator
from haludet.generation.journal import Journalled


def halueval():
    return without_context(load("halueval/qa.train")[:2800]), without_context(
        load("halueval/qa.test")
    )


def pairs():
    return own_answers("train", pairs=True).records[:600], own_answers("test", pairs=True).records[
        :160
    ]


def judged():
    return load("judged/triviaqa.train"), load("judged/triviaqa.test")


def own(reader=CAUSAL):
    return tuple(own_answers(part, reader=reader).records for part in ("train", "test"))


def french():
    """The paper's protocol: HaluEval's pairs by machine translation, here by T5."""
    journal = work_folder() / "translations.journal"
    forth, back = (
        Journalled(open_generator(name), journal)
        for name in ("google-t5/t5-small", "google/flan-t5-small")
    )
    training, test = halueval()
    english = [
        [r.model_copy(update={"lang": "en"}) for r in rows] for rows in (training[:360], test[:200])
    ]
    return tuple(translate(rows, ["fr"], forth, back).records for rows in english)


def grounded_test(whole=False):
    sizes = {
        "en": 10_000,
        "fr": 10_000,
        "am": 200,
        "ar": 120,
        "de": 120,
        "es": 120,
        "hi": 120,
        "zh": 120,
    }
    return [
        r
        for lang, rows in sizes.items()
        for r in sample(load(f"grounded/{lang}.test"), 10_000 if whole else rows)
    ]


def _by_language(folder, languages, **rows):
    return tuple(
        [r for lang in languages for r in sample(load(f"{folder}/{lang}.{part}"), count)]
        for part, count in rows.items()
    )


def grounded():
    return _by_language("grounded", ["en", "fr", "am"], train=240, test=160)


def facts():
    return _by_language("facts", ["en", "fr", "bn"], train=400, test=400)


SETS = {"own": own, "judged": judged, "halueval": halueval, "pairs": pairs, "french": french}
LANGUAGE_SETS = {"facts": facts, "grounded": grounded}
