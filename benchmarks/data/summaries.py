"""Converters for the sets of summaries and single claims, each judged against one text."""

from benchmarks.data.layouts import document, lines, marked


def _row(context, answer, wrong, **fields):
    return {"lang": "en", "context": context, "answer": answer, "label": int(wrong), **fields}


def faithbench(paths):
    for path in paths.values():
        for row in document(path)["samples"]:
            marks = [
                mark
                for mark in row["annotations"]
                if any(label.startswith("Unwanted") for label in mark["label"])
            ]
            placed = [mark for mark in marks if mark.get("summary_start") is not None]
            yield {
                "lang": "en",
                "question": "Summarize the passage.",
                "answer": row["summary"],
                "context": row["source"],
                **marked((mark["summary_start"], mark["summary_end"]) for mark in placed),
            }


def summedits(paths):
    for subset, path in paths.items():
        for row in document(path):
            yield _row(row["doc"], row["summary"], not row["label"], subset=subset)


def bump(paths):
    for path in paths.values():
        for row in document(path):
            yield _row(row["article"], row["reference_summary"], False, generator="human")
            yield _row(row["article"], row["edited_summary"], True, generator="human")


def _dialogue_errors(summary):
    text, start = summary["model_prediction"], 0
    for sentence in summary["sentence_annotations"]:
        start = max(text.find(sentence["sentence"], start), start)
        for mark in sentence["annotation"]:
            found = text.find(mark["error_span"], start)
            if mark["error_class"] != "No Error" and found >= 0:
                yield found, found + len(mark["error_span"])


def diasumfact(paths):
    for dialogue in document(paths["annotations"]).values():
        for model, summary in dialogue["annotations"].items():
            yield {
                "lang": "en",
                "question": dialogue["query"],
                "context": "\n".join(dialogue["utterances"]),
                "answer": summary["model_prediction"],
                **marked(_dialogue_errors(summary)),
                "generator": model,
                "subset": dialogue["dataset_name"],
            }


def factcg(paths):
    for row in lines(*paths.values()):
        yield _row(row["text_a"], row["text_b"][0], not row["orig_label"])


def factcheck(paths):
    fields = ("claims", "auto_evidence", "stance_claim_autoEvid")
    for row in lines(*paths.values()):
        for sentence in row["sentences"].values():
            for claim, passages, stances in zip(
                *(sentence.get(f) or () for f in fields), strict=False
            ):
                for passage, stance in zip(passages or (), stances or (), strict=False):
                    wrong = stance != "completely-support"
                    yield _row(passage, claim, wrong, generator="chatgpt", subset=stance)


def wice(paths):
    for row in lines(*paths.values()):
        wrong = row["label"] != "supported"
        yield _row("\n".join(row["evidence"]), row["claim"], wrong, generator="human")
