"""What a claim is read with, and what the reader is told about its words."""

import json

import pytest

from haludet.claims import hints
from haludet.claims.statements import statements
from haludet.records.record import Record

LIBRARY = {
    "name": "Alder Street Library",
    "hours": {"Tue": "9:00-17:00", "Wed": "9:00-17:00", "Thu": "9:00-20:00", "Sat": "9:00-17:00"},
    "services": {"WiFi": False, "BookDrop": True, "Scanner": None},
}


@pytest.fixture(scope="module")
def pair_of(bundled):
    preparer = bundled.members["english"].checkers[1].models.preparer

    def pair(answer, context):
        ((_, prepared),) = preparer.prepare([Record(answer=answer, context=[context], lang="en")])
        return prepared.pair

    return pair


def hinted(pair, find):
    marked = (
        c if hint == hints._IN_DATA[find] else " "
        for c, hint in zip(pair.claim, pair.hints, strict=True)
    )
    return " ".join("".join(marked).split())


def test_a_timetable_is_one_statement_that_names_its_missing_days():
    source = json.dumps(LIBRARY)
    (week,) = [each for each in statements(source, 0, "en") if each.week]
    assert week.text == (
        "Monday: none; Tuesday, Wednesday: 9:00-17:00; Thursday: 9:00-20:00; Friday: none; "
        "Saturday: 9:00-17:00; Sunday: none"
    )
    assert json.loads(f"{{{source[week.start : week.end]}}}") == {"hours": LIBRARY["hours"]}


@pytest.mark.parametrize(
    ("answer", "too_many"),
    [
        ("The library is open daily from 9 am to 5 pm.", "daily"),
        ("Its hours are 9 am to 5 pm, Tuesday to Thursday.", "Tuesday to Thursday"),
        ("Its hours are 9 am to 5 pm, Tuesday to Wednesday.", ""),
        ("Its hours are Tuesday to Saturday, except on Friday.", ""),
    ],
)
def test_days_that_the_timetable_does_not_bear_out_are_pointed_at(pair_of, answer, too_many):
    assert hinted(pair_of(answer, json.dumps(LIBRARY)), "too many days") == too_many


def test_words_that_name_a_true_false_or_null_field_say_which(pair_of):
    pair = pair_of("The library has Wi-Fi, a bookdrop and a scanner.", json.dumps(LIBRARY))
    assert [hinted(pair, flag) for flag in ("no", "yes", "unknown")] == [
        "Wi Fi",
        "bookdrop",
        "scanner",
    ]


def test_a_long_sentence_is_read_with_each_of_its_scattered_facts(pair_of):
    facts = [
        "The council approved a new footbridge over the river on Tuesday after a long and at times "
        "heated debate about its cost, its design and its effect on the boats that moor nearby.",
        "Residents of the eastern bank, who must now walk two miles to reach the station, had "
        "collected signatures for more than a decade and welcomed the decision with relief.",
        "Opponents said that the money should be spent on repairing roads and on keeping the "
        "swimming pool open through the winter, and they promised to appeal.",
        "The architect is Ingrid Vasquez.",
        "It will be built of larch.",
    ]
    answer = (
        "After a heated debate about cost and design, the council approved a larch footbridge by "
        "Ingrid Vasquez, to the relief of eastern residents who had collected signatures for a "
        "decade, though opponents who prefer repairing roads promised to appeal."
    )
    evidence = pair_of(answer, " The weather was mild. ".join(facts)).evidence
    assert all(fact in evidence for fact in facts)


def test_a_wrong_name_is_shown_beside_the_field_that_holds_the_right_one(bundled):
    booking = {"reference": 7731, "status": "confirmed", "airline": "Finnair", "seat": "14C"}
    verdict = bundled.check(
        answer="Your booking is confirmed, and you fly with Lufthansa.", context=json.dumps(booking)
    )
    assert verdict.claims[0].evidence[0].text == '"airline": "Finnair"'
