"""`haludet serve`."""

import os
from typing import Annotated

from typer import Context, Option

from haludet.cli import options
from haludet.errors import require
from haludet.serving.settings import MARKER, NOTICE, Policy, ServiceSettings

_GUARD = "The guard"
_NEEDED = ("uvicorn", "fastapi", "fastapi_offline", "httpx2", "prometheus_client")


def serve(
    invocation: Context,
    detector: options.DetectorName = None,
    host: Annotated[
        str, Option(help="Any address but loopback needs a key in HALUDET_SERVE_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    upstream: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="Guard this server: OpenAI's, Azure's, Anthropic's, or one like them.",
            rich_help_panel=_GUARD,
        ),
    ] = None,
    policy: Annotated[
        Policy,
        Option(
            help="Attach the verdict, replace a wrong answer, or remove its wrong claims.",
            rich_help_panel=_GUARD,
        ),
    ] = "annotate",
    retry: Annotated[
        int,
        Option(min=0, max=10, help="Ask again after a wrong answer.", rich_help_panel=_GUARD),
    ] = 0,
    notice: Annotated[
        str, Option(help="Replaces a withheld answer.", rich_help_panel=_GUARD)
    ] = NOTICE,
    marker: Annotated[
        str, Option(help="Replaces a removed claim. It may be empty.", rich_help_panel=_GUARD)
    ] = MARKER,
    pass_unchecked: Annotated[
        bool,
        Option("--pass-unchecked", help="Pass what could not be checked.", rich_help_panel=_GUARD),
    ] = False,
    pass_reasoning: Annotated[
        bool,
        Option(
            "--pass-reasoning",
            help="Pass a model's reasoning at once, though it may hold what is removed.",
            rich_help_panel=_GUARD,
        ),
    ] = False,
    queue: Annotated[int, Option(min=1, help="Rows that may wait before requests get 429.")] = 1024,
    body_limit: Annotated[int, Option(min=1, help="Bytes in a request.")] = 8_000_000,
    shutdown_seconds: Annotated[
        int, Option(min=0, help="How long open requests may take after a signal to stop.")
    ] = 20,
    false_alarms: options.FalseAlarms = None,
    misses: options.Misses = None,
    careful: options.Careful = None,
    judge: options.Judge = None,
    endpoint: options.Endpoint = None,
    documents: options.Documents = None,
    device: options.Device = None,
    device_map: options.DeviceMap = None,
    precision: options.Precision = None,
    compile: options.Compile = None,
) -> None:
    """Serve the HTTP API, the web page and the guard proxy."""
    # A key from a secrets file often ends in a line break.
    key, upstream_key = (
        os.environ.get(f"HALUDET_{name}_KEY", "").strip() for name in ("SERVE", "UPSTREAM")
    )
    service = ServiceSettings(
        host=host,
        key=key,
        queue=queue,
        body_limit=body_limit,
        upstream=upstream,
        upstream_key=upstream_key,
        policy=policy,
        retry=retry,
        notice=notice,
        marker=marker,
        pass_unchecked=pass_unchecked,
        pass_reasoning=pass_reasoning,
    )
    uvicorn, *_ = (require(name, "serve") for name in _NEEDED)

    from haludet.detectors.detector import Detector
    from haludet.serving.app import create_app

    settings = options.model_settings(invocation)
    # The access log would hold query strings, which are users' text.
    uvicorn.run(
        create_app(Detector.from_pretrained(detector, **settings), service),
        host=host,
        port=port,
        access_log=False,
        timeout_graceful_shutdown=shutdown_seconds,
    )
