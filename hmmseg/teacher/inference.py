"""Run a finished teacher over text."""

import os
from typing import Any

import numpy as np
lazy import torch

from hmmseg.arrays import Ints
from hmmseg.model.edge_scores import TAGS
from hmmseg.teacher.network import (
    Network,
    has_integer_instructions,
    quantize_linear_layers,
    select_device,
)
from hmmseg.teacher.scores import TeacherScores
from hmmseg.teacher.windows import Windows

# In characters. A CPU is fastest while a batch fits in its cache, and a GPU needs more to be busy.
_CPU_BATCH_SIZE, _GPU_BATCH_SIZE = 512, 16_384


class Teacher:
    """Holds no state between calls. It pickles as its directory."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = os.path.abspath(directory)
        device, precision = select_device()
        self._network = Network.load(directory).eval()
        if device.type == "cpu" and has_integer_instructions():
            quantize_linear_layers(self._network.encoder)
        else:
            self._network.to(device, precision)
        self._batch_size = _CPU_BATCH_SIZE if device.type == "cpu" else _GPU_BATCH_SIZE
        self.tags: list[str] = self._network.header["tags"]
        self.run: dict[str, Any] = self._network.header["run"]
        """What it was trained from, and how."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Teacher, (self.directory,)

    def predict_scores(self, codes: Ints) -> TeacherScores:
        """Score a text that ends with a line end."""
        teacher_scores = TeacherScores(
            np.zeros((len(codes), len(TAGS)), np.float16), np.full(len(codes), -1, np.int16)
        )
        windows = Windows(codes)
        with torch.inference_mode():
            for batch in map(windows.build_batch, windows.group_by_length(self._batch_size)):
                tags, parts = self._network(codes, batch)
                positions = batch.positions[batch.owned]
                teacher_scores.tags[positions] = tags.log_softmax(1).cpu().numpy()
                if self.tags:
                    teacher_scores.parts_of_speech[positions] = parts.argmax(1).cpu().numpy()
        return teacher_scores
