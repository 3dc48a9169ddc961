"""`haludet download`."""

from pathlib import Path

from typer import Context

from haludet.cli import options
from haludet.progress import log

_MODEL_FILES = ["*.safetensors", "*.json", "*.model", "*.txt", "*.jinja"]
_SUBFOLDERS = ["*/*"]  # They hold exports for other runtimes, and training logs.


def download(
    invocation: Context, detector: options.DetectorName = None, careful: options.Careful = None
) -> None:
    """Fetch every model that a detector reads with, for use without a network."""
    import huggingface_hub

    from haludet.detectors.detector import Detector
    from haludet.reading.hub import explained

    loaded = Detector.from_pretrained(detector, **options.model_settings(invocation))
    for model, revision in dict.fromkeys((s.model, s.revision) for s in loaded.readers()):
        if Path(model).is_dir():
            print(f"{model} is a local folder")
            continue
        with explained(model):
            folder = huggingface_hub.snapshot_download(
                model, revision=revision, allow_patterns=_MODEL_FILES, ignore_patterns=_SUBFOLDERS
            )
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        print(f"{model} ({size / 1e6:,.0f} MB) is in {folder}")
    log.info("Set HF_HUB_OFFLINE=1 to run without asking the Hugging Face Hub.")
