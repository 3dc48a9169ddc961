"""Converters for the sets of long answers, written from passages or data."""

import json
import re
from statistics import median

from benchmarks.data.layouts import document, json_lines, lines, marked, members

_ROLES = {"user": "user", "agent": "assistant"}
_TAG = re.compile(r"<(/?)\w+>")
_WRONG_TYPES = (0, 1)
"""Contradicted and not checkable. The other types are about clarity and style."""


def _ragtruth_source(source):
    if isinstance(source, str):
        return {"context": source}
    if "passages" not in source:
        return {"context": json.dumps(source, ensure_ascii=False)}
    passages = re.split(r"\n\n(?=passage \d+:)", source["passages"])
    return {"question": source["question"].strip(), "context": [p.strip() for p in passages]}


def ragtruth(paths):
    sources = {row["source_id"]: row["source_info"] for row in lines(paths["source_info"])}
    for row in lines(paths["response"]):
        kinds = [
            [
                s["start"],
                s["end"],
                "contradicted" if "Conflict" in s["label_type"] else "unsupported",
            ]
            for s in row["labels"]
        ]
        yield {
            "id": f"ragtruth-{row['source_id']}-{row['model']}",
            "lang": "en",
            "group": f"ragtruth-{row['source_id']}",
            **_ragtruth_source(sources[row["source_id"]]),
            "answer": row["response"],
            **marked(kind[:2] for kind in kinds),
            **({"span_kinds": kinds} if kinds else {}),
            "generator": row["model"],
        }


def faithjudge(paths):
    """A path's name is a task and a model. The task's sources have no model."""
    originals = lines(*(path for (_, model), path in paths.items() if not model))
    sources = {str(row["source_id"]): row["source"] for row in originals}
    for (task, model), path in paths.items():
        for row in lines(path) if model else ():
            yield {
                "id": f"faithjudge-{row['source_id']}-{model}",
                "lang": "en",
                "group": f"ragtruth-{row['source_id']}",
                **_ragtruth_source(sources[row["source_id"]]),
                "answer": row["candidate_text"].strip(),
                "label": int(row["classification"] != "Consistent"),
                "generator": model,
                "subset": task,
            }


def memerag(paths):
    for lang, path in paths.items():
        for row in lines(path):
            texts = [sentence["sentence"].strip() for sentence in row["answer"]]
            sentences, start = [], 0
            for text, sentence in zip(texts, row["answer"], strict=True):
                wrong = int(sentence["factuality"] != "Supported")
                sentences.append([start, start + len(text), wrong])
                start += len(text) + 1
            yield {
                "lang": lang,
                "question": row["query"],
                "context": [passage["text"] for passage in row["context"]],
                "answer": " ".join(texts),
                **marked((a, b) for a, b, wrong in sentences if wrong),
                "sentences": sentences,
            }


def mtrag(paths):
    data = document(paths["ratings"])
    passages = {passage["document_id"]: passage["text"] for passage in data["documents"]}
    tasks = {task["task_id"]: task for task in data["tasks"]}
    for row in data["evaluations"]:
        task = tasks[row["task_id"]]
        *earlier, last = task["input"]
        history = [{"role": _ROLES[turn["speaker"]], "content": turn["text"]} for turn in earlier]
        if ratings := row["annotations"].get("faithfulness"):
            yield {
                "lang": "en",
                **({"history": history} if history else {}),
                "question": last["text"],
                "context": [passages[passage["document_id"]] for passage in task["contexts"]],
                "answer": row["model_response"],
                "label": int(median(int(rating["value"]) for rating in ratings.values()) < 4),
                "generator": row["model_id"],
            }


def _untagged(tagged):
    answer, *rest = _TAG.split(tagged)
    opened, spans = [], []
    for closing, text in zip(rest[::2], rest[1::2], strict=True):
        if not closing:
            opened.append(len(answer))
        elif opened:
            spans.append((opened.pop(), len(answer)))
        answer += text
    return {"answer": answer, **marked(spans)}


def mfava(paths, field):
    for lang, path in paths.items():
        for row in document(path):
            if isinstance(row.get(field), str):
                untagged = _untagged(row[field])
                yield {"lang": lang, "context": row["references"], **untagged, "generator": "gpt-4"}


def _described(context, answer, marks, model, subset):
    spans = [(m["start"], m["start"] + len(m["text"])) for m in marks if m["type"] in _WRONG_TYPES]
    return {
        "lang": "en",
        "context": context,
        "answer": answer,
        **marked(spans),
        "generator": model,
        "subset": subset,
    }


def _quintd(archive):
    outputs = {}
    for _, content in members(archive, "*/quintd-1/outputs/test/*.json"):
        run = json.loads(content)
        outputs[run["dataset"], run["model"], run["setup"]["name"]] = run["generated"]
    for _, content in members(archive, "*/quintd-1/annotations/human/*.jsonl"):
        for row in json_lines(content):
            subset, model = row["dataset"], row["model"]
            if not (generated := outputs.get((subset, model, row["setup"]))):
                continue
            output = generated[row["table_idx"]]
            # The data as the model saw it is only in the prompt.
            context = output["in"].partition("```\n")[2].rpartition("\n```")[0]
            yield _described(context, output["out"], row["annotations"], model, subset)


def _span_annotation(archive, annotations):
    inputs = {}
    for name, content in members(archive, "*/inputs/d2t-eval/*/test.json"):
        data = json.loads(content)
        if isinstance(data, dict):  # The forecasts alone are wrapped in an object.
            data = next(value for value in data.values() if isinstance(value, list))
        inputs[name.split("/")[-2]] = data
    outputs = {
        (row["dataset"], row["setup_id"], row["example_idx"]): row["output"]
        for _, content in members(archive, "*/outputs/d2t-eval/*-test.jsonl")
        for row in json_lines(content)
    }
    for row in lines(annotations):
        subset, model, number = row["dataset"], row["setup_id"], row["example_idx"]
        if row["split"] == "test" and (answer := outputs.get((subset, model, number))):
            context = json.dumps(inputs[subset][number], ensure_ascii=False)
            yield _described(context, answer, row["annotations"], model, subset)


def structured(paths):
    yield from _quintd(paths["quintd"])
    yield from _span_annotation(paths["d2t"], paths["d2t marks"])
