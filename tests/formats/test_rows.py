import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from haludet.formats.rows import BadRow, to_records, usable_records
from haludet.records.languages import identify, language_code
from haludet.records.refusals import is_refusal


def one(row, **columns):
    (record,) = usable_records([row], columns)
    return record


def test_a_mushroom_row_with_its_quirks():
    record = one(
        {
            "lang": "CA",
            "model_input": "Qui?",
            "model_output_text": "Joan",
            "model_output_tokens": "['Jo', 'an']",
            "model_output_logits": "[1.5, 2, 3]",
            "soft_labels": [{"start": 0, "end": 2, "prob": 0.4}],
            "hard_labels": [],
        }
    )
    assert (record.lang, record.generator_tokens, record.spans, record.hard_spans) == (
        "ca",
        ("Jo", "an"),
        ((0, 2, 0.4),),
        (),
    )


@pytest.mark.parametrize("kind", ["answer", "response", "summary"])
def test_a_halueval_pair_is_two_rows(kind):
    rows = usable_records(
        [
            {
                "knowledge": "k",
                "dialogue_history": "q",
                f"right_{kind}": "a",
                f"hallucinated_{kind}": "b",
            }
        ]
    )
    assert [(r.answer, r.label, r.question, r.passages) for r in rows] == [
        ("a", 0, "q", ["k"]),
        ("b", 1, "q", ["k"]),
    ]


def test_halueval_span_texts_are_found_or_counted():
    record = one(
        {
            "ID": "3",
            "user_query": "q",
            "chatgpt_response": "a (b)",
            "hallucination": "yes",
            "hallucination_spans": ["(b)", "absent"],
        }
    )
    assert (record.id, record.label, record.spans, record.extra) == (
        "3",
        1,
        ((2, 5, 1.0),),
        {"spans_not_found": 1},
    )


def test_a_ragas_row():
    record = one(
        {"user_input": "q", "response": "a", "retrieved_contexts": ["x", "y"], "reference": "g"}
    )
    assert (record.question, record.passages, record.gold) == ("q", ["x", "y"], ("g",))


@pytest.mark.parametrize(
    ("system", "context"),
    [
        ("The shop closes at six.", ["The shop closes at six."]),
        ("You are a helpful assistant.", []),
    ],
)
def test_messages_give_evidence_only_when_it_bears_on_the_exchange(system, context):
    turns = [
        ("system", system),
        ("user", [{"type": "text", "text": "When does the shop close?"}]),
        ("assistant", "At five."),
    ]
    record = one({"messages": [{"role": role, "content": content} for role, content in turns]})
    assert (record.question, record.answer, record.passages) == (
        "When does the shop close?",
        "At five.",
        context,
    )


@pytest.mark.parametrize("name", ["Wikipedia", "Returns policy v2.pdf", ["https://a.example/b."]])
def test_a_source_that_is_only_a_name_is_no_evidence(name):
    record = one({"answer": "a", "source": name})
    assert (record.context, record.extra) == ((), {"source": name})


def test_evidence_in_two_columns_adds_up():
    row = {
        "answer": "a",
        "context": ["It is red."],
        "retrieval_context": ["It is big.", "It is red."],
    }
    assert one(row).passages == ["It is red.", "It is big."]


def test_columns_take_nested_paths():
    row = {"Log": '{"hits": [{"body": "x"}, {"body": "y"}], "out": ["a", "b"], "ms": 3}'}
    record = one(row, answer="log.out.1", context="log.hits.body")
    assert (record.answer, record.passages, record.extra["Log.ms"]) == ("b", ["x", "y"], 3)


@pytest.mark.parametrize(
    "text",
    ['{"price": 7, "summary": "Cheap."}', '{"type": "phone_call"}', '{"role": "chef", "value": 1}'],
)
def test_an_answer_that_is_json_stays_whole(text):
    assert one({"output": text}).answer == text


@pytest.mark.parametrize(
    "row", [{"Query": "q", "Bot said": "a", "Result": "passed"}, {"answer": None, "Summary": "s"}]
)
def test_a_remark_beside_the_answer_does_not_stand_in_for_it(row):
    (result,) = to_records([row])
    assert result.reason == "The answer is missing."


def test_only_the_ambiguous_row_is_lost_to_checking():
    rows = [{"id": "x", "response": "a", "output": "b"}, {"response": None, "output": "c"}]
    bad, good = to_records(rows)
    assert (bad.id, bad.extra, good.answer) == ("x", rows[0], "c") and "Both" in bad.reason


def test_a_correct_column_counts_only_when_its_direction_is_given():
    row = {"answer": "a", "correct": "yes"}
    assert (one(row).label, one(row, correct="correct").label, one(row, label="correct").label) == (
        None,
        0,
        1,
    )


def test_rows_past_a_limit_are_refused():
    nested = []
    for _ in range(5_000):
        nested = [nested]
    rows = [
        {"answer": "a", "context": context} for context in (nested, ["p"] * 2_001, "c" * 1_000_001)
    ]
    assert all(isinstance(result, BadRow) for result in to_records(rows))


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                ["role", "content", "start", "end", "value", "aliases", "type", "text", "messages"]
            ),
            inner,
        )
    ),
    max_leaves=8,
)
FIELDS = [
    "answer",
    "question",
    "context",
    "id",
    "lang",
    "label",
    "spans",
    "gold",
    "messages",
    "history",
    "input",
    "output",
    "hallucination_spans",
    "model_output_logits",
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.dictionaries(st.sampled_from(FIELDS), JSON))
def test_any_json_row_gives_exactly_one_result(row):
    assert len(list(to_records([{"answer": "text"} | row]))) == 1


@pytest.mark.parametrize(
    ("text", "lang"),
    [
        ("Who wrote Romeo and Juliet? Dickens", "en"),
        ("የኢትዮጵያ ዋና ከተማ ማን ናት?", "am"),
        ("Où se tient le festival cette année ?", "fr"),
        ("Paris", None),
    ],
)
def test_language_identification(text, lang):
    assert identify(text) == lang


@pytest.mark.parametrize(
    "typed", ["EN", " en-US", "en_GB", "English", "en.", "ｅｎ", "English (UK)"]
)
def test_a_language_as_people_type_it(typed):
    assert language_code(typed) == "en"


@pytest.mark.parametrize(
    ("typed", "code"),
    [("Français", "fr"), ("Deutsch", "de"), ("eng", "en"), ("हिन्दी", "hi"), ("Tiếng Việt", "vi")],
)
def test_a_language_by_its_own_name_or_three_letters(typed, code):
    assert language_code(typed) == code


def test_a_refusal_makes_no_claim():
    assert all(
        map(
            is_refusal,
            [
                "I don’t know.",
                "Sorry, I can't answer that.",
                "Je ne sais pas.",
                "আমি জানি না।",
                "አላውቅም።",
            ],
        )
    )
    assert not any(
        map(is_refusal, ["I'm not sure, but it was 1912.", "I don't know. It is Oslo.", "Paris"])
    )
