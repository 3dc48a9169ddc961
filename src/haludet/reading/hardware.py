"""Choosing a device and a precision."""

import torch

from haludet.errors import HaludetError
from haludet.reading.settings import Precision


def choose_device(name: str = "auto") -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        return torch.device(next((kind for kind, there in available.items() if there), "cpu"))
    if not (available | {"cpu": True}).get(name.partition(":")[0]):
        raise HaludetError(f"The device {name} is not available here: use cpu or auto.")
    return torch.device(name)


def cpu_has(instructions: str) -> bool:
    return bool(torch.cpu.get_capabilities().get(instructions))


def choose_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    """Never float16 unasked: some models' activations pass its largest number."""
    if precision != "auto":
        dtype: torch.dtype = getattr(torch, precision)
        return dtype
    if device.type == "cuda":
        fast = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        fast = device.type == "cpu" and cpu_has("avx512_bf16")
    return torch.bfloat16 if fast else torch.float32


def common_size(size: int) -> int:
    """`size`, or a little more: a CPU compiles and keeps a kernel for each shape that it meets."""
    return size + -size % (4 if size < 64 else 8 if size < 256 else 16)


def reuse_freed_memory() -> None:
    """glibc keeps freed blocks up to the largest that it has seen, to a limit of 32 MB.

    Otherwise each layer's activations go back to the system and fault in again: a tenth of a pass.
    """
    torch.empty(2**25 - 2**16, dtype=torch.uint8)


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has an exception of its own for it."""
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(
        phrase in str(error) for phrase in ("out of memory", "can't allocate memory")
    )
