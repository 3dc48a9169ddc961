import json
import time
from dataclasses import make_dataclass
from pathlib import Path

import pandas
import pytest
from langchain_core.documents import Document
from langchain_core.load import dumpd
from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    messages_to_dict,
)

from haludet.formats.prompt_sources import split_pasted, states_facts
from haludet.formats.rows import BadRow, to_records, usable_records
from haludet.formats.sources import read_records, read_table
from haludet.records.record import Passage, Record

QUESTION, ANSWER = "How much is a ticket?", "It costs 7 euros."
FACTS = ["The pool opens at 6 am on weekdays.", "An adult ticket costs 7 euros."]
POOL = " ".join([*FACTS, "The sauna is closed on Mondays."])
EXPORTS = Path(__file__).with_name("exports")


def one(row, **columns):
    (record,) = usable_records([row], columns)
    assert usable_records([record.as_row()]) == [record] or columns
    return record


def chat(*turns):
    roles = {"s": "system", "u": "user", "a": "assistant", "t": "tool"}
    return {"messages": [{"role": roles[role], "content": content} for role, content in turns]}


def spoken(record):
    return [(turn.role, turn.content) for turn in record.history]


@pytest.mark.parametrize("path", sorted(EXPORTS.iterdir()), ids=lambda path: path.name)
def test_what_other_packages_write_reads_as_the_plain_row(path):
    results = list(to_records(read_table(path)))
    traced = path.name.startswith(("langfuse", "openinference"))
    assert [type(result) for result in results].count(BadRow) == traced  # The retriever's span.
    records = [result for result in results if isinstance(result, Record)]
    assert len(records) == 1 + traced
    for record in records:
        assert (record.question, record.answer) == (QUESTION, ANSWER)
        assert record.passages in (FACTS, ["\n\n".join(FACTS)])
    if path.stem in ("anthropic", "deepeval", "deepeval-turns", "llamaindex"):
        assert records[0].context[0].source == "pool.md"


def test_a_phoenix_frame_of_spans():
    documents = [{"document.content": fact, "document.score": 0.5} for fact in FACTS]
    prompt = [{"message.role": "system", "message.content": POOL}]
    prompt += [{"message.role": "user", "message.content": QUESTION}]
    spans = [
        {
            "span_kind": "CHAIN",
            "attributes.input.value": QUESTION,
            "attributes.output.value": ANSWER,
        },
        {"span_kind": "RETRIEVER", "attributes.retrieval.documents": documents},
        {
            "span_kind": "LLM",
            "attributes.llm.input_messages": prompt,
            "attributes.llm.output_messages": [
                {"message.role": "assistant", "message.content": ANSWER}
            ],
        },
    ]
    other = spans[0] | {"context.trace_id": "another", "context.span_id": "9"}
    ids = [{"context.trace_id": "t", "context.span_id": f"s{n}"} for n in range(3)]
    frame = pandas.DataFrame([*map(dict.__or__, spans, ids, strict=True), other])
    chain, step, model, alone = to_records(frame)
    assert (chain.id, chain.question, chain.answer, chain.passages) == (
        "s0",
        QUESTION,
        ANSWER,
        FACTS,
    )
    assert (model.answer, model.passages, alone.passages) == (ANSWER, [POOL], [])
    assert step.id == "s1" and "holds no answer" in step.reason


def test_ragtruth_is_joined_with_its_sources(jsonl):
    about = {"split": "train", "quality": "good", "response": ANSWER}
    answers = jsonl(
        [
            about | {"id": "0", "source_id": "1", "labels": [{"start": 9, "end": 10, "text": "7"}]},
            about | {"id": "1", "source_id": "2", "labels": []},
        ],
        "response.jsonl",
    )
    with pytest.raises(ValueError, match="put source_info"):
        read_records([answers])
    passages = "".join(f"passage {n}:{fact}\n\n" for n, fact in enumerate(FACTS, start=1))
    sources = [{"question": QUESTION, "passages": passages}, {"name": "Pool"}]
    jsonl(
        [{"source_id": str(n + 1), "source_info": s} for n, s in enumerate(sources)],
        "source_info.jsonl",
    )
    asked, described = read_records([answers])
    assert (asked.question, [p.strip() for p in asked.passages]) == (QUESTION, FACTS)
    assert (asked.spans, asked.group) == (((9, 10, 1.0),), "1")
    assert (described.passages, described.spans) == (['{"name": "Pool"}'], ())


LANGCHAIN = [
    SystemMessage("Be brief."),
    HumanMessage(QUESTION),
    AIMessage("", tool_calls=[{"name": "search", "args": {}, "id": "1"}]),
    *(ToolMessage(fact, tool_call_id="1") for fact in FACTS),
    AIMessage(ANSWER),
]
QueryResponse = make_dataclass("Response", ["response", "source_nodes"])  # As LlamaIndex has it.
DOCUMENTS = [Document(fact, metadata={"source": "pool.md"}) for fact in FACTS]


@pytest.mark.parametrize(
    "row",
    [
        {"messages": LANGCHAIN},
        {"messages": dumpd(LANGCHAIN)},
        {"messages": messages_to_dict(LANGCHAIN)},
        {"messages": repr(LANGCHAIN)},
        {"inputs": {"messages": [dumpd(LANGCHAIN[:2])]}, "outputs": {"messages": dumpd(LANGCHAIN)}},
        {"input": QUESTION, "context": DOCUMENTS, "answer": AIMessage(ANSWER)},
        {"input": QUESTION, "intermediate_steps": [("search", f) for f in FACTS], "output": ANSWER},
        {"query": QUESTION, "response": QueryResponse(ANSWER, DOCUMENTS)},
        {"query": QUESTION, "source_documents": dumpd(DOCUMENTS), "result": ANSWER},
        {"question": QUESTION, "contexts": repr(DOCUMENTS), "answer": ANSWER},
        {"question": QUESTION, "contexts": "['{}'\n '{}']".format(*FACTS), "answer": ANSWER},
    ],
)
def test_objects_and_their_printed_forms(row):
    record = one(row)
    assert (record.question, record.answer, record.passages) == (QUESTION, ANSWER, FACTS)


def test_only_sources_are_evidence_and_earlier_turns_are_history():
    said = [("u", "I think the ticket is 12 euros."), ("a", "It is 12 euros.")]
    record = one(chat(("s", POOL), *said, ("u", "Sure?"), ("a", "Yes, 12 euros.")))
    assert (record.passages, record.question) == ([POOL], "Sure?")
    assert spoken(record) == [("user", said[0][1]), ("assistant", said[1][1])]


def test_a_chat_without_sources_has_no_context():
    france = ("u", "What is the capital of France?"), ("a", "The capital of France is Paris.")
    record = one(chat(*france, ("u", "And Germany?"), ("a", "The capital of Germany is Berlin.")))
    assert (record.context, record.nothing_retrieved, len(record.history)) == ((), False, 2)


def test_sources_pasted_into_an_earlier_turn_still_count():
    record = one(
        chat(("u", f"{POOL} When is it open?"), ("a", "At 6."), ("u", QUESTION), ("a", ANSWER))
    )
    assert (record.passages, record.question) == ([POOL], QUESTION)
    assert spoken(record)[0] == ("user", "When is it open?")


def test_a_document_with_rules_and_code_in_it_is_kept():
    for middle in ("---\nThe cafe shuts at 5.\n---", "```python\nbook(1)\n```"):
        sources, rest = split_pasted(f"{POOL}\n{middle}\nTowels are free.\n\n{QUESTION}")
        assert POOL in sources[-1] and "Towels" in sources[-1] and rest == QUESTION


def test_a_chat_beside_a_question_is_its_history():
    record = one(chat(("u", "Hi."), ("a", "Hello.")) | {"question": QUESTION, "answer": ANSWER})
    assert (record.question, spoken(record)) == (
        QUESTION,
        [("user", "Hi."), ("assistant", "Hello.")],
    )


def test_a_plain_question_is_never_split():
    assert one({"question": f"{POOL} {QUESTION}", "answer": ANSWER}).context == ()
    assert one({"prompt": f"{POOL} {QUESTION}", "answer": ANSWER}).passages == [POOL]


CAPITALS = (
    "What is the capital of Germany? Berlin. Hauptstadt capitale столица 首都 başkent "
    "राजधानी عاصمة 수도"
)
INSTRUCTIONS = [
    "You are a geography tutor. Name each capital briefly.",
    "You are a helpful assistant. Today's date is 4 March 2025. Knowledge cutoff: 2023-10",
    "# Role\nYou are GeoBot, a tutor with 20 years of experience in Europe.\n\n## Rules\n"
    "1. Keep answers under 50 words.\n2. Celebrate every capital that a pupil gets right.\n"
    "3. Never make things up. Accuracy is important.\n- If unsure, say so.\n- Tone: warm\n"
    "Students learn best when they are encouraged. Hello and welcome! Have a lovely day.\n\n"
    "Example:\nQ: What is the capital of France?\nA: The capital of France is Paris.\n\n"
    'Reply in this format:\n{"city": "Paris",\n "confidence": 0.9}',
    "Be patient and kind, and always check your work before you give it to the pupil. " * 40,
    "Answer from the documents, which come in <documents></documents> tags.",
    "Du bist ein Geografielehrer. Nenne jede Hauptstadt kurz.",
    "Sie sind ein Assistent für Geografie. Nennen Sie jede Hauptstadt.",
    "Vous êtes un professeur de géographie. Nommez chaque capitale.",
    "Eres un tutor de geografía. Nombra cada capital brevemente.",
    "Sei un insegnante di geografia. Nomina ogni capitale.",
    "Você é um tutor de geografia. Diga cada capital.",
    "Je bent een aardrijkskundeleraar. Noem elke hoofdstad kort.",
    "Jesteś nauczycielem geografii. Podaj każdą stolicę.",
    "Ты учитель географии. Называй каждую столицу.",
    "Sen bir coğrafya öğretmenisin. Her başkenti söyle.",
    "你是一名地理老师。请说出每个首都。",
    "あなたは地理の先生です。首都を教えてください。",
    "당신은 지리 교사입니다. 각 수도를 말하세요.",
    "आप भूगोल के शिक्षक हैं। हर राजधानी का नाम बताइए।",
    "أنت معلم جغرافيا. اذكر كل عاصمة.",
]
SOURCES = [
    POOL,
    f"You are the pool's assistant. Be brief. Never guess.\n\n{POOL}\n\nAnswer politely.",
    f"Reply in JSON format\n\n{POOL}",
    f"Use this format: one line\n{POOL}",
    "You are a support bot. Tell guests that the sauna is closed on Mondays.",
    "You work for a shop. You can return items within 30 days.",
    "Use these facts: the sauna stays shut all summer.",
    "Be brief.\n<context>\nthe sauna stays shut all summer long, sadly\n</context>",
    'Be brief. {"plan": "basic", "seats": 5}',
    "Be brief.\n| Plan | Price |\n|---|---|\n| Basic | 5 |",
    "Du bist ein Assistent. Die Sauna ist montags geschlossen.",
    "Réponds brièvement. Un billet adulte coûte 7 euros.",
    "Ты помощник. Бассейн открывается в 6 утра.",
    "请简洁回答。成人票价为7欧元。",
    "あなたは受付です。プールは平日6時に開きます。",
    "أنت مساعد. يفتح المسبح في الساعة 6 صباحا.",
]


@pytest.mark.parametrize("system", INSTRUCTIONS + SOURCES, ids=lambda text: text[:30])
def test_a_system_message_is_evidence_only_where_it_states_facts(system):
    assert states_facts(system, CAPITALS) == (system in SOURCES)


RECIPE = (
    "Heat the oven to 200 degrees. Mix the flour with the butter. Add two eggs and stir "
    "well. Bake the cake until it turns golden. Let it cool."
)
LETTER = (
    "Hi Sam,\n\nI moved our meeting to Friday at 10:00, as my train is late. Could you "
    "book a room? I will bring the contract and my notes from last week.\n\nAnn"
)
TABLE = (
    "| Plan | Price | Seats |\n|---|---|---|\n| Basic plan | 5 euros | 2 seats |\n| Team "
    "plan | 20 euros | 10 seats |\n| Firm plan | 90 euros | 99 seats |"
)
GERMAN = (
    "Das Schwimmbad öffnet werktags um 6 Uhr. Eine Karte für Erwachsene kostet 7 Euro. "
    "Die Sauna ist montags geschlossen."
)
CHINESE = "游泳池工作日早上6点开放。成人票价为7欧元。桑拿房每周一关闭，周末照常营业。"


@pytest.mark.parametrize(
    ("turn", "source", "rest"),
    [
        (f"{POOL} {QUESTION}", POOL, QUESTION),
        (f"{POOL}\n\n{QUESTION} Thanks!", POOL, f"{QUESTION} Thanks!"),
        (f"{POOL} Is 12 euros correct?", POOL, "Is 12 euros correct?"),
        (f"{QUESTION}\n\n{POOL}", POOL, QUESTION),
        (f"{POOL} how much is a ticket", POOL, "how much is a ticket"),
        (f"Context: {POOL}\n\nQuestion: {QUESTION}\nAnswer:", POOL, QUESTION),
        (f"Context: {FACTS[1]}\n{QUESTION}", FACTS[1], QUESTION),
        (f"<document>\n{POOL}\n</document>\n{QUESTION}", POOL, QUESTION),
        (f'{QUESTION} """{POOL}"""', POOL, QUESTION),
        (f"I found this: {POOL} {QUESTION}", POOL, f"I found this:\n{QUESTION}"),
        (
            f"Pool rules\n{POOL} Please bring a towel.\n\n{QUESTION}",
            f"Pool rules\n{POOL} Please bring a towel.",
            QUESTION,
        ),
        (f"Summarize this text: {RECIPE}", RECIPE, "Summarize this text:"),
        (f"Summarize this:\n\n{LETTER}", LETTER, "Summarize this:"),
        (f"{TABLE}\n{QUESTION}", TABLE, QUESTION),
        (f"{GERMAN} Was kostet eine Karte?", GERMAN, "Was kostet eine Karte?"),
        (f"{CHINESE}门票多少钱？", CHINESE, "门票多少钱？"),
    ],
    ids=range(16),
)
def test_pasted_sources_are_set_apart_from_the_request(turn, source, rest):
    assert split_pasted(turn) == ([source], rest)


@pytest.mark.parametrize(
    "turn",
    [
        "the ticket is 12 euros",
        "The ticket is 12 euros. How much for two?",
        "I bought it 20 days ago. Can I return it?",
        "I bought a kettle from your shop last week. It arrived late and the box was open. "
        "The lid has a long crack in it. My receipt is lost. What can I do?",
        "Context: I bought it 20 days ago. Can I return it?",
        "The capital of Australia is Sydney. It lies on the west coast and has two million "
        "people. Is that true?",
        "Which is true?\nA. The sun is a planet of the Milky Way galaxy.\nB. The moon is a "
        "star that is close to the Earth.",
        "Why does this fail?\n```python\nfor row in rows:\n    print(row, 'is the next of the"
        " 12 rows in the table.')\n```",
        "Write a poem about the sea. Make it rhyme, and keep it short. Use simple words that "
        "a child of six would know.",
    ],
    ids=range(9),
)
def test_a_users_own_words_are_no_source(turn):
    assert split_pasted(turn) == ([], turn)


@pytest.mark.parametrize(
    "piece", [".", "<doc>", "a ", "1.", " ", "text ", "---\n", "example:\n", "note "]
)
def test_searching_a_prompt_takes_time_in_proportion(piece):
    start = time.process_time()
    one(chat(("s", piece * 15_000), ("u", piece * 15_000), ("a", ANSWER)))
    assert time.process_time() - start < 3


@pytest.mark.parametrize(
    ("part", "name"),
    [
        ({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}, "an image"),
        ({"type": "image", "source": {"type": "base64", "data": "AAAA"}}, "an image"),
        (
            {"type": "blob", "modality": "image", "content": "AAAA", "mime_type": "image/png"},
            "an image",
        ),
        ({"type": "input_file", "file_id": "f"}, "a file"),
        ({"type": "document", "source": {"type": "base64", "data": "AAAA"}}, "a file"),
        ({"type": "input_audio", "input_audio": {"data": "AAAA"}}, "audio"),
        ({"type": "tool_result", "content": [{"type": "image", "source": {}}]}, "an image"),
    ],
)
def test_media_are_named_as_unread(part, name):
    record = one(chat(("u", [part, {"type": "text", "text": QUESTION}]), ("a", ANSWER)))
    assert (record.question, record.context, record.unread_evidence) == (QUESTION, (), (name,))
    assert not record.nothing_retrieved


@pytest.mark.parametrize(
    ("context", "nothing_retrieved"),
    [([], True), ([""], True), ("[]", True), ([" ", None], True), (None, False), ("", False)],
)
def test_an_empty_list_is_not_an_empty_cell(context, nothing_retrieved):
    record = one({"answer": ANSWER, "contexts": context})
    assert (record.context, record.nothing_retrieved) == ((), nothing_retrieved)


def test_a_search_that_found_nothing():
    assert one(chat(("u", QUESTION), ("t", "[]"), ("a", ANSWER))).nothing_retrieved


def test_passages_keep_their_places_and_their_text():
    priced = {"text": "Basic", "price": 5}
    context = ["", " a \n", None, {"text": "b", "source": "b.md"}, priced, " a \n"]
    texts = ["", " a \n", "", "b", json.dumps(priced), " a \n"]
    record = one({"answer": ANSWER, "context": context} | chat(("s", POOL)))
    assert record.passages == [*texts, POOL] and record.context[3] == Passage(
        text="b", source="b.md"
    )


@pytest.mark.parametrize("typed", ['[{"a": 1},\n {"a": 2}]', '{"a":1}', "[1] A note [2]", "[1, 2]"])
def test_json_that_is_one_passage_stays_as_typed(typed):
    assert one({"answer": ANSWER, "context": typed}).passages == [typed]


def test_a_table_keeps_its_header():
    rows = [["Plan", "Price"], ["Basic", 5]]
    for table in (rows, [rows], pandas.DataFrame(rows[1:], columns=rows[0])):
        assert one({"answer": ANSWER, "context": table}).passages == [
            "| Plan | Price |\n| --- | --- |\n| Basic | 5 |"
        ]


@pytest.mark.parametrize(
    "history",
    [
        chat(("u", POOL), ("a", "Hello."))["messages"],
        json.dumps(chat(("u", POOL), ("a", "Hello."))["messages"]),
        [HumanMessage(POOL), AIMessage("Hello.")],
        [("human", POOL), ("ai", "Hello.")],
        [(POOL, "Hello.")],
        f"User: {POOL}\nAssistant: Hello.",
    ],
)
def test_history_as_a_column_is_never_a_source(history):
    record = one({"question": QUESTION, "answer": ANSWER, "chat_history": history})
    assert (spoken(record), record.context) == ([("user", POOL), ("assistant", "Hello.")], ())


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (chat(("u", QUESTION)), "not the assistant's"),
        (chat(("u", QUESTION), ("a", None)), "no text"),
        (
            {"messages": [HumanMessage("q"), {"role": "narrator", "content": "a"}]},
            "'narrator' is unknown",
        ),
        ({"messages": "hello"}, "must be a list"),
        ({"response": {"choices": [{"text": "a"}, {"text": "b"}]}}, "2 answers"),
    ],
)
def test_a_chat_without_one_answer_says_why(row, reason):
    (result,) = to_records([row])
    assert reason in result.reason
