"""Text from any OpenAI-compatible server."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from haludet.errors import HaludetError, require
from haludet.generation.requests import Reply, Request, first_line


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
    ) -> None:
        self.name, self._concurrency, self._extra_body = model, concurrency, extra_body
        self._openai = require("openai", "data")
        self._host = urlsplit(url).hostname
        if not self._host:
            raise HaludetError("The endpoint must be a URL, such as http://127.0.0.1:8000/v1.")
        openai_key = os.environ.get("OPENAI_API_KEY") if self._host == "api.openai.com" else None
        key = os.environ.get("HALUDET_API_KEY") or openai_key or "none"
        self._client = self._openai.OpenAI(
            base_url=url, api_key=key, timeout=timeout, max_retries=retries
        )
        if self._host != "api.openai.com":
            # The client takes these from the environment, and has no switch against that.
            self._client.organization = self._client.project = None
            self._client._custom_headers = {}

    def _ask(self, request: Request) -> Reply:
        openai = self._openai
        # OpenAI's newer models refuse the older name, and several servers ignore the newer one.
        limit = "max_completion_tokens" if self._host == "api.openai.com" else "max_tokens"
        # Servers echo keys in their error messages, so only status codes are passed on.
        try:
            completion = self._client.chat.completions.create(
                model=self.name,
                messages=[{"role": role, "content": text} for role, text in request.messages],
                temperature=request.temperature,
                extra_body=self._extra_body,
                **{limit: request.max_tokens},
            )
            choice = completion.choices[0]
            text = (choice.message.content or "").rpartition("</think>")[2].strip()
        except (openai.AuthenticationError, openai.PermissionDeniedError):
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
            return Reply(f"the server answered {error.status_code}", "failed")
        except (AttributeError, IndexError, TypeError, ValueError):
            return Reply("the server's reply was malformed", "failed")
        if choice.finish_reason == "content_filter" or getattr(choice.message, "refusal", None):
            return Reply(text, "refused")
        ended = choice.finish_reason != "length" or (request.one_line and "\n" in text)
        return Reply(
            first_line(text) if request.one_line else text, "complete" if ended else "cut off"
        )

    def generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        waiting = enumerate(requests)
        running: dict[Future[Reply], int] = {}
        fatal: BaseException | None = None
        with ThreadPoolExecutor(self._concurrency) as pool:
            while True:
                # After a fatal error nothing new starts, but what is paid for is still collected.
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
                    else:
                        yield index, future.result()
        if fatal:
            raise fatal
