"""Rebuild the bundled detectors: python -m benchmarks.build_detectors [NAME...] [PART...]

The names are english, english-large and multilingual. The parts are claims, which checks rows with
evidence, and probing, which checks the rest; a part that is not named stays as it is.
"""

import random
from dataclasses import replace
from functools import cache

import numpy as np

import haludet
from benchmarks import claim_mixture, mixture
from benchmarks.common import (
    CAUSAL,
    EMBEDDER,
    ENCODER,
    ENGLISH_ENCODER,
    LARGE_ENCODER,
    SMALL_ENCODER,
    chosen,
    without_context,
)
from benchmarks.documents import folder_of
from benchmarks.filter_data import filter_sentences
from haludet.claims.filtering import ClaimFilter
from haludet.claims.preparing import Preparer
from haludet.detectors.calibration import Rates
from haludet.detectors.card import Card
from haludet.detectors.loading import BUNDLED_FOLDER, LARGE, load_checkers
from haludet.detectors.searching import searched
from haludet.documents.library import Library
from haludet.reading.cache import ReadingCache
from haludet.reading.embedder import shared_embedder
from haludet.reading.pairs import pair_encoder
from haludet.reading.settings import ReaderSpec, Runtime
from haludet.training.calibrate import with_scores
from haludet.training.claims import calibrated_checker, fresh_verifier
from haludet.training.examples import lessons_from
from haludet.training.recipes import RECIPES
from haludet.training.tuning import fine_tune
from haludet.training.tuning_settings import TuningSettings

_EVOUNA = "LLM answers judged by people, from EVOUNA (wangcunxiang/QA-Eval) | Apache-2.0"
_WRITTEN = "model-written and model-labelled | MIT"
SOURCES = {
    "facts": "BMLAMA statements, with objects swapped by script | Apache-2.0",
    "grounded": "Answers by people from XQuAD, PIAF, AmQA, JaQuAD and FaQuAD, swapped by script "
    "| CC BY-SA 4.0, MIT, MIT, CC BY-SA 3.0, CC BY 4.0",
    "halueval": "HaluEval QA, whose wrong answers a model wrote, with partners made by script | MIT",
    "halueval-general": "ChatGPT replies judged by people, from HaluEval | MIT",
    **dict.fromkeys(["judged-gold", "judged-nq", "judged-statements", "judged-triviaqa"], _EVOUNA),
    "mushroom": "Mu-SHROOM validation rows, with spans marked by people; a search engine's "
    "text is their evidence, from nlp-ucsc/semeval-2025-task3 | CC BY 4.0; Apache-2.0",
    "bump": "News summaries with one edit by people, from BUMP | MIT",
    "diasumfact": "Dialogue summaries with spans marked by people, from DiaSumFact | MIT",
    "factcg": "Multi-hop claims made and labelled by a model, from FactCG | MIT",
    "factcheck": "Claims and passages judged by people, from Factcheck-GPT | Apache-2.0",
    "wice": "Wikipedia claims judged by people against their sources, from WiCE | ODC-BY",
    "mtrag": "Multi-turn RAG answers judged by people, from MTRAG | Apache-2.0",
    "mfava-gold": "Errors inserted by GPT-4 and marked by people, from mFAVA | CC BY 4.0",
    "summedits": "Summaries with one edit, judged by people, from SummEdits | Apache-2.0",
    "structured": "Descriptions of JSON and CSV, marked by crowd workers, from Quintd | MIT",
    "mfava-silver": "Errors inserted and marked by GPT-4, from mFAVA | CC BY 4.0",
    "scripted-twins": "Minimal pairs made by script from RAGTruth and from Quintd's descriptions of JSON "
    "and CSV | MIT",
    **dict.fromkeys(
        ["ragtruth-data", "ragtruth-qa", "ragtruth-summary"],
        "LLM answers with spans marked by people, from RAGTruth (Niu et al., 2024) "
        "| MIT; its source texts have terms of their own",
    ),
    "scenarios": f"`benchmarks/scenarios`: {_WRITTEN}",
    "short-replies": f"`benchmarks/paraphrases.txt` and `contradictions.txt`: {_WRITTEN}",
}
_FILTER = (
    "It learned from a sample of these rows' claims: `benchmarks/claim_mixture.py` has the counts, and "
    "the sources that only set thresholds. "
    "The filter for text that claims nothing learned from `benchmarks/sentences`, which is "
    "model-written and model-labelled, and from sentences of RAGTruth, the scenarios and `grounded`, "
    f"labelled by script. It and the search for evidence use `{EMBEDDER}` (Apache-2.0).\n\n"
)
_NINE_LAYERS = TuningSettings(layers=9, epochs=0.85, learning_rate=3.5e-4, batch_tokens=1280)
# For mDeBERTa, nine layers on about as many claims did worse on development rows.
_TOP_LAYERS = TuningSettings(layers=3, rank=32, epochs=0.8, learning_rate=6e-4, batch_tokens=1200)
VERIFIERS = {
    "english": (ENGLISH_ENCODER, _NINE_LAYERS),
    "english-large": (LARGE_ENCODER, TuningSettings(layers=5, epochs=1, batch_tokens=900)),
    "multilingual": (ENCODER, _TOP_LAYERS),
}
SCREENS = {
    "english": (
        SMALL_ENCODER,
        TuningSettings(layers=12, rank=32, epochs=0.65, learning_rate=4.5e-4, batch_tokens=1280),
    )
}
CLAIM_RATES = Rates(false_alarms=0.08, misses=0.08)
"""The cross-validated rates then stay near a tenth on each source, though sources share thresholds."""
LICENCES = {
    CAUSAL: "The reader's licence is Apache-2.0.",
    ENCODER: "The reader's licence is MIT, but it was trained partly on ANLI and XNLI, whose terms "
    "are non-commercial.",
    **dict.fromkeys(
        [ENGLISH_ENCODER, LARGE_ENCODER, SMALL_ENCODER],
        "The reader's licence is MIT, but it was trained partly on ANLI, whose terms are "
        "non-commercial, and on other sets with mixed terms that its own card lists.",
    ),
}


def with_notes(checker):
    card = checker.state.card
    rows = "".join(f"| {name} | {SOURCES[name]} |\n" for name in sorted(card.sources))
    notes = (
        "### Data\n\nOnly parts of each set were used.\n\n| Source | What it is | Licence |\n"
        f"|---|---|---|\n{rows}\n{_FILTER * (card.recipe == 'claims')}"
        f"{LICENCES[checker.state.reader.model]}\n"
    )
    if card.recipe == "claims" and (screen := checker.state.verifier.screen):
        name = screen.reader.model
        notes += f"\nA screen on `{name}` reads each claim first, and clears the plain ones. "
        notes += f"{LICENCES[name]}\n"
    return checker.with_state(card=card.model_copy(update={"notes": notes}))


def probing(name):
    if name == "english":
        return haludet.train(mixture.english(), CAUSAL).checkers[0]
    # Tighter rates, because these statements are easier than real ones.
    recipe = RECIPES["default"].with_settings(answers={"network": False})
    rates = {"false_alarms": 0.06, "misses": 0.06}
    return haludet.train(mixture.multilingual(), ENCODER, recipe, **rates).checkers[0]


@cache
def preparer():
    embedder, sentences = shared_embedder(ReaderSpec(model=EMBEDDER)), filter_sentences()
    claim_filter = ClaimFilter.fit(list(sentences), np.array(list(sentences.values())), embedder)
    return Preparer(claim_filter, embedder)


@cache
def all_lessons(part):
    rows, weight = claim_mixture.training_rows(part)
    return [replace(x, weight=x.weight * weight) for _, x in lessons_from(rows, preparer())]


def lessons(name):
    rng, found = random.Random(0), []
    for part, count in claim_mixture.LESSONS[name].items():
        # Few of RAGTruth's claims are wrong, so those go first more often.
        lean = 0.25 * (part.source.startswith("ragtruth") and not part.edited)
        own = sorted(all_lessons(part), key=lambda x: rng.random() - lean * x.examples[0].wrong)
        found += own[:count]
    return found


def tuned(model, settings, name):
    reader = pair_encoder(ReaderSpec(model=model), Runtime(), {})
    tuning = fine_tune(reader, lessons(name), settings, ReadingCache())
    return fresh_verifier(reader.spec, tuning, Runtime())


def claims(name):
    parts = claim_mixture.LESSONS[name]
    checker = calibrated_checker(
        tuned(*VERIFIERS[name], name),
        tuned(*SCREENS[name], f"{name} screen") if name in SCREENS else None,
        preparer(),
        claim_mixture.development_rows(name),
        Card.of("claims", [row for part in parts for row in claim_mixture.training_rows(part)[0]]),
        CLAIM_RATES,
        ReadingCache(),
    )
    return with_documents(checker, name) if name in claim_mixture.SEARCHING else checker


def with_documents(checker, name):
    """Calibrated also on rows whose evidence is searched for, among all rows of their sources."""
    rows, neighbours = claim_mixture.rows_to_search_for(name)
    with folder_of(neighbours) as folder:
        library = Library.open(folder)
    found = [searched(row, library) for row in without_context(rows)]
    scored = zip(found, checker.scores(found, ReadingCache()), strict=True)
    return with_scores(
        checker, *zip(*(each for each in scored if each[1]), strict=True), CLAIM_RATES
    )


def build(name):
    parts = {"claims": claims} if name == LARGE else {"probing": probing, "claims": claims}
    checkers = [
        make(name) if part in chosen(parts) else load_checkers(name)[at]
        for at, (part, make) in enumerate(parts.items())
    ]
    detector = haludet.Detector(name, list(map(with_notes, checkers)))
    detector.save_pretrained(BUNDLED_FOLDER / name, overwrite=True)


if __name__ == "__main__":
    for name in chosen(VERIFIERS):
        build(name)
