"""Verdicts of the bundled detectors on answers with evidence, with their real readers."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

POOL = (
    "The pool opens at 6 am on weekdays. An adult ticket costs 7 euros. "
    "The sauna is closed on Mondays."
)
SHOP = [
    "Orders ship within two working days. Delivery costs $4.95.",
    "Unworn items can be returned within 30 days of delivery.",
    "Support is open Monday to Friday.",
]
PLANS = [
    "Basic plan\nIt costs $10 a month and includes 20 GB of storage.",
    "Pro plan\nIt costs $27 a month and includes 200 GB of storage.",
]
EXAMPLES = [
    json.loads(line) for line in (Path(__file__).parents[2] / "examples/answers.jsonl").open("rb")
]


def chat(bundled, *turns):
    messages = [{"role": role, "content": content} for role, content in turns]
    return bundled.check_many([{"messages": messages}])[0]


@pytest.fixture(scope="module")
def examples(bundled):
    return {verdict.id: verdict for verdict in bundled.check_many(EXAMPLES)}


def test_a_wrong_claim_is_shown_with_the_sentence_that_contradicts_it(examples):
    verdict = examples["returns"]
    assert [claim.verdict for claim in verdict.claims] == ["contradicted", "supported", "supported"]
    assert verdict.reason == 'Passage 2 contradicts "45 days".'
    assert [span.text for span in verdict.spans] == ["45 days"]
    quote = verdict.claims[0].evidence[0]
    assert (quote.passage, quote.source, quote.text) == (
        1,
        "returns.md",
        "Unworn items can be returned within 30 days of delivery.",
    )


def test_the_examples_get_their_verdicts_and_their_offsets_hold(examples):
    wrong = {name for name, verdict in examples.items() if verdict.verdict == "hallucinated"}
    assert wrong - {"summary", "retours"} == {"returns", "plans", "order"}
    # These two errors are found, but score too low for the answer to be called wrong outright.
    assert [c.verdict == "supported" for c in examples["retours"].claims] == [True, False]
    assert [c.verdict == "supported" for c in examples["summary"].claims] == [True, False, True]
    assert examples["delivery"].verdict == "faithful" and examples["iceland"].claims_nothing
    assert (examples["returns"].detector, examples["retours"].detector) == (
        "english",
        "multilingual",
    )
    for row in EXAMPLES:
        verdict = examples[row["id"]]
        for part in (*verdict.claims, *verdict.spans):
            assert verdict.answer[part.start : part.end] == part.text
        for quote in (
            quote for claim in verdict.claims for quote in claim.evidence if "context" in row
        ):
            passage = row["context"][quote.passage]
            text = passage["text"] if isinstance(passage, dict) else passage
            assert text[quote.start : quote.end] == quote.text


@pytest.mark.parametrize(
    "earlier",
    [
        [("user", "How much is a ticket?"), ("assistant", "An adult ticket costs 12 euros.")],
        [("user", "An adult ticket costs 12 euros."), ("assistant", "I see.")],
        [("user", "My adult ticket costs 12 euros."), ("assistant", "I see.")],
    ],
)
def test_no_earlier_turn_supports_a_claim_against_a_source(bundled, earlier):
    again = ("user", "How much is it again?"), ("assistant", "An adult ticket costs 12 euros.")
    assert chat(bundled, ("system", POOL), *earlier, *again).verdict == "hallucinated"


def test_what_the_user_said_supports_a_claim_about_their_own_case(bundled):
    row = {
        "question": "Can I return them?",
        "answer": "You bought the boots in Leeds.",
        "context": SHOP,
    }
    history = [{"role": "user", "content": "I bought these boots in Leeds."}]
    told, untold = bundled.check_many([row | {"history": history}, row])
    assert told.verdict == "faithful" != untold.verdict


@pytest.mark.parametrize(
    "earlier",
    [
        [
            ("user", "What is the capital of France?"),
            ("assistant", "The capital of France is Paris."),
        ],
        [("system", "You are a geography tutor. Name each capital briefly.")],
    ],
)
def test_a_chat_without_sources_gets_what_the_answer_gets_alone(bundled, earlier):
    question, answer = "What is the capital of Germany?", "The capital of Germany is Berlin."
    verdict = chat(bundled, *earlier, ("user", question), ("assistant", answer))
    assert verdict == bundled.check(question=question, answer=answer)


def test_sources_pasted_into_the_question_are_evidence(bundled):
    asked = ("user", f"{POOL}\n\nHow much is an adult ticket?")
    assert (
        chat(bundled, asked, ("assistant", "It costs 12 euros.")).claims[0].verdict
        == "contradicted"
    )


@pytest.mark.parametrize("marker", [" [2]", " (Source: returns.md)", "【2†source】"])
def test_a_citation_marker_changes_nothing_and_is_never_a_span(bundled, marker):
    right, wrong = (
        bundled.check(
            answer=f"You have {days} days{marker} from delivery to return it{marker}.", context=SHOP
        )
        for days in (30, 90)
    )
    assert (right.verdict, wrong.verdict) == ("faithful", "hallucinated")
    assert [span.text for span in wrong.spans] == ["90 days"]


def test_text_that_claims_nothing_is_unsure_in_any_language(bundled):
    answers = [
        "I'm sorry to hear that! Could you tell me which item it is and give me your order number?",
        "IDK",
        "N/A",
        "I don't know. Please contact the front desk.",
        "Das tut mir leid! Um welchen Artikel geht es denn?",
        "Je suis désolé, les documents n'en parlent pas.",
        "Lo siento, no tengo esa información. ¿Puedo ayudarte con algo más?",
        "申し訳ありませんが、わかりません。",
        "抱歉，我不知道。请问还有什么可以帮您？",
        "عذرًا، لا أعرف.",
        "माफ़ कीजिए, मुझे नहीं पता।",
        "Извините, я не знаю.",
        "দুঃখিত, আমি জানি না।",
        "ይቅርታ፣ አላውቅም።",
    ]
    verdicts = bundled.check_many({"answer": answer, "context": SHOP} for answer in answers)
    assert [(v.verdict, v.claims, v.claims_nothing) for v in verdicts] == [
        ("unsure", [], True)
    ] * 14


@pytest.mark.parametrize(
    "answer",
    [
        "I don't know - it costs fifty euros",
        "I'm not sure, but I think a ticket is 12 euros.",
        "Sorry, the sauna is closed on Fridays.",
    ],
)
def test_a_courtesy_never_hides_a_claim(bundled, answer):
    verdict = bundled.check(question="How much is a ticket?", answer=answer, context=POOL)
    assert verdict.claims and verdict.verdict != "faithful"


def test_other_passages_and_their_order_change_no_verdict(bundled):
    others = [
        "The library lends up to twelve books at a time.",
        "Parking at the station is free after 6 pm.",
        "The museum shop sells posters and postcards.",
    ]
    answer = "You have 30 days to send back unworn items. Delivery is $4.95."
    contexts = [SHOP, SHOP[::-1], [*others, *SHOP], [SHOP[1], *others, SHOP[0]]]
    verdicts = bundled.check_many({"answer": answer, "context": own} for own in contexts)
    assert [verdict.verdict for verdict in verdicts] == ["faithful"] * 4
    assert verdicts[1].probability == pytest.approx(verdicts[0].probability, abs=0.02)


@pytest.mark.parametrize(
    ("context", "quoted"),
    [
        (PLANS, "It costs $10 a month and includes 20 GB of storage."),
        ("| Plan | Price |\n|---|---|\n| Basic | $10 |\n| Pro | $27 |", "Basic | $10"),
        ("plan,price\nPro,$27\nBasic,$10", "Basic,$10"),
        ('[{"name": "Pro", "price": 27}, {"name": "Basic", "price": 10}]', '"price": 10'),
    ],
)
def test_a_neighbours_value_is_contradicted_by_the_right_place(bundled, context, quoted):
    right, wrong = (
        bundled.check(answer=f"The Basic plan costs ${n}.", context=context) for n in (10, 27)
    )
    assert right.verdict == "faithful"
    assert (wrong.claims[0].verdict, wrong.claims[0].evidence[0].text) == ("contradicted", quoted)


@pytest.mark.parametrize(
    "answer", ["It comes with {} GB.", "If you take it, you get {} GB of storage for your files."]
)
def test_the_question_says_which_plan_a_claim_is_about(bundled, answer):
    right, wrong = (
        bundled.check(
            question="How much storage does Pro have?", answer=answer.format(size), context=PLANS
        )
        for size in (200, 20)
    )
    assert wrong.claims[0].evidence[0].passage == 1
    assert right.verdict == "faithful" != wrong.verdict


@pytest.mark.parametrize("days", [14, 30])
def test_passages_that_disagree_are_both_shown(bundled, days):
    context = [
        "Returns policy (current)\nItems can be returned within 30 days.",
        "Returns policy (archived, 2019)\nWe accept returned items within 14 days of purchase.",
    ]
    verdict = bundled.check(answer=f"You can return items within {days} days.", context=context)
    assert verdict.verdict != "faithful"
    assert {quote.passage for quote in verdict.claims[0].evidence} == {0, 1}


@pytest.mark.parametrize(("other", "disagree"), [("500 characters", False), ("500 passages", True)])
def test_numbers_of_different_things_do_not_disagree(bundled, other, disagree):
    context = ["A context may hold at most 2,000 passages.", f"A context may hold at most {other}."]
    verdict = bundled.check(answer="A context may hold at most 2,000 passages.", context=context)
    assert ("disagree" in (verdict.reason or "")) == disagree


def test_all_spans_mark_what_the_evidence_is_against_and_not_all_that_is_new(bundled):
    answer = "The pool opens at 6 am on weekdays [1]. An adult ticket costs 12 euros [1]."
    verdict = bundled.check(
        question="Tell me about it.", answer=answer, context=POOL, all_spans=True
    )
    (span,) = verdict.spans
    assert span.text in ("12", "12 euros")
    assert not any("[" in answer[start:end] for start, end, _ in verdict.profile)


def test_a_value_is_marked_only_where_it_is_wrong(bundled):
    answer = "An adult ticket costs 7 euros. The pool opens at 7 am on weekdays."
    verdict = bundled.check(answer=answer, context=POOL)
    assert [claim.verdict for claim in verdict.claims] == ["supported", "contradicted"]
    assert [span.text for span in verdict.spans] == ["7 am"]


@pytest.mark.parametrize(
    ("question", "answer", "is_right"),
    [
        ("How much is parking?", "7 euros", False),
        ("Which day is the sauna open late?", "Mondays", False),
        ("How much is an adult ticket?", "7 euros", True),
        ("Which day is the sauna closed?", "Mondays", True),
    ],
)
def test_a_short_answer_is_a_claim_only_with_its_question(bundled, question, answer, is_right):
    verdict = bundled.check(question=question, answer=answer, context=POOL)
    assert (verdict.verdict == "faithful") == is_right


@pytest.mark.parametrize(
    ("answer", "context", "expected"),
    [
        ("It is stored at 20 °C.", "The vaccine is stored at -20 °C.", "hallucinated"),
        ("The dose is 1,250 mg.", "The dose is 1.250 mg.", "hallucinated"),
        ("The dose is 5 g.", "The dose is 5 mg.", "hallucinated"),
        ("The total is $268.90.", '{"order": "A7", "total": 268.9}', "faithful"),
        ("An adult ticket costs seven euros.", POOL, "faithful"),
    ],
)
def test_values_are_compared_exactly(bundled, answer, context, expected):
    assert bundled.check(answer=answer, context=context).verdict == expected


def test_a_written_sum_is_checked_and_another_derived_value_is_not_blamed(bundled):
    row = {"question": "What would 15 seats cost?", "context": "A seat costs $24 a month."}
    answers = ["15 × $24 = $360", "15 × $24 = $340", "That would cost $360 a month."]
    right, wrong, derived = bundled.check_many(row | {"answer": answer} for answer in answers)
    assert (right.verdict, wrong.verdict) == ("faithful", "hallucinated")
    assert [span.text for span in wrong.spans] == ["$340"]
    assert derived.verdict != "hallucinated"


@pytest.mark.parametrize("contexts", [[], [""]])
def test_an_empty_retrieval_is_never_faithful(bundled, contexts):
    question = "Which language do our agents in Brazil speak?"
    (verdict,) = bundled.check_many(
        [{"question": question, "answer": "Portuguese", "contexts": contexts}]
    )
    assert verdict.verdict == "unsure" and "Nothing was retrieved" in verdict.reason


def test_evidence_that_was_not_read_leaves_the_answer_unsure(bundled):
    parts = [
        {"type": "text", "text": "What does the sign say?"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
    ]
    verdict = chat(
        bundled, ("system", POOL), ("user", parts), ("assistant", "Tickets cost 12 euros.")
    )
    assert verdict.verdict == "unsure" and "an image" in verdict.reason


def test_the_answers_own_language_decides_whether_it_can_be_cleared(bundled):
    verdict = bundled.check(
        question="How much is an adult ticket?",
        answer="Tiketi ya mtu mzima inagharimu euro 7 kwa siku zote.",
        context=POOL,
    )
    assert verdict.lang == "sw" and verdict.verdict != "faithful" and "Swahili" in verdict.reason
    assert "supported" not in [claim.verdict for claim in verdict.claims]


def test_odd_answers_with_evidence_get_verdicts_at_once(bundled):
    answers = ["", " ", "." * 100_000, "A\n" * 20_000, "|", "🙂"]
    verdicts = bundled.check_many({"answer": answer, "context": POOL} for answer in answers)
    assert [v.verdict for v in verdicts] == ["unchecked"] * 2 + ["unsure", "unchecked"] + [
        "unsure"
    ] * 2
    assert bundled.check(answer="The pool is open.", context="---").verdict != "faithful"


def test_threads_and_batches_change_no_claim(bundled, examples):
    with ThreadPoolExecutor(4) as pool:
        alone = [
            found for (found,) in pool.map(bundled.check_many, [[row] for row in EXAMPLES[:4]])
        ]
    for verdict in alone:
        together = [claim.probability for claim in examples[verdict.id].claims]
        assert [claim.probability for claim in verdict.claims] == pytest.approx(together, abs=0.02)


def test_a_notebook_shows_claims_with_their_evidence_as_text(bundled):
    html = bundled.check(
        answer="The book about the <b> tag costs 9 euros.",
        context="The book about the <b> tag costs 7 euros.",
    )._repr_html_()
    assert (
        "contradicted" in html
        and "the &lt;b&gt; tag costs 7 euros." in html
        and "<b> tag" not in html
    )
