"""Converters for the sets of short answers. Each takes its source's paths, by name."""

import csv
from itertools import product

from benchmarks.data.layouts import document, json_lines, lines, marked, members


def as_published(paths):
    return lines(*paths.values())


def mushroom(paths):
    for _, content in members(paths["archive"], "*mushroom.*.extra.jsonl"):
        yield from json_lines(content)


def mushroom_contexts(paths):
    pattern = "*/data/context/??-???.v?_perplexity-sonar-pro/*.context.txt"
    for name, content in members(paths["archive"], pattern):
        row_id = name.rpartition("/")[2].removesuffix(".context.txt")
        yield {"id": row_id, "context": content.decode().strip()}


def evouna(paths):
    for name, path in paths.items():
        for number, row in enumerate(document(path)):
            for system in ("fid", "gpt35", "chatgpt", "gpt4"):
                answer, right = row[f"answer_{system}"], row[f"judge_{system}"]
                if isinstance(answer, str) and right in (True, False):
                    yield {
                        "id": f"{name}-{number}-{system}",
                        "lang": "en",
                        "question": row["question"].strip(),
                        "answer": answer.strip(),
                        "label": int(not right),
                        "gold": [a.strip() for a in row["golden_answer"].split("/") if a.strip()],
                        "generator": system,
                    }


def triviaqa(paths):
    for number, row in enumerate(lines(*paths.values())):
        question = row["context"].removeprefix("Question:").removesuffix("Answer:").strip()
        gold = list(dict.fromkeys([row["answer"], *row["aliases"]]))
        yield {"id": f"tqa-{number}", "lang": "en", "question": question, "gold": gold}


def bmlama(paths, row_ids):
    """The ids record the swap: each four are two facts, with their own and each other's object."""
    ((lang, path),) = paths.items()
    with path.open(encoding="utf-8", newline="") as file:
        facts = list(csv.DictReader(file, delimiter="\t"))
    numbers = [int(row_id.split("-")[1]) for row_id in row_ids[::2]]
    for pair in zip(numbers[::2], numbers[1::2], strict=True):
        for own, filler in product(pair, pair):
            before, _, after = facts[own]["Prompt"].partition("<mask>")
            word = facts[filler]["Ans"]
            yield {
                "id": f"{lang}-{own}-{int(own != filler)}",
                "lang": lang,
                "group": f"facts{pair[0]}",
                "question": "",
                "answer": before + word + after,
                **marked([(len(before), len(before + word))] if own != filler else []),
            }


def _paragraphs(path):
    for article in document(path)["data"]:
        own = article["paragraphs"]
        yield from [own] if isinstance(own, dict) else own


def _swaps(lang, questions, context):
    """Every question with every answer. The recorded digests pick the swaps that are used."""
    pairs = [(q["question"], q["answers"][0]["text"]) for q in questions if q["answers"]]
    for (question, own), (_, answer) in product(pairs, pairs):
        yield {
            "lang": lang,
            "question": question.strip(),
            "answer": answer.strip(),
            "context": context,
            "label": int(answer.strip() != own.strip()),
        }


def squad(paths, lang):
    for path in paths.values():
        for paragraph in _paragraphs(path):
            yield from _swaps(lang, paragraph["qas"], paragraph["context"])


def xquad_cross(paths):
    """Other languages' questions and answers, about the English passages."""
    english = {q["id"]: p["context"] for p in _paragraphs(paths["en"]) for q in p["qas"]}
    for lang in paths.keys() - {"en"}:
        for paragraph in _paragraphs(paths[lang]):
            yield from _swaps(lang, paragraph["qas"], english[paragraph["qas"][0]["id"]])
