"""The service's page, in a real browser."""

import json

import httpx
import pytest
from playwright.sync_api import expect

from haludet.formats.sources import read_rows
from haludet.formats.writers import write_rows
from haludet.serving.app import create_app
from haludet.serving.settings import ServiceSettings
from tests.by_rule import POOL, RIGHT, WRONG, ByRule

SHEET = [
    {"Ticket": "007", "Reply": RIGHT, "context": POOL, "verdict": "=1+1", "Order": 2**60 + 1},
    {"Ticket": "Zoë", "Reply": WRONG, "context": POOL, "verdict": "mine", "Order": 2},
]


@pytest.fixture(scope="module")
def url(serving):
    with serving(create_app(ByRule())) as (address, _):
        yield address


@pytest.fixture
def drop(page, tmp_path):
    def choose(name, content):
        if isinstance(content, list):
            write_rows(tmp_path / name, content)
        else:
            (tmp_path / name).write_bytes(content)
        page.locator("#file").set_input_files(tmp_path / name)

    return choose


def many(count):
    return [{"answer": f"It costs {100 + n}.", "context": POOL} for n in range(count)]


def test_a_typed_answer_by_keyboard_on_a_phone(page, url):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(url)
    page.locator("#answer").focus()
    page.keyboard.insert_text(f"👩‍👩‍👧 <b>{WRONG}")
    page.keyboard.press("Tab")
    page.keyboard.insert_text(POOL)
    page.keyboard.press("Control+Enter")
    expect(page.locator(".answer mark")).to_have_text("12")
    expect(page.locator(".answer")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert all(address.startswith((url, "data:")) for address in requested)


@pytest.mark.parametrize("suffix", ["xlsx", "csv", "jsonl"])
def test_a_sheet_makes_the_round_trip_with_its_columns(page, url, drop, download, tmp_path, suffix):
    page.goto(url)
    drop(f"bot.{suffix}", SHEET)
    expect(page.locator("#headline")).to_contain_text("1 of 2 answers")
    page.keyboard.press("w")
    page.get_by_label("Search").fill("007")
    expect(page.locator(".answer")).to_have_text(RIGHT)
    expect(page.locator("#work")).to_be_hidden()
    page.reload()
    saved = download("Download verdicts")
    assert saved.name == f"bot.checked.{suffix}"
    rows = list(read_rows(saved))
    for given, row in zip(read_rows(tmp_path / f"bot.{suffix}"), rows, strict=True):
        assert {name: row[name.replace("verdict", "input_verdict")] for name in given} == given
    assert [(row["verdict"], row["review"], row["wrong_claims"]) for row in rows] == [
        ("faithful", None, None),
        ("hallucinated", "wrong", WRONG),
    ]


@pytest.mark.parametrize(
    ("header", "asked"), [("Réponse;Contexte", "the answers"), ("answer;Contexte", "the evidence")]
)
def test_unknown_columns_can_be_chosen(page, url, drop, header, asked):
    page.goto(url)
    drop("avis.csv", f"{header}\n{WRONG};{POOL}\n{RIGHT};{POOL}\n".encode("utf-16"))
    expect(page.get_by_text(f"Which column of avis.csv holds {asked}?")).to_be_visible()
    page.get_by_label("Answer column").select_option(header.split(";")[0])
    page.get_by_label("Evidence column").select_option("Contexte")
    page.get_by_text("Check these columns").click()
    expect(page.locator("#evidence mark")).to_have_text("An adult ticket costs 7 euros.")
    expect(page.locator("#notes")).to_have_text("avis.csv was read as utf-16.", ignore_case=True)


def test_a_bad_drop_or_a_failed_check_leaves_the_results(page, url, drop):
    page.goto(url)
    drop("good.jsonl", many(3))
    expect(page.locator("#list li")).to_have_count(3)
    for name, content, cause in [
        ("empty.csv", b"", "no rows in empty.csv"),
        ("scan.pdf", b"%PDF-1.7", "is a document"),
        ("cut.xlsx", b"PK\x03\x04", "not a readable .xlsx"),
        ("blank.csv", b"id,answer\n1,\n", "No row of blank.csv can be checked"),
    ]:
        drop(name, content)
        expect(page.get_by_role("alert")).to_contain_text(cause)
    page.route("**/page/check", lambda route: route.abort(), times=1)
    drop("next.jsonl", many(2))
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    expect(page.locator("#list li")).to_have_count(3)
    page.get_by_text("Try again").click()
    expect(page.locator("#list li")).to_have_count(2)
    page.get_by_label("Results").select_option(index=1)
    expect(page.locator("#list li")).to_have_count(3)


def test_a_long_file_shows_progress_stops_and_continues(page, url, drop, download):
    batches = []

    def hold_the_second(route):
        batches.append(json.loads(route.request.post_data)["records"])
        if len(batches) != 2:
            route.continue_()

    page.route("**/page/check", hold_the_second)
    page.goto(url)
    drop("long.jsonl", many(200))
    expect(page.locator("#progress-text")).to_have_text("Checked 4 of 200")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#progress-text")).to_have_text("Stopped after 4 of 200")
    kinds = [row["verdict"] for row in read_rows(download("Download verdicts"))]
    assert kinds == ["hallucinated"] * 4 + ["unchecked"] * 196
    page.reload()
    page.get_by_role("button", name="Continue").click()
    expect(page.locator("#headline")).to_contain_text("200 of 200")
    assert sum(map(len, batches[2:])) == 196 and max(map(len, batches)) <= 64


def test_a_key_is_asked_for_and_small_limits_are_met(page, serving, drop):
    settings = ServiceSettings(key="sesame", queue=3, body_limit=2_000)
    with serving(create_app(ByRule(), settings)) as (address, _):
        page.goto(address)
        alert, key = page.get_by_role("alert"), page.get_by_label("API key")
        drop("rows.jsonl", many(30))
        expect(alert).to_contain_text("needs its API key: type it in the “API key” box")
        for wrong in ("barley", "ключ"):
            key.fill(wrong)
            key.press("Enter")
            expect(alert).to_contain_text("not the right one")
        key.fill("  sesame ")
        drop("rows.jsonl", many(30))
        expect(page.locator("#headline")).to_contain_text("30 of 30")
        expect(alert).to_be_hidden()
        page.close()


@pytest.mark.parametrize(
    ("route", "body", "message"),
    [
        ("open?colour=red", b"answer\na", "'colour' is not a field"),
        ("open", b"PAR1", "is a Parquet file"),
        ("open", b"\x1f\x8b torn", "can't be read"),
        ("open", b'{"answer": "a", "x": ' + b"[" * 600 + b"]" * 600 + b"}", "nested more than"),
        ("sheet", b'{"format": ".exe", "rows": []}', "not rows that the page made"),
        ("sheet", b"\xff", "not rows that the page made"),
    ],
    ids=range(6),
)
def test_bad_requests_get_one_sentence(url, route, body, message):
    reply = httpx.post(f"{url}/v1/page/{route}", content=body)
    assert reply.status_code == 400 and message in reply.json()["error"]["message"]
