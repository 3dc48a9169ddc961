import json
import os
from contextlib import ExitStack
from dataclasses import dataclass

import httpx2
import pytest

from haludet.serving.app import create_app
from haludet.serving.settings import ServiceSettings
from tests.mock_llm import mock_llm
from tests.serving.stand_in import StandIn
from tests.serving.streams import REQUESTS

# These clients would send traces to their makers.
os.environ |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING_V2": "false"}


@dataclass
class Guarded:
    url: str
    detector: StandIn
    requests: list
    """What the upstream got."""
    http: httpx2.Client

    def post(self, endpoint="chat/completions", headers=None, **fields):
        body = {"model": "m"} | REQUESTS[endpoint] | fields
        return self.http.post(f"/v1/{endpoint}", json=body, headers=headers)

    def events(self, endpoint="chat/completions", **fields):
        """A stream's data as it arrives."""
        body = {"model": "m", "stream": True} | REQUESTS[endpoint] | fields
        with self.http.stream("POST", f"/v1/{endpoint}", json=body) as reply:
            for event in httpx2.EventSource(reply):
                yield event.data if event.data == "[DONE]" else json.loads(event.data)


@pytest.fixture(scope="module")
def servers(serving):
    """Stopping a server takes a moment, so a module's are all stopped together."""
    started = []
    with ExitStack() as stack:

        def start(app):
            url, server = stack.enter_context(serving(app))
            started.append(server)
            return url

        yield start
        for server in started:
            server.should_exit = True


@pytest.fixture
def guarded(servers):
    """Starts a guard in front of a mock upstream that gives these replies, the last for good."""
    with ExitStack() as stack:

        def start(*replies, base="", detector=None, **settings):
            def reply(body, headers):
                own = replies[min(len(upstream.state.requests), len(replies)) - 1]
                return own(body, headers) if isinstance(own, type(reply)) else own

            upstream, detector = mock_llm(reply), detector or StandIn()
            settings = {"upstream": settings.get("upstream") or servers(upstream) + base} | settings
            url = servers(create_app(detector, ServiceSettings(**settings)))
            http = stack.enter_context(httpx2.Client(base_url=url, timeout=30))
            return Guarded(url, detector, upstream.state.requests, http)

        yield start
