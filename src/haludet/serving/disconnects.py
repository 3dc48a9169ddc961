"""Cancels a request when its client disconnects or the server shuts down."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from haludet.serving.gate import refusal


class CancelOnDisconnect:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        body_read, started, answered = asyncio.Event(), asyncio.Event(), asyncio.Event()

        async def own_receive() -> Message:
            if body_read.is_set():  # Only the watcher listens from here on.
                await asyncio.Future()
            message = await receive()
            if message["type"] == "http.disconnect":
                handler.cancel()
                await asyncio.Future()
            if not message.get("more_body"):
                body_read.set()
            return message

        async def own_send(message: Message) -> None:
            started.set()
            if message["type"] == "http.response.body" and not message.get("more_body"):
                answered.set()
            await send(message)

        async def watch() -> None:
            await body_read.wait()
            await receive()
            if not answered.is_set():
                handler.cancel()

        async def handle() -> None:
            await self._app(scope, own_receive, own_send)

        handler, watcher = asyncio.create_task(handle()), asyncio.create_task(watch())
        try:
            await asyncio.wait([handler])
        except asyncio.CancelledError:  # The shutdown grace period ended. It is no error.
            handler.cancel()
            if not started.is_set():
                await refusal(503, "The service is stopping: try again.")(scope, receive, send)
            return
        finally:
            watcher.cancel()
        if not handler.cancelled():
            handler.result()
