"""Training batches, and random crops of recent ones."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..models.brain_template import CLASSES, STRUCTURES

_BUFFER_LENGTH = 48
_DRAWS_PER_BATCH = 4
_CENTER_JITTER_CELLS = 4
# The hippocampus is the hardest structure that most users measure.
_STRUCTURE_WEIGHTS = np.array([3, 1, 1.2, 1.5, 1, 0.6, 0.6, 0.8])
_CAVITY, _CAVITY_CROP_PROBABILITY = CLASSES.index("cavity"), 0.6


@dataclass(frozen=True, eq=False)
class Batch:
    """The network's `inputs` (B, X, Y, Z, 32), and the classes, `targets` (B, X, Y, Z, 8)."""

    inputs: Tensor
    targets: Tensor


class CropSampler:
    """Crops of the batches from `synthesize_batch`, placed at random by `seed`.

    A crop around a structure costs a tenth of a hemisphere, and holds most of its errors.
    """

    def __init__(self, synthesize_batch: Callable[[], Batch], seed: int) -> None:
        self._synthesize_batch, self._rng = synthesize_batch, np.random.default_rng(seed)
        self._buffer: deque[Batch] = deque(maxlen=_BUFFER_LENGTH)
        self._draw_count = 0

    def draw_crops(self, size: int) -> Batch:
        """Return crops of at most `size` cells along each axis, of two recent batches."""
        inputs, targets = [], []
        for batch in self._draw_recent_batches():
            for sample_inputs, sample_targets in zip(batch.inputs, batch.targets, strict=True):
                box = self._draw_box(sample_targets[..., 0], size)
                inputs.append(sample_inputs[box])
                targets.append(sample_targets[box])
        return Batch(torch.stack(inputs), torch.stack(targets))

    def draw_scans(self) -> Batch:
        """Return the whole scans of two recent batches."""
        batches = self._draw_recent_batches()
        return Batch(
            torch.cat([batch.inputs for batch in batches]),
            torch.cat([batch.targets for batch in batches]),
        )

    def _draw_recent_batches(self) -> list[Batch]:
        if self._draw_count % _DRAWS_PER_BATCH == 0 or len(self._buffer) < 2 * _DRAWS_PER_BATCH:
            self._buffer.append(self._synthesize_batch())
        self._draw_count += 1
        return [self._buffer[index] for index in self._rng.integers(len(self._buffer), size=2)]

    def _draw_box(self, classes: Tensor, size: int) -> tuple[slice, ...]:
        probabilities = _STRUCTURE_WEIGHTS / _STRUCTURE_WEIGHTS.sum()
        cells = (classes == _CAVITY).nonzero()
        if not len(cells) or self._rng.random() > _CAVITY_CROP_PROBABILITY:
            cells = (classes == self._rng.choice(len(STRUCTURES), p=probabilities)).nonzero()
        shape = np.array(classes.shape)
        center = cells[self._rng.integers(len(cells))].cpu().numpy() if len(cells) else shape / 2
        start = center - size / 2 + self._rng.normal(0, _CENTER_JITTER_CELLS, 3)
        return tuple(slice(s, s + size) for s in start.clip(0, (shape - size).clip(0)).astype(int))
