import asyncio
import json
from types import SimpleNamespace

from haludet.serving.guard import Guard
from haludet.serving.settings import ServiceSettings
from tests.cli import stand_in


def test_the_guard_reads_a_chat_like_a_file_and_quotes_nothing_that_it_withholds():
    seen = []

    async def check(rows):
        seen.extend(rows)
        return stand_in.Detector().check_many(rows)

    settings = ServiceSettings(upstream="http://127.0.0.1:1", policy="withhold")
    turns = [("system", "A ticket costs 7 euros."), ("user", "How much?")]
    messages = [{"role": role, "content": content} for role, content in turns]
    choices = [{"message": {"content": content}} for content in ("Twelve euros.", None)]
    reply = json.dumps({"choices": choices}).encode()
    body = asyncio.run(Guard(settings, SimpleNamespace(check=check))._whole(reply, messages))
    assert (seen[0].passages, seen[0].question) == ([turns[0][1]], "How much?")
    verdicts = [choice["haludet"] for choice in json.loads(body)["choices"]]
    assert [(v["id"], v["verdict"]) for v in verdicts] == [
        ("0", "hallucinated"),
        ("1", "unchecked"),
    ]
    assert b"Twelve" not in body
