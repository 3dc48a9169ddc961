"""The server behind the guard: its URLs, its keys, and the headers that pass each way."""

from urllib.parse import quote

import httpx2
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from haludet.serving.gate import KEY_HEADERS, carries
from haludet.serving.settings import ServiceSettings

BROKE_OFF = "The upstream's reply broke off."
_HOP_BY_HOP = {
    *("connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"),
    *("te", "trailer", "transfer-encoding", "upgrade"),
}
_ABOUT_THE_BODY = {
    *("content-length", "content-encoding", "content-md5", "content-digest", "digest", "etag")
}
_NOT_SENT = {"host", "cookie", "origin", "expect", "accept-encoding", "haludet-key"}
_NOT_RETURNED = {"date", "server", "set-cookie", "alt-svc", "strict-transport-security"}
_AZURE = "/openai"


def _end_to_end(headers: list[tuple[bytes, bytes]], dropped: set[str]) -> httpx2.Headers:
    given = httpx2.Headers(headers, encoding="latin-1")
    named = {name.lower() for name in given.get_list("connection", split_commas=True)}
    for name in (_HOP_BY_HOP | _ABOUT_THE_BODY | named | dropped) & given.keys():
        del given[name]
    return given


def returned_headers(reply: httpx2.Response) -> dict[str, str]:
    return dict(_end_to_end(reply.headers.raw, _NOT_RETURNED))


async def passed_on(reply: httpx2.Response) -> Response:
    try:
        return Response(await reply.aread(), reply.status_code, returned_headers(reply))
    except httpx2.HTTPError:
        raise HTTPException(502, BROKE_OFF) from None
    finally:
        await reply.aclose()


class Upstream:
    def __init__(self, settings: ServiceSettings) -> None:
        self._settings, self._base = settings, httpx2.URL(settings.upstream or "")
        self._client = httpx2.AsyncClient(
            timeout=httpx2.Timeout(600, connect=10),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=100),
        )

    def _url(self, request: Request, endpoint: str) -> httpx2.URL:
        base, asked = self._base.path.rstrip("/"), request.scope["path"]
        # Azure's client puts the deployment in the path. Keep it, unless --upstream names one.
        if asked.startswith(_AZURE) and (not base or base.endswith(_AZURE)):
            path = base.removesuffix(_AZURE) + asked
        else:
            path = f"{base or '/v1'}/{endpoint}"
        given = request.query_params.multi_items()
        params = httpx2.QueryParams([p for p in given if not carries(p[1], self._settings.key)])
        return self._base.copy_with(path=quote(path, "/:@")).copy_with(
            params=params.merge(self._base.params)
        )

    def _headers(self, request: Request, url: httpx2.URL) -> httpx2.Headers:
        key, theirs = self._settings.key, self._settings.upstream_key
        ours = {name for name, value in request.headers.items() if carries(value, key)}
        replaced = set(KEY_HEADERS) if theirs else set()
        headers = _end_to_end(request.headers.raw, _NOT_SENT | ours | replaced)
        if not theirs:
            return headers
        if "anthropic-version" in headers and "authorization" not in request.headers:
            headers["x-api-key"] = theirs
        elif "api-version" in url.params:
            headers["api-key"] = theirs
        else:
            headers["authorization"] = f"Bearer {theirs}"
        return headers

    async def send(
        self, request: Request, endpoint: str, body: bytes, is_retry: bool = False
    ) -> httpx2.Response:
        """The reply, with its body still unread."""
        url = self._url(request, endpoint)
        headers = self._headers(request, url)
        if is_retry:  # With the same key, the upstream would return the first answer again.
            headers.pop("idempotency-key", None)
        # Not `build_request`, which would send one user's cookies with the next user's request.
        outgoing = httpx2.Request(request.method, url, headers=headers, content=body)
        try:
            reply = await self._client.send(outgoing, stream=True)
        except httpx2.HTTPError:
            raise HTTPException(502, "The upstream server did not answer.") from None
        if reply.has_redirect_location:  # The app would follow it, around the guard, with our key.
            await reply.aclose()
            raise HTTPException(502, "The upstream redirects: give its new address as --upstream.")
        return reply

    async def close(self) -> None:
        await self._client.aclose()
