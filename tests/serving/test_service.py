import socket
from importlib.metadata import version

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from haludet.serving.app import create_app
from haludet.serving.settings import ServiceSettings
from tests import tiny
from tests.serving.stand_in import StandIn

ROWS = tiny.toy_rows(8, seed=9)


@pytest.fixture(scope="module")
def url(serving, detector):
    with serving(create_app(detector, ServiceSettings(body_limit=50_000, queue=100))) as (
        address,
        _,
    ):
        yield address


def post(url, rows, **options):
    return httpx.post(f"{url}/v1/check", json={"records": rows}, timeout=60, **options)


def test_verdicts_equal_the_librarys(url, detector):
    rows = [*ROWS, {"answer": None}, 5]
    assert post(url, rows).json() == {
        "verdicts": [verdict.model_dump() for verdict in detector.check_many(rows)]
    }
    assert httpx.get(f"{url}/health").status_code == 200
    assert 'haludet_verdicts_total{verdict="unchecked"}' in httpx.get(f"{url}/metrics").text


def test_too_much_gets_413_before_the_body_is_read(url):
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as connection:
        connection.sendall(
            b"POST /v1/check HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n"
        )
        assert b" 413 " in connection.recv(100)
    assert httpx.post(f"{url}/v1/check", content=iter([b" " * 60_000])).status_code == 413
    assert post(url, [{"answer": "a"}] * 101).status_code == 413


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "https://other.example"}, {"Origin": "null"}, {"Host": "rebound.example"}],
)
def test_other_sites_are_refused(url, headers):
    assert post(url, ROWS, headers=headers).status_code == 403


def test_a_key_is_required_once_set(serving, detector):
    with serving(create_app(detector, ServiceSettings(key="k"))) as (url, _):
        codes = [
            post(url, ROWS, headers={"Authorization": f"Bearer {key}"}).status_code
            for key in ("wrong", "k")
        ]
        assert codes == [401, 200]
        assert {httpx.get(f"{url}/{path}").status_code for path in ("health", "ready")} == {200}


def test_the_docs_work_with_a_key_and_no_network(serving, browser):
    with serving(create_app(StandIn(), ServiceSettings(key="k"))) as (url, _):
        page, elsewhere = browser.new_page(), []
        page.route(
            lambda address: not address.startswith(url),
            lambda route: (elsewhere.append(route.request.url), route.abort()),
        )
        page.goto(f"{url}/docs")
        assert version("haludet") in page.locator(".info .title").inner_text()
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".modal-ux input").fill("k")
        page.keyboard.press("Enter")
        page.locator(".close-modal").click()
        page.locator("[data-path='/v1/check']").click()
        page.get_by_role("button", name="Try it out").click()
        with page.expect_response(f"{url}/v1/check") as reply:
            page.get_by_role("button", name="Execute").click()
        assert (reply.value.status, elsewhere) == (200, [])
        page.close()


def test_schemathesis_finds_no_server_error(url):
    schema = schemathesis.openapi.from_url(f"{url}/openapi.json")
    cases = [
        schema["/v1/check"]["POST"].as_strategy(generation_mode=mode)
        for mode in schemathesis.GenerationMode
    ]

    @settings(
        derandomize=True, deadline=None, max_examples=120, suppress_health_check=list(HealthCheck)
    )
    @given(st.one_of(cases))
    def run(case):
        assert case.call().status_code < 500

    run()
