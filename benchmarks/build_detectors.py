"""Rebuild the bundled detectors: python -m benchmarks.build_detectors [english] [multilingual]"""

import sys
from pathlib import Path

import haludet
from benchmarks import mixture
from benchmarks.common import CAUSAL, ENCODER
from haludet.training.recipes import RECIPES

_EVOUNA = "LLM answers judged by people, from EVOUNA (wangcunxiang/QA-Eval) | Apache-2.0"
_SHARED = """\
| facts | BMLAMA statements, with objects swapped by script | Apache-2.0 |
| mushroom | Mu-SHROOM validation rows, with spans marked by people; span head only | CC BY 4.0 |
"""
_HEADER = "## Data\n\nOnly parts of each set were used.\n\n| Source | What it is | Licence |\n|---|---|---|\n"
NOTES = {
    "english": f"""{_HEADER}\
| judged-triviaqa, judged-nq, judged-statements | {_EVOUNA} |
| halueval-general | ChatGPT replies judged by people, from HaluEval | MIT |
{_SHARED}
The reader's licence is Apache-2.0.
""",
    "multilingual": f"""{_HEADER}\
| grounded | Answers by people from XQuAD, PIAF and AmQA, swapped by script | CC BY-SA 4.0, MIT, MIT |
| sentences | Sentences of those passages and BMLAMA statements, swapped by script | as above; Apache-2.0 |
| judged-gold, judged-paraphrases | {_EVOUNA} |
| halueval | HaluEval QA, whose wrong answers a model wrote, most with partners made by script | MIT |
| paraphrases, contradictions | Their `.txt` files in `benchmarks/`: model-written and model-labelled | MIT |
{_SHARED}
The reader's licence is MIT. Its NLI training data includes ANLI and XNLI, which have
non-commercial terms; check whether that matters for your use.
""",
}
PLANS = {
    "english": (mixture.english, CAUSAL, RECIPES["default"], 0.1),
    # No network: the probes read the passage. Tighter rates: the mixture is easier than real rows.
    "multilingual": (
        mixture.multilingual,
        ENCODER,
        RECIPES["default"].with_settings(answers={"network": False}),
        0.06,
    ),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PLANS:
        rows, reader, recipe, rate = PLANS[name]
        detector = haludet.train(rows(), reader, recipe, false_alarms=rate, misses=rate)
        card = detector.state.card.model_copy(update={"notes": NOTES[name]})
        detector.with_state(card=card).save_pretrained(
            Path(haludet.__file__).parent / "bundled" / name, overwrite=True
        )
