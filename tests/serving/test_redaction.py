import pytest

from haludet.records.record import Record
from haludet.serving.guard.answers import Answer
from haludet.serving.guard.redaction import cuts_for
from tests.serving.stand_in import POOL, StandIn

TABLE = "| Plan | Price |\n|---|---|\n| Adult | {} |\n| Early | 6 |"


@pytest.mark.parametrize(
    ("answer", "marked", "unmarked"),
    [
        ("Open. It is 99 [1]. Bye.", "Open. X Bye.", "Open. Bye."),
        ("Open. It is **99**. [1][2] Bye.", "Open. X Bye.", "Open. Bye."),
        ("Open. It is 99. So is 98. Bye.", "Open. X Bye.", "Open. Bye."),
        ('Open. It is "99". "Bye" now.', 'Open. X "Bye" now.', 'Open. "Bye" now.'),
        ("Open. See [rule 99](http://a.b/c). Bye.", "Open. X Bye.", "Open. Bye."),
        ("- Early\n- **Price:** 99\n- Warm", "- Early\n- X\n- Warm", "- Early\n- Warm"),
        ("- Early\n- It is 99. Warm.", "- Early\n- X Warm.", "- Early\n- Warm."),
        ("**Open now. It is 99.** Bye.", "**Open now.** X Bye.", "**Open now.** Bye."),
        ("Hi. **It is 99. Open now.** Bye.", "Hi. X **Open now.** Bye.", "Hi. **Open now.** Bye."),
        (TABLE.format("99 euros"), TABLE.format("X"), TABLE.format("").replace("  ", " ")),
        ("六点开门。门票99欧元。欢迎光临。", "六点开门。X欢迎光临。", "六点开门。欢迎光临。"),
    ],
)
def test_the_rest_still_reads(answer, marked, unmarked):
    wrong = [c for c in StandIn().check(answer=answer, context=POOL).claims if c.suspect]
    for marker, expected in (("X", marked), ("", unmarked)):
        cuts = list(cuts_for(Record(answer=answer, context=[POOL]), wrong, marker))
        assert Answer(0, answer, cuts=cuts).shown(range(len(answer))) == expected
