import json
import random

import pytest

from haludet.claims.statements import statements


def read(text):
    return [(each.headings, each.text) for each in statements(text, 0, "en")]


def test_prose_keeps_its_title_and_headings():
    assert read("Returns\nYou have 30 days. Shoes too.\n\n## Sale\nNo returns.")[1:] == [
        (("Returns",), "You have 30 days."),
        (("Returns",), "Shoes too."),
        (("Returns",), "Sale"),
        (("Returns", "Sale"), "No returns."),
    ]


@pytest.mark.parametrize(
    "table",
    [
        "| Plan | Price |\n|---|---|\n| Basic | $10 |\n| Pro | $27 |",
        "Plan,Price\nBasic,$10\nPro,$27\n",
        'Plan;Price\r\n"Basic";$10\r\nPro;$27',
        "Plan\tPrice\nBasic\t$10\nPro\t$27",
    ],
)
def test_a_row_keeps_its_headers(table):
    assert read(table) == [((), "Plan: Basic, Price: $10"), ((), "Plan: Pro, Price: $27")]


def test_lines_of_prose_with_commas_are_not_a_table():
    text = "In summer, the pool opens at 6\nIn winter, it opens at 8"
    assert [said for _, said in read(text)] == text.split("\n")


@pytest.mark.parametrize("write", [json.dumps, repr, lambda value: json.dumps(value, indent=2)])
def test_a_value_keeps_its_key_and_the_name_of_its_object(write):
    plans = {
        "plans": [{"name": "Basic", "maxSeats": 3, "sso": False}, {"name": "Pro", "sso": None}]
    }
    found = read(write(plans))
    assert (("plans", "Basic"), "max Seats: 3") in found
    assert (("plans", "Basic"), "sso: no") in found
    assert (("plans", "Pro"), "sso: unknown") in found


def test_offsets_hold_through_escapes():
    text = json.dumps({"review": 'Très "bon".\nThe café opens at nine. ' + "Go there now. " * 20})
    first, second, *_ = statements(text, 0, "en")
    assert (first.text, second.text) == ('Très "bon".', "The café opens at nine.")
    assert text[second.start : second.end] == "The caf\\u00e9 opens at nine."


def test_any_text_gives_statements_inside_it():
    pieces = ["{", "}", "[", "]", '"a"', '"', ": ", ",", "\n", "1", "null", "\\",
              "word ", "|", "---", "# ", "- ", '"\\n"', '""', ";", "'"]  # fmt: skip
    rng = random.Random(0)
    for _ in range(2000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 25)))
        assert all(0 <= s.start < s.end <= len(text) for s in statements(text, 0, "en")), text
