import random

import pytest

from haludet import Record
from haludet.claims.splitting import split_answer
from haludet.claims.standalone import standalone


def readable(answer, **fields):
    record = Record(answer=answer, **{"lang": "en", "context": ["Evidence."]} | fields)
    return [claim.text for claim in standalone(split_answer(record), record)]


def test_an_item_keeps_its_heading_and_a_cell_its_row_and_column():
    answer = (
        "## Pro plan\n\n- Price: **$27**\n- Seats\n  - five at most\n\n"
        "## Limits\n| Plan | Storage | SSO |\n|---|---|---|\n| Basic | 10 GB | ✗ |\n"
    )
    assert readable(answer) == [
        "Pro plan: Price: $27",
        "Pro plan, Seats: five at most",
        "Limits, Basic, Storage: 10 GB",
        "Limits, Basic, SSO: no",
    ]


def test_a_pronoun_keeps_the_sentence_before_without_its_values():
    first, second = readable("The Orbit switch has 24 ports. It supports stacking.")
    assert first == "The Orbit switch has 24 ports."
    assert second == "The Orbit switch has… It supports stacking."


def test_a_short_answer_keeps_its_question():
    assert readable("7 euros", question="How much is parking?") == ["How much is parking? 7 euros"]


@pytest.mark.parametrize(
    "marker",
    [
        " [2]", "[1][2]", " [1, 3]", "[^2]", " (Passage 2)", " (see passages 1 and 3)",
        " [Source: returns.md]", "【4:0†source】", " [doc2]", " [2](https://example.com/a)",
        " (returns.pdf)", "<sup>2</sup>", " [[2]]", " (Quelle: AGB)",
    ],
)  # fmt: skip
def test_citation_markers_are_no_part_of_a_claim(marker):
    assert readable(f"You have 30 days to return it{marker}. Sale items are final.{marker}") == [
        "You have 30 days to return it.",
        "Sale items are final.",
    ]


@pytest.mark.parametrize(
    "answer",
    [
        "According to passage 2, the pool opens at six.",
        "Based on the provided documents, the pool opens at six.",
        "The passage states that the pool opens at six.",
        "the pool opens at six, according to passages 1 and 2.",
    ],
)
def test_saying_where_a_claim_comes_from_is_no_part_of_it(answer):
    assert readable(answer) == ["the pool opens at six."]


@pytest.mark.parametrize(
    "answer",
    [
        "1912.", "-20 °C", "> 50 %", "3. März 1920", "The sizes are [36, 38]", "Use `items[1]` here",
        "It covers 20 m²", "15*24*2 is 720", "Mrs. Holt paid $6.50 on Jan. 5.",
    ],
)  # fmt: skip
def test_text_that_only_looks_like_markup_stays_whole(answer):
    assert readable(answer) == [answer.replace("`", "").replace("*", "×")]


def test_a_json_answer_is_split_into_its_values():
    answer = '```json\n{"name": "Pro", "monthly_price": 27, "sso": false}\n```'
    assert readable(answer) == ["name: Pro", "Pro, monthly price: 27", "Pro, sso: false"]


def test_scripts_without_spaces_are_split():
    assert len(readable("塔は1974年に完成しました。高さは90メートルです。", lang="ja")) == 2


def test_any_markup_gives_ranges_that_are_in_order_and_hold_their_text():
    pieces = [
        "**", "*", "`", "\n", "\r\n", "\n\n", "- ", "1. ", "# ", "| ", "|---|---|\n", "[1]", "[a](b)",
        "\\", "```", "Karadžić ", "中文。", "👩‍👩‍👧 ", "e\u0301 ", "word ", "It is. ", "42", "\t", '"',
        ":", "\x00", "\u2028", "\x0c", "{", '{"a": ', "}", "<s>", "\\|", "    ", "\u00a0", "&amp;",
    ]  # fmt: skip
    rng = random.Random(0)
    for _ in range(1500):
        answer = "".join(rng.choices(pieces, k=rng.randint(1, 30)))
        end = 0
        for sentence in split_answer(Record(answer=answer, lang="en")):
            assert end <= sentence.span[0] < sentence.span[1] <= len(answer), answer
            end, words = sentence.span[1], sentence.words
            pairs = zip(words.text, words.places, strict=True)
            assert all(c == answer[at] for c, at in pairs if c.isalnum()), answer


def test_no_word_of_a_plain_answer_is_lost():
    rng = random.Random(1)
    for _ in range(200):
        words = [f"w{number}x" for number in range(rng.randint(1, 300))]
        answer = "".join(w + rng.choice([" ", " ", " ", ", ", ". ", "\n", "\n- "]) for w in words)
        kept = " ".join(s.words.text for s in split_answer(Record(answer=answer, lang="en")))
        assert all(word in kept for word in words)
