"""The guard's routes: which requests are checked, which pass, and which are refused."""

import json
import re

import httpx2
from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

from haludet.serving.guard.answers import Json
from haludet.serving.guard.chat_completions import ChatCompletions
from haludet.serving.guard.codec import Codec
from haludet.serving.guard.exchange import Exchange, Shared
from haludet.serving.guard.messages import Messages
from haludet.serving.guard.reports import RecentVerdicts
from haludet.serving.guard.requests import Asked, json_object, take_own_fields
from haludet.serving.guard.responses import Responses
from haludet.serving.guard.upstream import Upstream, passed_on
from haludet.serving.scheduler import Scheduler
from haludet.serving.settings import ServiceSettings
from haludet.serving.telemetry import Telemetry

_CODECS: dict[str, type[Codec]] = {
    "chat/completions": ChatCompletions,
    "responses": Responses,
    "messages": Messages,
}
_PREFIX = re.compile(r"/v1/|/openai/(?:v1/|deployments/[^/]+/)?")
_HOLDS_NO_ANSWER = re.compile(
    r"GET models(/.+)?|DELETE (responses|conversations)/.+"
    r"|POST (embeddings|messages/count_tokens|responses/input_tokens|conversations)"
)
_STORED_ANSWERS = re.compile(r"GET (responses|conversations)/.+|POST responses/[^/]+/cancel")


class Guard:
    def __init__(
        self, settings: ServiceSettings, scheduler: Scheduler, telemetry: Telemetry
    ) -> None:
        self._settings, self._upstream = settings, Upstream(settings)
        self._shared = Shared(settings, scheduler, telemetry, RecentVerdicts())
        self.routes = APIRouter()
        self.routes.get("/v1/verdicts/{id:path}")(self.verdict)
        for endpoint in _CODECS:
            summary = "Forward to the upstream, and check its answer"
            self.routes.post(f"/v1/{endpoint}", summary=summary)(self.forward)
        for path in ("/v1/{rest:path}", "/openai/{rest:path}"):
            self.routes.add_api_route(
                path, self.forward, methods=["GET", "POST", "DELETE"], include_in_schema=False
            )

    async def close(self) -> None:
        await self._upstream.close()

    async def verdict(self, id: str) -> Json:
        """What the guard did with a recent reply, and why."""
        if (found := self._shared.recent.get(id)) is None:
            raise HTTPException(404, "No recent reply has this id.")
        return found

    async def forward(self, request: Request) -> Response:
        endpoint = _PREFIX.sub("", request.scope["path"], count=1)
        if {".", ".."} & set(request.scope["path"].split("/")):
            raise HTTPException(404, "Not Found")
        content, call = await request.body(), f"{request.method} {endpoint}"
        if request.method == "POST" and endpoint in _CODECS:
            return await self._guarded(request, endpoint, json_object(content))
        if _STORED_ANSWERS.fullmatch(call) and self._settings.blocks:
            raise HTTPException(403, "The upstream's stored answers are unchecked, so none passes.")
        if not (_HOLDS_NO_ANSWER.fullmatch(call) or _STORED_ANSWERS.fullmatch(call)):
            raise HTTPException(404, "The guard forwards only what it can check or needs no check.")
        if b"haludet" in content and (body := json_object(content)):
            take_own_fields(body)
            content = json.dumps(body).encode()
        return await passed_on(await self._upstream.send(request, endpoint, content))

    async def _guarded(self, request: Request, endpoint: str, body: Json | None) -> Response:
        if body is None:
            raise HTTPException(400, "The body must be a JSON object.")
        if body.get("background") and self._settings.blocks:
            raise HTTPException(400, "A background response can't be checked: turn background off.")
        codec, named = _CODECS[endpoint], take_own_fields(body)

        async def ask_again(turns: list[Json]) -> httpx2.Response:
            longer = json.dumps(codec.continued(body, turns)).encode()
            return await self._upstream.send(request, endpoint, longer, is_retry=True)

        asked = Asked(codec.prompt(body), named)
        reply = await self._upstream.send(request, endpoint, json.dumps(body).encode())
        if not reply.is_success:
            return await passed_on(reply)
        return Exchange(self._shared, codec, asked, reply, ask_again)
