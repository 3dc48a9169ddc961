import pytest

from haludet.claims.completeness import complete_length
from haludet.claims.splitting import split_answer
from haludet.records.record import Record


def record(answer):
    return Record(answer=answer, context=["Evidence."], lang="en")


@pytest.mark.parametrize(
    ("complete", "rest"),
    [
        ("", "It opens at 6."),
        ("", "Ask Mrs. Smith or "),
        ("It opens at 6.", " A ticket costs 7.5"),
        ("It opens at 6. [1][2]", " A ticket "),
        ("", "It opens at 6. (Source: a.md. Page 2 "),
        ("It opens at 6.", " A **ticket is 7. The sauna "),
        ("", "Our prices:\n- Adults: 7 euros\n"),
        ("Our prices:\n- Adults: 7 euros", "\n- Children: "),
        ("It opens at 6.", " See below.\n\n| Plan | Price |\n"),
        ("| Plan | Price |\n|---|---|\n| Day | 7 |", "\n| Year | 1"),
        ("It opens at 6.", " Run this.\n```\nfirst. Second. Third "),
        ("", '{"a": "It opens at 6. It closes at '),
        ("六点开门。", "门票七"),
    ],
)
def test_what_is_complete(complete, rest):
    assert complete_length(record(complete + rest)) == len(complete)


@pytest.mark.parametrize(
    "answer",
    [
        'Sure! It costs $6.50 (see Dr. Lee). [1] It opens on Jan. 5 [2]. He said "No. Never." Bye.',
        "## Hours\n\n**Weekdays**\n- Opens: 6 am. It is *early. Very* early.\n  - Sauna\n\nAsk us.",
        "1. Take a towel. Pay first.\n2. Swim for\nan hour.\n3. Leave. See [the map. Here](a.b). Bye.",
        "It varies. Prices:\n\nPlan | Price\n---|---\nDay | 7. Cash.\nYear | 99\n\nThat is all. Bye.",
        "Install it. Then run:\n```sh\npool open. Now\n```\nUse `a. B` too.<sup>1</sup> Done now. Bye.",
        "It opens at 6.\r\n\r\n**It is warm. It is deep.** It costs 7.【1†a. B】 Come soon. Bye.",
    ],
)
def test_no_later_text_changes_a_complete_sentence(answer):
    def sentences(text):
        found = split_answer(record(text))
        return [(s.words.text, s.span, s.labels, s.is_item, s.introduces) for s in found]

    final = sentences(answer)
    lengths = {complete_length(record(answer[:end])) for end in range(len(answer))}
    for early in (sentences(answer[:length]) for length in lengths):
        assert early == final[: len(early)]
    assert len(lengths) > 2
