"""Which reader, and how to run it. Importing this loads no model library."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Precision = Literal["auto", "float32", "bfloat16", "float16"]
Quantization = Literal["int8", "8bit", "4bit"]
Turns = tuple[str, str, str]
"""A chat template's text before the question, before the answer and after it."""


class ReaderSpec(BaseModel):
    """What decides a reader's numbers. A detector records it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str
    """A Hugging Face model id or a local folder."""
    revision: str | None = None
    """A Hub commit, or a digest of a local folder's weights."""
    tokenizer: str | None = Field(default=None, repr=False)
    """A digest of a local folder's tokenizer. A Hub commit covers its own."""
    quantization: Quantization | None = None
    """`int8` is per-token integer arithmetic on a CPU; `8bit` and `4bit` load with bitsandbytes."""
    window: int | None = Field(default=None, ge=32)
    """Tokens read at once. By default, the model's own limit or 2,048 if that is less."""
    primed: bool = Field(default=False, repr=False)
    """A causal reader first sees three questions with short answers."""
    chat: bool | Turns = Field(default=False, repr=False)
    """A causal reader gets its chat template. The text is recorded, as some templates hold a date."""

    @property
    def identity(self) -> str:
        parts = repr(self), self.primed and "primed", self.chat, self.tokenizer
        return " ".join(str(part) for part in parts if part)


class Runtime(BaseModel):
    """Where and how fast a reader runs. None of it changes scores beyond rounding."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    device: str = "auto"
    """`cpu`, `cuda`, `cuda:1`, `mps`, or `auto` for the best at hand."""
    device_map: str | dict[str, str | int] | None = None
    """Spreads a large model over devices, as in transformers."""
    precision: Precision = "auto"
    """`auto` is bfloat16 where the hardware is faster with it, and float32 elsewhere."""
    token_budget: int | None = Field(default=None, ge=1)
    """Tokens in a batch. It halves after an out-of-memory error."""
    compile: bool = False
    """Compile norms and MLPs: a slower start for faster reading on a GPU."""
