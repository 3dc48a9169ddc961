import pytest

from haludet.claims.arithmetic import written_sums
from haludet.claims.quantities import quantities
from haludet.claims.values import compare


def compared(claim, evidence, question="", lang="en"):
    theirs, given = (list(quantities(text, lang)) for text in (evidence, question))
    *_, claimed = quantities(claim, lang)
    return compare(claimed, claim, theirs, False, given)


@pytest.mark.parametrize(
    ("claim", "evidence", "result"),
    [
        ("$268.90", "total: 268.9", "same"),
        ("seven euros", "7 euros", "same"),
        ("twenty-five", "25", "same"),
        ("two weeks", "14 days", "same"),
        ("1.5 g", "1,500 mg", "same"),
        ("$3.1 billion", "3,100 million dollars", "same"),
        ("5 PM", "11:30-17:0", "same"),
        ("March 14, 2025", "2025-03-14", "same"),
        ("২০২২", "2022", "same"),
        ("14 March", "2025-03-14", "implied"),
        ("fell by 5%", "change: -5%", "implied"),
        ("about 64.6", "64.5863", "rounded"),
        ("20 °C", "stored at -20 °C", "clashes"),
        ("at -20 °C", "stored at 20 °C", "clashes"),
        ("1,250 mg", "1.250 mg", "clashes"),
        ("5 g", "5 mg", "clashes"),
        ("30 weeks", "30 days", "clashes"),
        ("€12", "$12", "clashes"),
        ("20 °C", "10-20 °C", "same"),
        ("45 days", "30 days", "differs"),
        ("March 15", "2025-03-14", "differs"),
        ("version 2.3.1", "version 2.3.4", "differs"),
        ("45 days", "costs $30", "absent"),
    ],
)
def test_values_are_compared_exactly(claim, evidence, result):
    assert compared(claim, evidence) == result


def test_the_language_decides_what_a_separator_means():
    assert compared("1.250 Euro", "1250 €", lang="de") == "same"
    assert compared("1,250 mg", "1.250 mg", lang="de") == "clashes"


@pytest.mark.parametrize(
    ("claim", "evidence", "question", "result"),
    [
        ("That is $360", "$24 a seat", "I need 15 seats", "derived"),
        ("That is $340", "$24 a seat", "I need 15 seats", "differs"),
        ("$31 in total", "$24 plus a fee of $7", "", "derived"),
        ("It costs $31", "$24, or $7 for children", "", "differs"),
        ("by April 2", "within 30 days", "It came on March 3", "derived"),
    ],
)
def test_a_value_is_derived_only_with_a_reason_to_think_so(claim, evidence, question, result):
    assert compared(claim, evidence, question) == result


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("15 × $24 = $360", [True]),
        ("15 × $24 = $340", [False]),
        ("15 seats x $24 per seat = $360", [True]),
        ("(2 + 3) * 4 = 20", [True]),
        ("2 + 3 × 4 = 20", [False]),
        ("20% of $50 = $10", [True]),
        ("100 / 3 ≈ 33.3", [True]),
        ("$120 - $20 = $100, and 2 × 3 = 7", [True, False]),
        ("2 × 3 + 1 = 6 + 1 = 7", [True]),
        ("2 × 500 g = 1 kg", []),
        ("$50 + 20% = $60", []),
        ("1 / 0 = 5", []),
        ("1 point = 2 miles", []),
        ("Scores of 1-5 = 3 stars", []),
    ],
)
def test_a_written_sum_is_checked_where_it_can_be_read_one_way(text, right):
    assert [each.is_right for each in written_sums(text, list(quantities(text, "en")))] == right
