"""Text from any OpenAI-compatible server."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from haludet.errors import HaludetError, require
from haludet.generation.requests import Reply, Request, first_line
from haludet.generation.thinking import CLOSING, ROOM_TO_THINK, after_thinking

_FAILURES_IN_A_ROW = 16
_LONGEST_REASON = 300


def _thought(message: Any) -> bool:
    apart = any(getattr(message, name, None) for name in ("reasoning", "reasoning_content"))
    return apart or CLOSING in (message.content or "")


def _reply(choice: Any, request: Request) -> Reply:
    answer, finish = after_thinking(choice.message.content or ""), choice.finish_reason
    text = (answer or "").strip()
    if finish in ("abort", "error"):
        return Reply(f"the server ended its reply with {finish}", "failed")
    if finish == "content_filter" or getattr(choice.message, "refusal", None):
        return Reply(text, "refused")
    ended = answer is not None and (finish != "length" or (request.one_line and "\n" in text))
    return Reply(first_line(text) if request.one_line else text, "complete" if ended else "cut off")


class Endpoint:
    """The key is `HALUDET_API_KEY`; the `OPENAI_` settings go to OpenAI's own host only."""

    def __init__(
        self,
        model: str,
        url: str,
        concurrency: int = 8,
        timeout: float = 120,
        retries: int = 5,
        extra_body: dict[str, Any] | None = None,
        quotes_errors: bool = True,
    ) -> None:
        """Turn `quotes_errors` off if errors are logged: a server's message may quote the request."""
        self.name, self._concurrency, self._extra_body = model, concurrency, extra_body
        self._openai, self._quotes_errors = require("openai", "data"), quotes_errors
        parts = urlsplit(url)
        self._host, query = parts.hostname, dict(parse_qsl(parts.query))
        if not self._host:
            raise HaludetError("The endpoint must be a URL, such as http://127.0.0.1:8000/v1.")
        is_openai = self._host == "api.openai.com"
        key = os.environ.get("HALUDET_API_KEY") or (is_openai and os.environ.get("OPENAI_API_KEY"))
        self._secrets = [each for each in (key, parts.password, *query.values()) if each]
        base = parts._replace(path=parts.path.removesuffix("/chat/completions"), query="")
        self._client = self._openai.OpenAI(
            base_url=base.geturl(),
            default_query=query,
            api_key=key or "none",
            timeout=timeout,
            max_retries=retries,
        )
        if not is_openai:
            # The client takes these from the environment, and has no switch against that.
            self._client.organization = self._client.project = None
            is_azure = key and "api-version" in query
            self._client._custom_headers = {"api-key": key} if is_azure else {}
        # OpenAI's newer models refuse the older name, and several servers ignore the newer one.
        self._refused = {"max_tokens"} if is_openai else set()
        self._thinks: bool | None = None
        """Whether the model reasons before it answers. None until a reply runs out of tokens."""

    def _reason(self, error: Any) -> str:
        """An HTTP error in a few words, with secrets removed: servers echo keys in their messages."""
        said = error.body.get("message") if isinstance(error.body, dict) else None
        if not (self._quotes_errors and isinstance(said, str)):
            return f"{self._host} answered {error.status_code}"
        for secret in self._secrets:
            said = said.replace(secret, "…")
        return f"{self._host} answered {error.status_code} ({first_line(said)[:_LONGEST_REASON]})"

    def _complete(self, request: Request, max_tokens: int) -> Any:
        """A parameter that the model refuses is left out from then on."""
        limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        options = {limit: max_tokens, "temperature": request.temperature}
        options = {name: value for name, value in options.items() if name not in self._refused}
        try:
            return self._client.chat.completions.create(
                model=self.name,
                messages=[{"role": role, "content": text} for role, text in request.messages],
                extra_body=self._extra_body,
                **options,
            ).choices[0]
        except self._openai.BadRequestError as error:
            signs = {"temperature": "temperature", "max_tokens": "max_completion_tokens"}
            refused = {name for name in options.keys() & signs if signs[name] in error.message}
            # A prompt that is too long also draws a message that names the token limits.
            if not refused or "support" not in error.message:
                raise
            self._refused |= refused
            return self._complete(request, max_tokens)

    def _answer(self, request: Request) -> Reply:
        has_room = bool(self._thinks)
        choice = self._complete(request, request.max_tokens + ROOM_TO_THINK * has_room)
        if choice.finish_reason != "length" or has_room or self._thinks is False:
            return _reply(choice, request)
        # Reasoning may be hidden or untagged. To find out, ask again with more tokens.
        try:
            longer = self._complete(request, request.max_tokens + ROOM_TO_THINK)
        except self._openai.BadRequestError:
            longer = choice
        self._thinks = _thought(longer.message) or not _reply(choice, request).text
        return _reply(longer if self._thinks else choice, request)

    def _ask(self, request: Request) -> Reply:
        openai = self._openai
        try:
            return self._answer(request)
        except openai.AuthenticationError, openai.PermissionDeniedError:
            raise HaludetError(f"{self._host} refused the key: set HALUDET_API_KEY.") from None
        except openai.NotFoundError:
            raise HaludetError(
                f"{self._host} has no model {self.name} at that URL: check its name and --endpoint."
            ) from None
        except openai.APITimeoutError:
            return Reply("the request timed out", "failed")
        except openai.APIConnectionError:
            raise HaludetError(
                f"{self._host} can't be reached: check --endpoint, then run again to resume."
            ) from None
        except openai.APIStatusError as error:
            if error.status_code == 402 or error.code == "insufficient_quota":
                raise HaludetError(f"{self._reason(error)}: run again to resume.") from None
            return Reply(self._reason(error), "failed")
        except AttributeError, IndexError, TypeError, ValueError:
            return Reply("the server's reply was malformed", "failed")

    def generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        waiting = enumerate(requests)
        running: dict[Future[Reply], int] = {}
        fatal: BaseException | None = None
        failures = 0
        with ThreadPoolExecutor(self._concurrency) as pool:
            while True:
                # After a fatal error, start no new request but collect those already running.
                for index, request in islice(
                    waiting, 0 if fatal else self._concurrency - len(running)
                ):
                    running[pool.submit(self._ask, request)] = index
                if not running:
                    break
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    index = running.pop(future)
                    if future.exception():
                        fatal = future.exception()
                        continue
                    yield index, (reply := future.result())
                    failures = (failures + 1) * (reply.ending == "failed")
                    if failures == _FAILURES_IN_A_ROW:
                        fatal = HaludetError(f"{failures} requests in a row failed: {reply.text}.")
        if fatal:
            raise fatal
