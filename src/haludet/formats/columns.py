"""Which of a row's columns holds which field."""

import re
from collections.abc import Mapping
from functools import lru_cache

from haludet.errors import HaludetError

Columns = Mapping[str, str]
"""Field name to column name, as `--columns` gives it."""

# A field's own name wins over its other names; two of those in one row are ambiguous.
_NAMES = {
    "answer": "response output completion prediction generation reply model_output_text "
    "model_output chatgpt_response generated_text actual_output llm_response summary",
    "question": "prompt query input user_input user_query model_input dialogue_history instruction",
    "context": "contexts retrieved_contexts retrieval_context knowledge document documents "
    "passage passages evidence",
    "messages": "conversation",
    "history": "chat_history",
    "id": "",
    "lang": "language",
    "group": "",
    "gold": "reference references ground_truth ground_truths expected_output aliases",
    "generator_tokens": "model_output_tokens",
    "generator_logits": "model_output_logits",
    "right_answer": "right_response right_summary",
    "wrong_answer": "hallucinated_answer hallucinated_response hallucinated_summary",
    "label": "hallucination hallucinated is_hallucinated is_hallucination",
    "correct": "",
    "spans": "soft_labels",
    "hard_spans": "hard_labels",
    "span_texts": "hallucination_spans",
}
LABEL_FIELDS = ("label", "correct", "spans", "hard_spans", "span_texts")


def _key(column: object) -> str:
    return re.sub(r"[\W_]+", "", str(column)).lower()


_FIELD_OF = {
    _key(name): field for field, names in _NAMES.items() for name in [field, *names.split()]
}


def known_column(column: object, columns: Columns | None = None) -> bool:
    return _key(column) in _FIELD_OF or _key(column) in map(_key, (columns or {}).values())


@lru_cache(maxsize=256)
def match_columns(
    present: tuple[str, ...], chosen: tuple[tuple[str, str], ...] = (), labelled: bool = True
) -> dict[str, str]:
    """Field name to column name, whatever the columns' letter case and spacing."""
    given = dict(chosen)
    if unknown := given.keys() - _NAMES.keys():
        raise HaludetError(
            f"{min(unknown)!r} is not a field: use answer, question, context, id, lang, "
            "label, correct, spans, group or gold."
        )
    taken = {_key(column) for column in given.values()}
    matched = {}
    for field in _NAMES:
        # `correct` is a label that points the other way, and is used only when asked for.
        if (field in LABEL_FIELDS and not labelled) or (field == "correct" and field not in given):
            continue
        if field in given:
            found = [column for column in present if _key(column) == _key(given[field])]
        else:
            free = [column for column in present if _key(column) not in taken]
            found = [column for column in free if _key(column) == _key(field)] or [
                column for column in free if _FIELD_OF.get(_key(column)) == field
            ]
        if len(found) > 1:
            raise HaludetError(
                f"Both {found[0]!r} and {found[1]!r} could be the {field}: rename one, or choose "
                f"with --columns {field}=NAME."
            )
        if found:
            matched[field] = found[0]
    return matched
