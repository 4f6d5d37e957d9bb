"""Fine-tune a teacher on corpora, with checkpoints from which an interrupted run resumes."""

import hashlib
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from math import ceil
from typing import Any, NamedTuple

import numpy as np
lazy import torch
lazy from torch.nn.functional import cross_entropy

from hmmseg.arrays import Array, Ints
from hmmseg.atomic_write import check_writable
from hmmseg.corpus.files import Source
from hmmseg.corpus.labeled_text import NO_TAG, LabeledText
from hmmseg.corpus.reader import Corpora, read_corpora
from hmmseg.errors import ModelError, OptionError
from hmmseg.model.terms import combine_terms
from hmmseg.progress import Progress, ignore_progress
from hmmseg.teacher.network import (
    FILE_NAME,
    Network,
    read_header,
    read_tensors,
    select_device,
    write_tensors,
)
from hmmseg.teacher.windows import Windows
from hmmseg.text.characters import NEWLINE

UNTAGGED = -1
CHECKPOINT_SECONDS = 120
CHECKPOINT_NAME = "checkpoint.safetensors"

# By default a small corpus is repeated until the network has seen this many characters.
_MIN_TRAINING_CHARACTERS = 500_000
_MAX_EPOCHS = 10

_BATCH_SIZE = 1024
_LEARNING_RATE = 1e-4
# The heads are untrained, and the encoder is pretrained.
_HEAD_LEARNING_RATE = 1e-3
_WARM_UP = 0.04
# With more unknown tokens, the encoder is for another language, or its tokenizer is missing.
_MIN_COVERAGE = 0.8
# Parts of speech are the harder task, and would otherwise dominate the boundary loss.
_POS_WEIGHT = 0.5


class Examples(NamedTuple):
    """Lines of text, with each character's index in `TAGS` and its part of speech or UNTAGGED."""

    codes: Ints
    tags: Ints
    parts_of_speech: Ints


@torch.enable_grad()
def fit_network(
    network: Network, examples: Examples, epochs: int, checkpoint: str, progress: Progress
) -> None:
    """Train in place, from the `checkpoint` file if that comes from the same run."""
    device, precision = select_device()
    network.to(device).eval()  # no dropout: a few epochs do not overfit, and it is slow
    # Frozen embeddings keep the characters that the corpus lacks consistent with the others.
    network.encoder.get_input_embeddings().requires_grad_(False)
    groups = [
        {"params": [p for p in part.parameters() if p.requires_grad], "peak": rate}
        for part, rate in ((network.encoder, _LEARNING_RATE), (network.heads, _HEAD_LEARNING_RATE))
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    # Where each word is one character, as in entity labelling, the boundary tag is constant.
    # Fitting it would erase much of what the encoder knows about each character.
    boundary_weight = float(np.ptp(examples.tags) > 0)
    windows, random = Windows(examples.codes), np.random.default_rng(0)
    steps = [group for _ in range(epochs) for group in windows.group_by_length(_BATCH_SIZE, random)]

    done, saved_at = _load_checkpoint(network, optimizer, checkpoint), time.monotonic()
    try:
        while done < len(steps):
            progress("fine-tuning", done, len(steps))
            warm_up = (done + 1) / ceil(_WARM_UP * len(steps))
            for group in optimizer.param_groups:
                group["lr"] = group["peak"] * min(warm_up, 1 - done / len(steps))
            batch = windows.build_batch(steps[done])
            with torch.autocast(device.type, precision, enabled=precision != torch.float32):
                tag_logits, pos_logits = network(examples.codes, batch)
            positions = batch.positions[batch.owned]
            _compute_loss(examples, positions, tag_logits, pos_logits, boundary_weight).backward()
            optimizer.step()
            done += 1
            optimizer.zero_grad()
            if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                _save_checkpoint(network, optimizer, checkpoint, done)
                saved_at = time.monotonic()
    except KeyboardInterrupt, SystemExit:
        _save_checkpoint(network, optimizer, checkpoint, done)
        raise


def _compute_loss(
    examples: Examples,
    positions: Ints,
    tag_logits: torch.Tensor,
    pos_logits: torch.Tensor,
    boundary_weight: float,
) -> torch.Tensor:
    tags, parts = (
        torch.as_tensor(labels[positions].astype(np.int64), device=tag_logits.device)
        for labels in (examples.tags, examples.parts_of_speech)
    )
    loss = boundary_weight * cross_entropy(tag_logits, tags, reduction="sum")
    if pos_logits.numel():
        loss += _POS_WEIGHT * cross_entropy(
            pos_logits, parts, ignore_index=UNTAGGED, reduction="sum"
        )
    return loss / _BATCH_SIZE


def _save_checkpoint(
    network: Network, optimizer: torch.optim.Optimizer, path: str, step: int
) -> None:
    moments = {
        f"{index}:{name}": tensor
        for index, state in optimizer.state_dict()["state"].items()
        for name, tensor in state.items()
    }
    write_tensors(path, network.header | {"step": step}, network.state_dict() | moments)


def _load_checkpoint(network: Network, optimizer: torch.optim.Optimizer, path: str) -> int:
    """Restore what `_save_checkpoint` wrote, and give the number of steps done."""
    if not os.path.exists(path) or not _is_same_run(header := read_header(path), network.header):
        return 0
    tensors, saved = read_tensors(path), optimizer.state_dict()
    for key in [key for key in tensors if ":" in key]:
        index, name = key.split(":")
        saved["state"].setdefault(int(index), {})[name] = tensors.pop(key)
    network.load_state_dict(tensors)
    optimizer.load_state_dict(saved)
    return int(header["step"])


def train_teacher(
    corpora: Corpora,
    folder: Source,
    *,
    encoder: Source = "google-bert/bert-base-chinese",
    layers: int | None = None,
    epochs: int | None = None,
    join_names: bool = False,
    format: str | None = None,
    field: str | None = None,
    encoding: str = "utf-8",
    terms: str | None = None,
    progress: Progress = ignore_progress,
) -> dict[str, Any]:
    """Fine-tune an encoder for boundaries and parts of speech, and give the run's settings.

    The same call resumes an interrupted one, and does nothing after a finished one.

    Args:
        corpora: As for `train`, and so are `join_names`, `format`, `field`, `encoding`,
            `terms` and `progress`.
        folder: The output directory.
        encoder: A BERT-like model's name on the Hugging Face hub, or its directory.
        layers: How many of the encoder's layers to keep. By default, all.
        epochs: Passes over the corpus. By default one, or more if the corpus is small.
    """
    if min(1 if count is None else count for count in (layers, epochs)) < 1:
        raise OptionError("layers and epochs must each be at least 1")
    path, checkpoint = (os.path.join(folder, name) for name in (FILE_NAME, CHECKPOINT_NAME))
    check_writable(path, new_directories=True)
    texts = [*read_corpora(corpora, format, encoding, join_names, progress, field=field)]
    texts = [text for text in texts if text.source.is_segmented]
    if not texts:
        raise OptionError("there is no segmented corpus to train on; give at least one file")
    examples, tags = _build_examples(LabeledText.concatenate(texts))
    epochs = epochs or min(_MAX_EPOCHS, ceil(_MIN_TRAINING_CHARACTERS / len(examples.codes)))

    progress("loading the encoder", 0, None)
    name = os.fspath(encoder)
    network = Network.from_pretrained(name, layers, tags)
    if (
        coverage := network.compute_coverage(examples.codes[examples.codes != NEWLINE])
    ) < _MIN_COVERAGE:
        raise ModelError(
            f"the tokenizer of {name} has a token for only {coverage:.0%} of the corpus's "
            "characters; give --encoder a Chinese model, with its tokenizer files"
        )
    network.header["run"] = run = {
        # Models record this, and a path would disclose their author's directories.
        "encoder": os.path.basename(os.path.abspath(name)) if os.path.isdir(name) else name,
        "layers": network.encoder.config.num_hidden_layers,
        "epochs": epochs,
        "join_names": join_names,
        "text": _compute_digest(examples),
    }
    if os.path.isdir(name):  # unlike a name on the hub, a directory's does not identify the weights
        run["start"] = _compute_digest(tensor.numpy() for tensor in network.state_dict().values())
    sources = [{"name": text.source.name} for text in texts]
    if all_terms := combine_terms({"terms": terms or [], "sources": sources}):
        run["terms"] = all_terms
    finished = read_header(path) if os.path.exists(path) else {}
    if _is_same_run(finished, network.header):
        if finished["run"] != run:  # only the terms differ
            write_tensors(path, network.header, read_tensors(path))
    else:
        os.makedirs(folder, exist_ok=True)
        fit_network(network, examples, epochs, checkpoint, progress)
        write_tensors(path, network.header, network.state_dict())
        with suppress(FileNotFoundError):
            os.remove(checkpoint)
    return run


def _is_same_run(stored: dict[str, Any], header: dict[str, Any]) -> bool:
    """Whether two headers describe the same training. Terms do not affect the weights."""
    first, second = (each.get("run", {}) | {"terms": None} for each in (stored, header))
    return bool(stored.get("tags") == header["tags"] and first == second)


def _compute_digest(arrays: Iterable[Array]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()


def _build_examples(text: LabeledText) -> tuple[Examples, list[str]]:
    names = sorted(set(text.tag_names) - {NO_TAG})
    numbers = [UNTAGGED if name == NO_TAG else names.index(name) for name in text.tag_names]
    return Examples(
        text.codes, text.compute_edges() & 3, np.array(numbers, np.int16)[text.tags]
    ), names
