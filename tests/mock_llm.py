"""An OpenAI-compatible server whose replies a test decides."""

from fastapi import FastAPI, Request, Response


def completion(*texts, finish="stop", **message):
    choices = [
        {
            "index": n,
            "finish_reason": finish,
            "message": {"role": "assistant", "content": text, **message},
        }
        for n, text in enumerate(texts)
    ]
    return {"id": "c1", "object": "chat.completion", "created": 1, "model": "m", "choices": choices}


def mock_llm(reply):
    """`reply(body, headers)` gives a text, a whole completion or a Response."""
    app = FastAPI()

    @app.post("/v1/chat/completions", response_model=None)
    async def chat(request: Request) -> Response | dict:
        result = reply(await request.json(), request.headers)
        return completion(result) if isinstance(result, str) else result

    return app
