"""Checking and reading on Ray Data, with one model in each actor.

The driver parses and writes, as it does without Ray, so every format works and the output keeps
its order; the cluster does the forward passes.
"""

import logging
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from haludet.detectors.detector import Detector
from haludet.errors import HaludetError, first_line, require
from haludet.formats.rows import BadRow
from haludet.reading.cache import ReadingCache, decode, encode
from haludet.reading.reading import Reading, ReadingParts
from haludet.records.record import Record
from haludet.records.verdict import Verdict

if TYPE_CHECKING:
    from haludet.reading.reader import Reader

_TASK_ROWS = 256
_RETRIES = 2
_SEGMENT_ROWS = 1_000_000
_SEGMENT_CHARACTERS = 500_000_000


@contextmanager
def _environment(**values: str) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update({name: before[name] for name in values.keys() & before.keys()})


@contextmanager
def _loopback_only() -> Iterator[None]:
    """Left alone, Ray listens on the network and asks cloud metadata addresses where it is running."""
    from huggingface_hub.constants import HF_HOME

    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        with _environment(
            HOME=home,
            HF_HOME=HF_HOME,
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
            RAY_USAGE_STATS_ENABLED="0",
        ):
            if require("ray._private.ray_constants", "ray").ENABLE_RAY_CLUSTER:
                raise HaludetError(
                    "Ray was imported already, so a local cluster would not stay on "
                    "loopback: start one yourself and pass its address."
                )
            yield


@contextmanager
def cluster(address: str) -> Iterator[Any]:
    """The `ray` module, connected to `address`; `local` starts a cluster on this machine."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield sys.modules["ray"]
        return
    with ExitStack() as stack:
        options: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
        if address == "local":
            stack.enter_context(_loopback_only())
            options["include_dashboard"] = False
        ray = require("ray", "ray")
        try:
            ray.init(address, **options)
        except (ConnectionError, ValueError) as error:
            raise HaludetError(
                f"Ray at {address} can't be reached ({first_line(error)}): check the address."
            ) from error
        stack.callback(ray.shutdown)
        yield ray


class _Actor:
    def __init__(self, build: Callable[[], Callable[[Any], list[Any]]], threads: int) -> None:
        import torch

        torch.set_num_threads(threads)
        self._work = build()

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        from ray import cloudpickle

        return {
            "task": [
                cloudpickle.dumps(self._work(cloudpickle.loads(task))) for task in batch["task"]
            ]
        }


def _spread(
    ray: Any, rows: list[Any], build: Callable[[], Callable[[Any], list[Any]]]
) -> Iterator[Any]:
    """One result for each row, in order. Ray runs a killed actor's tasks again, a few times."""
    data, resources = require("ray.data", "ray"), ray.cluster_resources()
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    context = data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = False
    cpus, gpus = int(resources.get("CPU", 1)), int(resources.get("GPU", 0))
    threads = max(1, min(4, cpus // (gpus or 2)))
    actors = gpus or max(1, cpus // threads)
    size = max(1, min(_TASK_ROWS, len(rows) // (4 * actors)))
    tasks = [
        {"task": ray.cloudpickle.dumps(rows[at : at + size])} for at in range(0, len(rows), size)
    ]
    results = data.from_items(tasks, override_num_blocks=len(tasks)).map_batches(
        _Actor,
        fn_constructor_args=(build, threads),
        compute=data.ActorPoolStrategy(size=min(actors, len(tasks))),
        batch_size=1,
        num_cpus=threads - 0.5,  # Actors that claim every CPU leave none for Ray's own tasks.
        num_gpus=int(bool(gpus)),
        max_task_retries=_RETRIES,
    )
    try:
        for result in results.iter_rows():
            yield from ray.cloudpickle.loads(result["task"])
    except ray.exceptions.RayActorError:
        raise HaludetError(
            f"The same rows killed a worker {_RETRIES + 1} times: give the workers more memory, "
            "then run again to resume."
        ) from None


def _segments(rows: Iterator[Record | BadRow]) -> Iterator[list[Record | BadRow]]:
    """As many rows as the driver should hold at once."""
    while True:
        segment, characters = [], 0
        for row in islice(rows, _SEGMENT_ROWS):
            segment.append(row)
            characters += row.size if isinstance(row, Record) else 0
            if characters > _SEGMENT_CHARACTERS:
                break
        if not segment:
            return
        yield segment


def check_on_ray(
    rows: Iterable[Record | BadRow],
    address: str,
    detector: str | None = None,
    all_spans: bool = False,
    **options: Any,
) -> Iterator[Verdict]:
    """A detector folder and any documents must be at the same path on every node."""
    here: dict[str, Any] = options | {"device": "cpu"}
    Detector.from_pretrained(detector, **here)  # A wrong name fails here, plainly.
    if options.get("documents"):
        options["documents"] = Path(options["documents"]).resolve()
    source = str(Path(detector).resolve()) if detector and Path(detector).exists() else detector

    def build() -> Callable[[Any], list[Verdict]]:
        loaded = Detector.from_pretrained(source, **options)
        return lambda part: loaded.check_many(part, all_spans=all_spans)

    with cluster(address) as ray:
        for segment in _segments(iter(rows)):
            yield from _spread(ray, segment, build)


def ray_reading(
    address: str,
) -> Callable[[Reader, Sequence[Record], ReadingParts, ReadingCache], None]:
    """For `train(read_ahead=...)`: the cluster reads, and the readings land in this machine's cache."""

    def read_ahead(
        reader: Reader, records: Sequence[Record], parts: ReadingParts, cache: ReadingCache
    ) -> None:
        missing = reader.unread(records, parts, cache)
        kind, spec, everything = type(reader), reader.spec, reader.cached_parts(parts)
        # The cache is keyed by this machine's precision, so the actors must use the same.
        runtime = reader.frozen.runtime.model_copy(
            update={"precision": str(reader.frozen.dtype).removeprefix("torch.")}
        )

        def build() -> Callable[[Any], list[bytes]]:
            own = kind(spec, runtime)
            return lambda part: [
                encode(r) if isinstance(r, Reading) else b"" for r in own.read(part, everything)
            ]

        if missing:
            with cluster(address) as ray:
                for record, entry in zip(missing, _spread(ray, missing, build), strict=True):
                    if reading := decode(entry, Reading):
                        cache.put(reader.cache_key(record, parts), reading)

    return read_ahead
