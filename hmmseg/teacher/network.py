"""A pretrained encoder with two linear heads on each character: its tag, and its part of speech."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
lazy import torch
lazy import transformers
lazy from safetensors import SafetensorError, safe_open
lazy from safetensors.torch import save

from hmmseg.arrays import Ints
from hmmseg.atomic_write import open_atomic
from hmmseg.errors import ModelError, OptionError
from hmmseg.model.edge_scores import TAGS
from hmmseg.teacher.windows import WIDTH, WindowBatch
from hmmseg.text.characters import CODE_POINTS, normalize_characters

if not all(map(find_spec, ("torch", "transformers"))):
    raise ModelError(
        "a teacher needs torch and transformers, which the extra hmmseg[neural] installs; "
        "run pip install '.[neural]' in hmmseg's directory"
    )

FORMAT_VERSION = 1
FILE_NAME = "teacher.safetensors"
_MAX_INT8 = 127
_ZERO_POINT = 128

# For the marks that Chinese BERT's vocabulary lacks. It has no capitals either.
_FALLBACK_TOKENS = {"“": '"', "”": '"', "‘": "'", "’": "'", "—": "-", "…": "⋯"}


class Network(torch.nn.Module):
    """`header` holds the encoder's `config`, its `tokens` and `markers`, and the `tags`."""

    def __init__(self, header: dict[str, Any], encoder: transformers.PreTrainedModel) -> None:
        super().__init__()
        self.header, self.encoder = header, encoder
        shape = encoder.config.hidden_size, len(TAGS) + len(header["tags"])
        self.heads = torch.nn.utils.skip_init(torch.nn.Linear, *shape)
        for parameter in self.heads.parameters():
            torch.nn.init.zeros_(parameter)
        self._first, self._last, unknown = header["markers"]
        self._token_ids = np.full(CODE_POINTS, unknown, np.int32)
        self._token_ids[list(map(ord, header["tokens"]))] = list(header["tokens"].values())

    @classmethod
    def from_pretrained(cls, name: str, layers: int | None, tags: list[str]) -> Self:
        """Start from a model on the Hugging Face hub or in a directory, with heads of zeros."""
        try:
            with _suppress_logging(), torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(0)  # for any weights that the encoder lacks
                tokenizer = transformers.AutoTokenizer.from_pretrained(
                    name, trust_remote_code=False
                )
                config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
                depth = config.num_hidden_layers
                config.num_hidden_layers = min(layers or depth, depth)
                if layer_types := getattr(config, "layer_types", None):
                    config.layer_types = layer_types[: config.num_hidden_layers]
                encoder, loading = transformers.AutoModel.from_pretrained(
                    name,
                    config=config,
                    dtype=torch.float32,
                    trust_remote_code=False,
                    output_loading_info=True,
                )
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise ModelError(
                f"cannot load the encoder {name} ({str(error).splitlines()[0]}); give --encoder "
                "a BERT-like model's name on the Hugging Face hub, or its directory"
            ) from error
        if layers and layers > depth:
            raise OptionError(f"{name} has {depth} layers; give --layers at most that")
        markers = [tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.unk_token_id]
        if None in markers or getattr(config, "max_position_embeddings", 0) < WIDTH + 2:
            raise ModelError(
                f"{name} is not a BERT-like encoder for {WIDTH + 2} tokens; give another --encoder"
            )
        # The heads read each token's state, so the pooler is unused.
        if missing := sorted(key for key in loading["missing_keys"] if "pooler" not in key):
            raise ModelError(
                f"{name} has no weights for {len(missing)} tensors, such as {missing[0]}; "
                "give --encoder a model whose weights match its config.json"
            )
        header: dict[str, Any] = {
            "version": FORMAT_VERSION,
            "config": config.to_diff_dict(),
            "tokens": _map_character_tokens(tokenizer.get_vocab()),
            "markers": markers,
            "tags": tags,
        }
        return cls(header, encoder)

    @classmethod
    def load(cls, directory: str | os.PathLike[str]) -> Self:
        """Open a finished teacher."""
        path = os.path.join(directory, FILE_NAME)
        if not os.path.isfile(path):
            raise ModelError(
                f"{os.fspath(directory)} holds no finished teacher; "
                "make one, or finish it, with `hmmseg teacher`"
            )
        header, weights = read_header(path), read_tensors(path)
        config = transformers.AutoConfig.for_model(**header["config"])
        with torch.random.fork_rng(devices=[]):  # the host's random numbers stay as they were
            network = cls(header, transformers.AutoModel.from_config(config))
        network.load_state_dict(weights)
        return network

    def compute_coverage(self, codes: Ints) -> float:
        """Return the fraction of `codes` for which the encoder has a token."""
        ids = self._token_ids.take(normalize_characters(codes))
        return float(np.mean(ids != self.header["markers"][-1]))

    def forward(self, codes: Ints, batch: WindowBatch) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the logits of `TAGS` and of the parts of speech, at the owned characters."""
        rows, width = batch.positions.shape
        lengths = batch.filled.sum(axis=1)
        ids = np.full((rows, width + 2), self._first, np.int64)
        ids[:, 1:-1] = self._token_ids.take(normalize_characters(codes.take(batch.positions)))
        ids[np.arange(rows), lengths + 1] = self._last
        inputs, mask, owned = (
            torch.as_tensor(array, device=self.heads.weight.device)
            for array in (ids, np.arange(width + 2) < lengths[:, None] + 2, batch.owned)
        )
        states = self.encoder(input_ids=inputs, attention_mask=mask).last_hidden_state
        logits = self.heads(states[:, 1:-1][owned]).float()
        return logits[:, : len(TAGS)], logits[:, len(TAGS) :]


def select_device() -> tuple[torch.device, torch.dtype]:
    """Pick a GPU if there is one, and bfloat16 if the processor has instructions for it."""
    if torch.cuda.is_available():
        name, narrow = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
    elif torch.backends.mps.is_available():
        name, narrow = "mps", False
    else:
        name, narrow = "cpu", bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.device(name), torch.bfloat16 if narrow else torch.float32


def write_tensors(path: str, header: Mapping[str, Any], tensors: Mapping[str, Any]) -> None:
    """Write a safetensors file atomically."""
    content = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    with open_atomic(path) as file:
        file.write(save(content, {"hmmseg": json.dumps(header)}))


def read_header(path: str) -> dict[str, Any]:
    """Return the header that `write_tensors` stored."""
    with _open_tensors(path) as file:
        header: dict[str, Any] = json.loads((file.metadata() or {})["hmmseg"])
    if header["version"] > FORMAT_VERSION:
        raise ModelError(f"{path} was written by a later release; upgrade hmmseg")
    return header


def read_tensors(path: str) -> dict[str, torch.Tensor]:
    """Return the tensors that `write_tensors` stored."""
    with _open_tensors(path) as file:
        return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


@contextmanager
def _open_tensors(path: str) -> Iterator[Any]:
    try:
        with safe_open(path, "pt") as file:
            yield file
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise ModelError(
            f"{path} is truncated or corrupt ({error}); copy it again, or delete it and retrain"
        ) from error


def _map_character_tokens(vocabulary: Mapping[str, int]) -> dict[str, int]:
    tokens = {token: number for token, number in vocabulary.items() if len(token) == 1}
    capitals = {token.upper(): token for token in tokens if len(token.upper()) == 1}
    fallback_tokens = {
        missing: tokens[other]
        for missing, other in (capitals | _FALLBACK_TOKENS).items()
        if other in tokens
    }
    return dict(sorted((fallback_tokens | tokens).items()))


@contextmanager
def _suppress_logging() -> Iterator[None]:
    """transformers would list every pretrained weight that an encoder without its head drops."""
    logging = transformers.utils.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


class _IntegerLinear(torch.nn.Module):
    """Each token has its own scale, so its result does not depend on the rest of the batch."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        # Without VNNI, each pair of products is summed in 16 bits, so weights get only 7 bits.
        limit = _MAX_INT8 if torch.cpu.get_capabilities().get("avx512_vnni") else _MAX_INT8 // 2
        scales = _compute_row_scales(weights := linear.weight.detach(), limit)
        packed = torch.ops.onednn.qlinear_prepack((weights / scales).round().to(torch.int8), None)
        self._weights = packed, scales.ravel(), torch.zeros(len(scales), dtype=torch.int64)
        self._bias = torch.zeros(()) if linear.bias is None else linear.bias.detach()
        self._rounding_offset = torch.tensor(_ZERO_POINT + 0.5)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        scales = _compute_row_scales(rows := inputs.flatten(0, -2), _MAX_INT8)
        rows = torch.addcmul(self._rounding_offset, rows, scales.reciprocal()).to(torch.uint8)
        # After the weights: no bias, unscaled float output, and no activation.
        sums: torch.Tensor = torch.ops.onednn.qlinear_pointwise(
            rows, 1.0, _ZERO_POINT, *self._weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        torch.addcmul(self._bias, sums, scales, out=sums)
        return sums.reshape(*inputs.shape[:-1], -1)


def has_integer_instructions() -> bool:
    """Return whether this processor multiplies 8-bit integers faster than floats."""
    return bool(torch.cpu.get_capabilities().get("avx2")) and torch.backends.mkldnn.is_available()


def quantize_linear_layers(module: torch.nn.Module) -> None:
    """Replace every linear layer inside a module, for inference alone."""
    for name, child in module.named_children():
        if isinstance(child, torch.nn.Linear):
            setattr(module, name, _IntegerLinear(child))
        else:
            quantize_linear_layers(child)


def _compute_row_scales(rows: torch.Tensor, limit: int) -> torch.Tensor:
    """Return the (rows, 1) divisors that bring each row within ±`limit`."""
    return rows.abs().amax(1, keepdim=True).clamp_(min=1e-6).div_(limit)
