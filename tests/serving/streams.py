"""One request in each protocol, and ways to write and read their streams."""

from tests import mock_llm
from tests.mock_llm import Turn, streamed, until
from tests.serving.stand_in import POOL, QUESTION

_ASKED = {"role": "user", "content": QUESTION}
REQUESTS = {
    "chat/completions": {"messages": [{"role": "system", "content": POOL}, _ASKED]},
    "responses": {"instructions": POOL, "input": QUESTION},
    "messages": {"system": POOL, "messages": [_ASKED], "max_tokens": 99},
}


def text_of(events):
    def own(event):
        if isinstance(event, str):
            return ""
        if event.get("type") == "response.output_text.delta":
            return event["delta"]
        delta = event["choices"][0]["delta"] if event.get("choices") else event.get("delta")
        return delta.get("content") or delta.get("text") or "" if isinstance(delta, dict) else ""

    return "".join(map(own, events))


def report_in(events):
    holders = (event.get("response", event) for event in events if isinstance(event, dict))
    (report,) = [holder["haludet"] for holder in holders if "haludet" in holder]
    return report


def events_of(endpoint, turn):
    return mock_llm.PROTOCOLS[endpoint.rpartition("/")[2]](turn)[1]


def paused(endpoint, text, after, resume):
    """A stream that waits after the token that has these characters."""
    events = events_of(endpoint, Turn(text))
    at = next(at for at, event in enumerate(events) if after in text_of([event])) + 1
    return streamed([*events[:at], until(resume), *events[at:]])


def text_until(stream, ending):
    events = []
    while not text_of(events).endswith(ending):
        events.append(next(stream))
    return events
