"""A frozen Hugging Face causal LM or encoder. Its weights load on first use."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn
from transformers.models.auto import modeling_auto

from haludet.arrays import Array
from haludet.errors import HaludetError, require
from haludet.reading.hardware import choose_device, choose_dtype, reuse_freed_memory
from haludet.reading.hub import explained, resolve_revision, tokenizer_digest
from haludet.reading.int8 import quantize
from haludet.reading.kernels import gives_stock_results, speed_up
from haludet.reading.layout import Layout
from haludet.reading.low_rank import merge_low_rank
from haludet.reading.products import MIXABLE_TYPES
from haludet.reading.settings import ReaderSpec, Runtime
from haludet.reading.turns import chat_turns

_LONGEST_DEFAULT_WINDOW = 2048
_SHORTEST_PRIMED_WINDOW = 512
_ATTENTION_LAYERS = {"full_attention", "sliding_attention", "chunked_attention"}


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Loading a body without its task head is intended, so transformers need not report it."""
    logging: Any = transformers.logging
    level = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(
        lambda make, args, options: make(*args, **options | {"disable": True})
    )
    try:
        yield
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)


def load_pretrained(loader: Any, name: str, revision: str | None = None, **options: Any) -> Any:
    """`from_pretrained` that runs no remote code, reads no pickle and explains its failures."""
    if loader.__name__.startswith("AutoModel"):
        options["use_safetensors"] = True
    if not Path(name).is_dir():
        options["revision"] = revision
    with explained(name), quiet_transformers():
        return loader.from_pretrained(name, trust_remote_code=False, **options)


class FrozenModel:
    def __init__(
        self, spec: ReaderSpec, runtime: Runtime, changes: Mapping[str, Array] | None = None
    ) -> None:
        """`changes` are low-rank factors that fine-tuning found, and join the weights as they load."""
        self.name = str(Path(spec.model).resolve()) if Path(spec.model).is_dir() else spec.model
        self.runtime, self._changes = runtime, changes or {}
        self.lender: FrozenModel | None = None
        """The same model under another prompt, whose loaded weights this one uses."""
        revision = resolve_revision(self.name, spec.revision)
        self.config = load_pretrained(transformers.AutoConfig, self.name, revision)
        tokenizer = load_pretrained(transformers.AutoTokenizer, self.name, revision)
        text = self.config.get_text_config()
        kind = self.config.model_type
        if self.config.is_encoder_decoder or not hasattr(text, "num_hidden_layers"):
            raise HaludetError(
                f"{self.name} is a {kind} model: use a causal language model or an encoder."
            )
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise HaludetError(
                f"The tokenizer of {self.name} gives no character offsets: use a model with a "
                "tokenizer.json."
            )
        if getattr(text, "altup_num_inputs", 1) > 1:
            raise HaludetError(
                f"{self.name} keeps several states for each token and layer, and the heads read "
                "one: use another reader."
            )
        self._is_quantized = bool(getattr(self.config, "quantization_config", None))
        """The checkpoint itself is."""
        if self._is_quantized and (spec.quantization or self._changes):
            raise HaludetError(
                f"{self.name} is already quantized, so it can be neither quantized again nor "
                "fine-tuned: use it as it is, or use the checkpoint that it was made from."
            )
        digest = tokenizer_digest(self.name, tokenizer, spec.tokenizer)
        self.depth: int = text.num_hidden_layers
        self.vocabulary: int = text.vocab_size
        self.causal = kind in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and (
            kind not in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
            or getattr(text, "is_decoder", False)
        )
        narrower = getattr(text, "word_embed_proj_dim", None)
        self.narrows = narrower is not None and narrower != text.hidden_size
        """Its last states are cut down for its head, as in OPT-350m, so the last block's are read."""
        self.pad_id: int = tokenizer.pad_token_id or 0

        # The position table of RoBERTa and its kin, such as 514, is two longer than their text.
        positions = getattr(text, "max_position_embeddings", None) or 10**9
        spare = 2 * ("roberta" in kind or (not self.causal and positions % 64 == 2))
        self.limit = limit = int(min(positions - spare, tokenizer.model_max_length))
        window = spec.window or min(limit, _LONGEST_DEFAULT_WINDOW)
        if window > limit:
            raise HaludetError(f"{self.name} reads {limit} tokens at most, not {window}.")
        primed = spec.primed and self.causal and window >= _SHORTEST_PRIMED_WINDOW
        turns = chat_turns(tokenizer) if spec.chat is True else spec.chat
        if not turns or primed or not self.causal or len("".join(turns)) > window // 2:
            turns = None
        self.layout = Layout(tokenizer, self.causal, window, primed, turns)
        local = (
            getattr(text, k, None)
            for k in ("sliding_window", "window_size", "attention_chunk_size")
        )
        self.full_attention: int = min(
            [limit, *(size for size in local if isinstance(size, int) and size > 0)]
        )
        """The longest sequence in which every token sees all that came before it."""

        self.spec = ReaderSpec(
            model=self.name,
            revision=revision,
            tokenizer=digest,
            quantization=spec.quantization,
            window=window,
            primed=primed,
            chat=turns or False,
        )
        self.device = choose_device(runtime.device)
        self.dtype = choose_dtype(runtime.precision, self.device)
        if spec.quantization == "int8":
            self.device, self.dtype = torch.device("cpu"), torch.float32
        self._mixed = (
            kind in MIXABLE_TYPES
            and (
                self.dtype == torch.bfloat16
                or (self.device.type, self.dtype) == ("cpu", torch.float32)
            )
            and not (
                runtime.device_map or runtime.compile or spec.quantization or self._is_quantized
            )
        )

    def check_layers(self, layers: Iterable[int]) -> None:
        for layer in layers:
            if not 1 <= layer <= self.depth:
                raise HaludetError(
                    f"{self.name} has layers 1 to {self.depth}, so not layer {layer}."
                )

    @cached_property
    def only_attends(self) -> bool:
        """Its tokens meet through attention alone, so a mask can keep them apart."""
        kinds = getattr(self.config.get_text_config(), "layer_types", None) or ()
        is_recurrent = getattr(self.module, "_is_stateful", False)
        return not is_recurrent and {*kinds} <= _ATTENTION_LAYERS

    @cached_property
    def tokenizer(self) -> Any:
        """For writing text. The layout keeps one of its own."""
        return load_pretrained(transformers.AutoTokenizer, self.name, self.spec.revision)

    @cached_property
    def line_ends(self) -> list[int]:
        """The tokens that hold a line break, and the one that ends a text."""
        pieces = self.layout.tokenizer.decode_batch([[id_] for id_ in range(self.vocabulary)])
        ends = [id_ for id_, piece in enumerate(pieces) if "\n" in piece]
        return [id_ for id_ in (*ends, self.tokenizer.eos_token_id) if id_ is not None]

    @cached_property
    def _weight_samples(self) -> dict[str, torch.Tensor]:
        """The start of each of the last layer's weights. The files are mapped, so little is read."""
        stock = load_pretrained(transformers.AutoModelForCausalLM, self.name, self.spec.revision)
        weights = self.find_blocks(stock)[-1].named_parameters()
        return {name: weight.flatten()[:64].float().clone() for name, weight in weights}

    def check_same(self, model: Any) -> None:
        """Refuse a copy that someone else loaded, if its states would differ from ours."""
        is_quantized = bool(getattr(model, "is_quantized", False))
        theirs = dict(self.find_blocks(model)[-1].named_parameters())
        has_same_weights = is_quantized or all(
            name in theirs
            and torch.allclose(theirs[name].flatten()[:64].float().cpu(), own, rtol=0.01, atol=1e-6)
            for name, own in self._weight_samples.items()
        )
        is_alike = is_quantized == bool(self.spec.quantization or self._is_quantized)
        if model.training or not (has_same_weights and is_alike):
            raise HaludetError(
                f"The detector needs {self.name} in evaluation mode, with the weights and the "
                f"quantization that it was trained on (revision {self.spec.revision}): load it so, "
                "or pass its name."
            )

    @cached_property
    def module(self) -> Any:
        if self.lender:
            return self.lender.module
        stored = (self.config.dtype or torch.float32) if self._mixed else self.dtype
        options: dict[str, Any] = {"dtype": stored, "config": self.config}
        if self.runtime.device_map is not None:
            self._offloaded = tempfile.TemporaryDirectory()
            options |= {
                "device_map": self.runtime.device_map,
                "offload_folder": self._offloaded.name,
            }
        elif self.spec.quantization in ("8bit", "4bit") or self._is_quantized:
            options["device_map"] = {"": self.device}
        if "device_map" in options:
            require("accelerate", "large")
        if self.spec.quantization in ("8bit", "4bit"):
            require("bitsandbytes", "large")
            options["quantization_config"] = transformers.BitsAndBytesConfig(
                load_in_8bit=self.spec.quantization == "8bit",
                load_in_4bit=self.spec.quantization == "4bit",
                bnb_4bit_quant_type="nf4",
                bnb_4bit_compute_dtype=self.dtype,
            )
        loader: Any = transformers.AutoModelForCausalLM if self.causal else transformers.AutoModel
        model, report = load_pretrained(
            loader, self.name, self.spec.revision, output_loading_info=True, **options
        )
        if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise HaludetError(
                f"{self.name} has no weights for {missing[0]}: use a complete checkpoint."
            )
        model.eval().requires_grad_(False)
        if "device_map" not in options:  # A device map would need accelerate, which is an extra.
            model.to(self.device)
        if self._changes:
            merge_low_rank(self.find_blocks(model), self._changes)
            model = model if self._mixed else model.to(self.dtype)
        reuse_freed_memory()
        return self.with_fast_kernels(model)

    def trainable_copy(self) -> Any:
        """The stock encoder in float32, for a recipe that fine-tunes it."""
        if self._is_quantized:
            raise HaludetError(
                f"{self.name} is already quantized: fine-tune the checkpoint that it was made from."
            )
        return load_pretrained(
            transformers.AutoModel, self.name, self.spec.revision, dtype=torch.float32
        )

    def with_fast_kernels(self, model: Any) -> Any:
        blocks, products = self.find_blocks(model), self.dtype if self._mixed else None
        is_plain = not (self.runtime.device_map or getattr(model, "is_quantized", False))
        if is_plain and (self._mixed or self.config.model_type == "deberta-v2"):
            if gives_stock_results(model, blocks, products):
                speed_up(model, self.layout.window, products)
            else:
                model.to(self.dtype)
        if self.spec.quantization == "int8":
            quantize(blocks)
        if self.runtime.compile:
            for block in blocks:
                for name, part in block.named_children():
                    if "mlp" in name or "norm" in name:
                        part.compile(dynamic=True)
        return model

    def find_blocks(self, model: Any) -> nn.ModuleList:
        # A multimodal model's vision tower may be as deep as its text model.
        body = model.get_decoder() if self.config.get_text_config() is not self.config else model
        lists = (part for part in body.modules() if isinstance(part, nn.ModuleList))
        return next((blocks for blocks in lists if len(blocks) == self.depth), nn.ModuleList())

    @cached_property
    def blocks(self) -> nn.ModuleList:
        return self.find_blocks(self.module)
