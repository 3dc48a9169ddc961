"""The `boundary` recipe beside FunghiFunghi's figures: python -m benchmarks.boundary [SECTION...]

`augmented` is the paper's experiment: English validation rows, with and without translated and
synthetic ones. `multilingual` trains on every language's rows. Options are in `--help`.
"""

import argparse

import haludet
from benchmarks.common import CAUSAL, XLM_R, load, work_folder
from haludet.data.synthesize import synthesize
from haludet.data.translate import translate
from haludet.evaluation.evaluate import evaluate
from haludet.generation.backends import open_generator
from haludet.generation.journal import Journalled
from haludet.training.recipes import RECIPES

LANGUAGES = ["en", "es", "fr", "it", "sv"]
BERT = "google-bert/bert-base-cased"


def score(title, rows, reader, languages):
    recipe = RECIPES["boundary"].with_settings(
        boundary={"runs": options.runs, "epochs": options.epochs}
    )
    test = [record for lang in languages for record in load(f"mushroom/test/{lang}")]
    result = evaluate(haludet.train(rows, reader, recipe), test)
    for lang in languages:
        figures = (
            result.spans[lang][name].text(1, 3) for name in ("iou", "spearman", "mark_all_iou")
        )
        print(f"| {title}, {len(rows)} rows | {lang} | {' | '.join(figures)} |", flush=True)


def multilingual():
    score("XLM-R base", load("mushroom/val/*"), XLM_R, LANGUAGES)


def augmented():
    def opened(name):
        return Journalled(open_generator(name, options.endpoint), work_folder() / "funghi.journal")

    rows, others = (
        load("mushroom/val/en"),
        [r for lang in options.sources for r in load(f"mushroom/val/{lang}")],
    )
    translated = translate(others, ["en"], opened(options.translator))
    synthetic = synthesize(rows, opened(options.writer), count=options.synthetic)
    print("Translated:", translated.summary(), "\nSynthetic:", synthetic.summary(), flush=True)
    score("bert-base-cased", rows, BERT, ["en"])
    score("bert-base-cased, augmented", rows + translated.records + synthetic.records, BERT, ["en"])


if __name__ == "__main__":
    sections = {own.__name__: own for own in (augmented, multilingual)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--sources", nargs="+", default=["de", "fr", "sv", "es", "it"])
    parser.add_argument("--translator", default="google/flan-t5-base")
    parser.add_argument("--writer", default=CAUSAL)
    parser.add_argument("--synthetic", type=int, default=150)
    parser.add_argument("--endpoint", help="Use an OpenAI-compatible server for both models.")
    options = parser.parse_args()
    for section in options.sections:
        sections[section]()
