"""Rebuild the bundled detectors: python -m benchmarks.build_detectors [NAME...] [PART...]

The names are english and multilingual. The parts are claims, which checks rows with evidence, and
probing, which checks the rest; a part that is not named stays as it is.
"""

import numpy as np

import haludet
from benchmarks import claim_mixture, mixture
from benchmarks.common import CAUSAL, EMBEDDER, ENCODER, ENGLISH_ENCODER, chosen
from benchmarks.filter_data import filter_sentences
from haludet.claims.filtering import ClaimFilter
from haludet.claims.preparing import Preparer
from haludet.detectors.calibration import Rates
from haludet.detectors.languages import with_language
from haludet.detectors.loading import BUNDLED_FOLDER, load_checkers
from haludet.reading.cache import ReadingCache
from haludet.reading.embedder import shared_embedder
from haludet.reading.pairs import PairReader
from haludet.reading.settings import ReaderSpec
from haludet.training.claims import fit_claims
from haludet.training.recipes import RECIPES

_EVOUNA = "LLM answers judged by people, from EVOUNA (wangcunxiang/QA-Eval) | Apache-2.0"
_WRITTEN = "model-written and model-labelled | MIT"
SOURCES = {
    "facts": "BMLAMA statements, with objects swapped by script | Apache-2.0",
    "grounded": "Answers by people from XQuAD, PIAF, AmQA, JaQuAD and FaQuAD, swapped by script "
    "| CC BY-SA 4.0, MIT, MIT, CC BY-SA 3.0, CC BY 4.0",
    "halueval": "HaluEval QA, whose wrong answers a model wrote, with partners made by script | MIT",
    "halueval-general": "ChatGPT replies judged by people, from HaluEval | MIT",
    **dict.fromkeys(["judged-gold", "judged-nq", "judged-statements", "judged-triviaqa"], _EVOUNA),
    "mushroom": "Mu-SHROOM validation rows, with spans marked by people; span head only | CC BY 4.0",
    **dict.fromkeys(
        ["ragtruth-data", "ragtruth-qa", "ragtruth-summary"],
        "LLM answers with spans marked by people, from RAGTruth (Niu et al., 2024) "
        "| MIT; its source texts have terms of their own",
    ),
    "scenarios": f"`benchmarks/scenarios`: {_WRITTEN}",
    "short-replies": f"`benchmarks/paraphrases.txt` and `contradictions.txt`: {_WRITTEN}",
}
_FILTER = (
    "The filter for text that claims nothing learned from `benchmarks/sentences`, which is "
    "model-written and model-labelled, and from sentences of RAGTruth, the scenarios and `grounded`, "
    f"labelled by script. It and the search for evidence use `{EMBEDDER}` (Apache-2.0).\n\n"
)
CLAIM_READERS = {"english": (ENGLISH_ENCODER, (5, 7, 9, 10, 12)), "multilingual": (ENCODER, None)}
CLAIM_RATES = Rates(false_alarms=0.08, misses=0.08)
"""The cross-validated rates then stay near a tenth on each source, though sources share thresholds."""
LICENCES = {
    CAUSAL: "The reader's licence is Apache-2.0.",
    ENCODER: "The reader's licence is MIT, but it was trained partly on ANLI and XNLI, whose terms "
    "are non-commercial.",
    ENGLISH_ENCODER: "The reader's licence is MIT, but it was trained partly on ANLI, whose terms "
    "are non-commercial.",
}


def with_notes(checker):
    card = checker.state.card
    rows = "".join(f"| {name} | {SOURCES[name]} |\n" for name in sorted(card.sources))
    notes = (
        "### Data\n\nOnly parts of each set were used.\n\n| Source | What it is | Licence |\n"
        f"|---|---|---|\n{rows}\n{_FILTER * (card.recipe == 'claims')}"
        f"{LICENCES[checker.state.reader.model]}\n"
    )
    return checker.with_state(card=card.model_copy(update={"notes": notes}))


def probing(name):
    if name == "english":
        return haludet.train(mixture.english(), CAUSAL).checkers[0]
    # Tighter rates, because these statements are easier than real ones.
    recipe = RECIPES["default"].with_settings(answers={"network": False})
    rates = {"false_alarms": 0.06, "misses": 0.06}
    return haludet.train(mixture.multilingual(), ENCODER, recipe, **rates).checkers[0]


def claims(name):
    embedder, sentences = shared_embedder(ReaderSpec(model=EMBEDDER)), filter_sentences()
    claim_filter = ClaimFilter.fit(list(sentences), np.array(list(sentences.values())), embedder)
    model, layers = CLAIM_READERS[name]
    reader = PairReader(ReaderSpec(model=model), layers=layers)
    rows = list(map(with_language, getattr(claim_mixture, name)()))
    preparer = Preparer(claim_filter, embedder, reader)
    return fit_claims(
        rows,
        preparer,
        CLAIM_RATES,
        ReadingCache(),
        calibrates=claim_mixture.calibrates,
        is_exact=claim_mixture.is_exact,
    )


if __name__ == "__main__":
    for name in chosen(dict.fromkeys(["english", "multilingual"])):
        checkers = dict(zip(["probing", "claims"], load_checkers(name), strict=False))
        for part, build in chosen({"probing": probing, "claims": claims}).items():
            checkers[part] = build(name)
        detector = haludet.Detector(name, list(map(with_notes, checkers.values())))
        detector.save_pretrained(BUNDLED_FOLDER / name, overwrite=True)
