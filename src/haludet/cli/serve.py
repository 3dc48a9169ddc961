"""`haludet serve`."""

import os
from typing import Annotated, Literal

from typer import Context, Option

from haludet.cli import options
from haludet.errors import require


def serve(
    invocation: Context,
    detector: options.DetectorName = None,
    host: Annotated[
        str, Option(help="Any address but loopback needs a key in HALUDET_SERVE_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    upstream: Annotated[
        str | None, Option(help="Guard this OpenAI-compatible server at /v1/chat/completions.")
    ] = None,
    policy: Annotated[
        Literal["annotate", "withhold"],
        Option(help="What the guard does with a hallucinated answer."),
    ] = "annotate",
    queue: Annotated[int, Option(min=1, help="Rows that may wait before requests get 429.")] = 1024,
    body_limit: Annotated[int, Option(min=1, help="Bytes in a request.")] = 8_000_000,
    false_alarms: options.FalseAlarms = None,
    misses: options.Misses = None,
    careful: options.Careful = None,
    judge: options.Judge = None,
    endpoint: options.Endpoint = None,
    device: options.Device = None,
    device_map: options.DeviceMap = None,
    precision: options.Precision = None,
    compile: options.Compile = None,
) -> None:
    """Serve the HTTP API, the web page and the guard proxy."""
    from haludet.serving.settings import ServiceSettings

    key, upstream_key = (os.environ.get(f"HALUDET_{name}_KEY") for name in ("SERVE", "UPSTREAM"))
    service = ServiceSettings(host, key, queue, body_limit, upstream, upstream_key, policy)
    uvicorn, *_ = (
        require(name, "serve") for name in ("uvicorn", "fastapi", "httpx", "prometheus_client")
    )

    from haludet.detectors.detector import Detector
    from haludet.serving.app import create_app

    settings = options.model_settings(invocation)
    # The access log would hold query strings, which are users' text.
    uvicorn.run(
        create_app(Detector.from_pretrained(detector, **settings), service),
        host=host,
        port=port,
        access_log=False,
    )
