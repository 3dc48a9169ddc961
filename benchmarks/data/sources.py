"""Where each set comes from, and what converts it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.data import answers, manifest, rag, summaries

NOT_PUBLIC = "evidence/chat"


class Source(NamedTuple):
    convert: Callable
    urls: dict
    by_text: bool = True
    """Its rows are found by a digest of their text, because their ids can't be derived."""


def _github(repository, commit, path, names=("",)):
    """A URL for each of `names`, which fill the braces in `path`. A dict renames them."""
    names = names if isinstance(names, dict) else {name: name for name in names}
    root = f"https://raw.githubusercontent.com/{repository}/{commit}"
    return {name: f"{root}/{path.format(own)}" for name, own in names.items()}


def _archive(repository, commit):
    return f"https://github.com/{repository}/archive/{commit}.tar.gz"


_amqa = partial(_github, "semantic-systems/amharic-qa")
_bmlama = partial(
    _github, "Betswish/Cross-Lingual-Consistency", "943355ae147e807940c643e3694d0c46d44684c5"
)
_bump = partial(_github, "dataminr-ai/BUMP")
_evouna = partial(_github, "wangcunxiang/QA-Eval", "5e82f3cb5b7e9a583803e4fc6fe4b5c794f74024")
_faithjudge = partial(_github, "vectara/FaithJudge")
_halueval = partial(_github, "RUCAIBox/HaluEval")
_mfava = partial(
    _github, "WorldHellow/mHallucinations-LLM", "1da32ef32bec0d24d3b9330a88f0b6f6b666552e"
)
_xquad = partial(
    _github, "google-deepmind/xquad", "60cac411649156efb6aab9dd4c9cde787a2c0345", "xquad.{}.json"
)

_CROSS = ("en", "ar", "de", "es", "hi", "zh", "ru", "tr", "vi")
_DOMAINS = ("ectsum", "news", "podcast", "qmsumm", "sales_call", "sales_email", "samsum", "scitldr")
_GOLD = {"ar": "arabic", "zh": "chinese", "de": "german", "ru": "russian", "tr": "turkish"}
_SILVER = {
    "eu": "Basque", "yue": "Cantonese", "ca": "Catalan", "cs": "Czech", "eo": "Esperanto",
    "fi": "Finnish", "fr": "French", "he": "Hebrew", "hu": "Hungarian", "id": "Indonesian",
    "it": "Italian", "ko": "Korean", "lt": "Lithuanian", "ms": "Malay", "fa": "Persian",
    "pl": "Polish", "pt": "Portuguese", "ro": "Romanian", "sr": "Serbian", "sd": "Sindhi",
    "es": "Spanish", "ur": "Urdu", "vi": "Vietnamese",
}  # fmt: skip
_SILVER_FILES = {lang: f"{name}/silver_{name.lower()}" for lang, name in _SILVER.items()}


def _recent():
    """FaithJudge added these models in several commits, and changed its file names meanwhile."""
    first, second = (
        "22f7b4d510b4cd6b388f6ed31f7b29846b509dff",
        "7e45408b3b8d58552ad12161f9355f9bfb152392",
    )
    models = {
        "Qwen/Qwen2.5-7B-Instruct": first,
        "meta-llama/Llama-3.1-8B-Instruct": first,
        "meta-llama/llama-4-maverick": first,
        "openai/gpt-4o-2024-11-20": first,
        "anthropic/claude-sonnet-4-20250514": second,
        "google/gemini-2.5-flash": second,
        "openai/gpt-4.1-2025-04-14": second,
        "openai/gpt-4.1-mini-2025-04-14": second,
    }
    deepseek = {
        "qa": ("r1", "1479aa1f1aaff190c045e9d514d735c838dbd13a"),
        "summary": ("r1-0528", "b468188f0e8678bb0027cef19ad60396ee732dd2"),
        "data2txt": ("r1-0528", "c99a28856cc292fa09ba1e871c260e4cb8d38af2"),
    }
    urls = {}
    for task, (folder, commit) in deepseek.items():
        path = f"eval_results/{{}}ragtruth-{task}_hallucination_eval.txt"
        urls |= _faithjudge(first, "eval_data/ragtruth_{}.jsonl", {(task, None): task})
        urls |= _faithjudge(
            commit, path, {(task, "deepseek/r1-0528"): f"deepseek/{folder}/o3-mini_"}
        )
        for model, added in models.items():
            judge = "o3-mini_" if added == second else ""
            urls |= _faithjudge(added, path, {(task, model): f"{model}/{judge}"})
    return urls


def _facts(lang, paths):
    files = manifest.read(f"facts/{lang}").values()
    return answers.bmlama(paths, [entry.key for entries in files for entry in entries])


def _grounded(lang, urls):
    return Source(partial(answers.squad, lang=lang), urls)


_MUSHROOM = Source(
    answers.mushroom,
    {"archive": "https://a3s.fi/mickusti-2007780-pub/mushroom-extra-info.tar.gz"},
    by_text=False,
)
_RAGTRUTH = Source(
    rag.ragtruth,
    _github(
        "ParticleMedia/RAGTruth",
        "c103204b9ce28d6bbad859304bf30de72b8ed8fe",
        "dataset/{}.jsonl",
        ("response", "source_info"),
    ),
    by_text=False,
)

SOURCES = {
    "mushroom/val": _MUSHROOM,
    "mushroom/test": _MUSHROOM,
    "mushroom/contexts": Source(
        answers.mushroom_contexts,
        {
            "archive": _archive(
                "nlp-ucsc/semeval-2025-task3", "687b97ade429d6eb135312ac7f885d23c49f0ba2"
            )
        },
        by_text=False,
    ),
    "halueval/qa": Source(
        answers.as_published,
        _halueval("b7253db3cdaa0ab2c382f92b26b390109174f77e", "data/qa_data.json"),
    ),
    "halueval/general": Source(
        answers.as_published,
        _halueval("b7b66e8af699d06c39a33387c84a69e0c59fea15", "data/general_data.json"),
    ),
    **{
        f"judged/{name}": Source(
            answers.evouna, _evouna("EVOUNA/{}.json", {name: file}), by_text=False
        )
        for name, file in (("triviaqa", "TQ"), ("nq", "NQ"))
    },
    # A fork, since no commit of mosaicml/llm-foundry itself is known to hold the file.
    "questions/triviaqa": Source(
        answers.triviaqa,
        _github(
            "Diego9709/llm-foundry",
            "000d3691d7c046bda73b083844b45f142b9de558",
            "scripts/eval/local_data/world_knowledge/triviaqa_sm_sub.jsonl",
        ),
        by_text=False,
    ),
    **{
        f"facts/{lang}": Source(
            partial(_facts, lang), _bmlama("1_easyrun/BMLAMA53/{}.tsv", [lang]), by_text=False
        )
        for lang in ("en", "fr", "bn")
    },
    **{f"grounded/{lang}": _grounded(lang, _xquad([lang])) for lang in (*_CROSS, "th")},
    "grounded/cross": Source(answers.xquad_cross, _xquad(_CROSS)),
    "grounded/fr": _grounded(
        "fr",
        _github(
            "etalab-ia/piaf-code", "6f860d2cd0d7afdc735ce1f924f6f66ec141a165", "piaf-v1.0.json"
        ),
    ),
    "grounded/am": _grounded(
        "am",
        _amqa("5f180e198bcdd6a72a2cd8f67205c58e3bd970b2", "{}_data.json", ("train", "test"))
        | _amqa("ab7b3398f816b14c59626527f1728317a0a7b9d6", "{}_data.json", ["dev"]),
    ),
    "grounded/ja": _grounded(
        "ja",
        _github(
            "SkelterLabsInc/JaQuAD",
            "23f5d72cc273c49b35e2d9efe0f51757aa1770bd",
            "data/dev/jaquad_dev_000{}.json",
            range(4),
        ),
    ),
    "grounded/pt": _grounded(
        "pt",
        _github("liafacom/faquad", "4aa7272e652e9257aaa0ef352244a0dc2ae1d554", "data/dataset.json"),
    ),
    "summaries/faithbench": Source(
        summaries.faithbench,
        _github(
            "vectara/FaithBench",
            "abb6503bb2356da196260fbc4cb7837fb1742bb5",
            "data_for_release/batch_{}.json",
            (*range(1, 13), 14, 15, 16),
        ),
    ),
    **{f"evidence/ragtruth-{task}": _RAGTRUTH for task in ("qa", "summary", "data")},
    "evidence/recent": Source(rag.faithjudge, _recent(), by_text=False),
    "evidence/memerag": Source(
        rag.memerag,
        _github(
            "amazon-science/MEMERAG",
            "bf8c052a209e971020975dc3634169cfa5f908f2",
            "data/memerag/{}.jsonl",
            ("en", "de", "es", "fr", "hi"),
        ),
    ),
    "evidence/mtrag": Source(
        rag.mtrag,
        _github(
            "IBM/mt-rag-benchmark",
            "be46edaaf658f91fd94defb405fb16e7d0cf7836",
            "mtrag-human/evaluations/reference_subset_with_human_evaluations.json",
            ["ratings"],
        ),
    ),
    "evidence/mfava-gold": Source(
        partial(rag.mfava, field="gold_annotations"),
        _mfava("datasets/hallucination_detection/gold-languages/{0}/silver_gold_{0}.json", _GOLD),
    ),
    "evidence/mfava-silver": Source(
        partial(rag.mfava, field="silver_annotations"),
        _mfava(
            "datasets/hallucination_detection/silver/{}.json",
            _SILVER_FILES | {"la": "Latin/silver_latina"},
        ),
    ),
    "evidence/structured": Source(
        rag.structured,
        {
            "quintd": _archive("kasnerz/quintd", "fcf62248e5eb6d4b29065520db33cdc069cdb7c3"),
            "d2t": _archive(
                "llm-span-annotators/span-annotation", "35d405e979d182ce05d33700af6d6bb71a836f0e"
            ),
            **_github(
                "llm-span-annotators/span-annotation",
                "49bcaeb162f056f2b872ba838c7b5746ca723392",
                "annotations/human/d2t-eval/test/annotations.jsonl",
                ["d2t marks"],
            ),
        },
    ),
    "evidence/summedits": Source(
        summaries.summedits,
        _github(
            "salesforce/factualNLG",
            "639f58a55baf34b32fe4b0137c062735fa9e360a",
            "data/summedits/summedits_{}.json",
            _DOMAINS,
        ),
    ),
    "evidence/more/bump": Source(
        summaries.bump,
        _bump("91df49d4185e8a538b6c32d812fe6a56a21a0478", "data/task{}_dataset.json", [1])
        | _bump("173e948bd1702419f2890a9fc835cd19d4ba2ee3", "data/task{}_dataset.json", [2]),
    ),
    "evidence/more/diasumfact": Source(
        summaries.diasumfact,
        _github(
            "731935354/Dia-Sum-Fact",
            "42d7c39a62871289ae7e4df25e0ea07542ace649",
            "{}.json",
            ["annotations"],
        ),
    ),
    "evidence/more/factcg": Source(
        summaries.factcg,
        _github(
            "derenlei/FactCG",
            "4eb1537fd05a134d8af2e5bbab64dd5d12e86f08",
            "data/training_stage2/CG2C_doc.json",
        ),
    ),
    "evidence/more/factcheck": Source(
        summaries.factcheck,
        _github(
            "yuxiaw/Factcheck-GPT",
            "726df3e8f16bdd26c0584bf3b571344fd7be7925",
            "factcheck-GPT-benchmark.jsonl",
        ),
    ),
    "evidence/more/wice": Source(
        summaries.wice,
        _github(
            "ryokamoi/wice",
            "5d8b84633d4fb55e5c0fd1e1dc0868098be17e56",
            "data/entailment_retrieval/claim/{}.jsonl",
            ("dev", "test"),
        ),
    ),
}
