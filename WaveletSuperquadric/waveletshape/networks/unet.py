"""Inference of a residual 3D U-Net."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from .convolution import apply_pointwise, convolve, fold_blocks, unfold_blocks


@dataclass(frozen=True)
class UNetConfig:
    """The architecture.

    `widths` has the channel count of each level, finest first. Each cell has `input_count`
    inputs and `output_count` outputs.
    """

    widths: tuple[int, ...]
    input_count: int
    output_count: int

    def list_kernel_shapes(self) -> dict[str, tuple[int, ...]]:
        """Return each layer's kernel shape by name. The last axis is also its bias's length."""
        first = self.widths[0]
        shapes: dict[str, tuple[int, ...]] = {"stem": (3, 3, 3, self.input_count, first)}
        for level, width in enumerate(self.widths[1:], start=1):
            finer_width = self.widths[level - 1]
            shapes[f"down{level}"] = (8 * finer_width, width)
            for name in ("encoder", "decoder"):
                shapes[f"{name}{level}a"] = shapes[f"{name}{level}b"] = (3, 3, 3, width, width)
            shapes[f"up{level}"] = (width, 8 * finer_width)
        shapes["refine"] = (3, 3, 3, first, first)
        shapes["head"] = (first, self.output_count)
        return shapes


@dataclass(frozen=True, eq=False)
class UNet:
    """A trained network: its `config`, and a float32 (kernel, bias) in `layers` for each name."""

    config: UNetConfig
    layers: Mapping[str, tuple[Array, Array]]

    def predict(self, inputs: Array) -> Array:
        """Return the outputs (X, Y, Z, output_count) for `inputs` (X, Y, Z, input_count)."""
        depth = len(self.config.widths) - 1
        if any(size == 0 or size % 2**depth for size in inputs.shape[:3]):
            raise InputError(f"inputs must have multiples of {2**depth} cells; got {inputs.shape}.")
        features = _rectify(convolve(inputs.astype(np.float32), *self.layers["stem"]))
        skips = []
        for level in range(1, depth + 1):
            skips.append(features)
            features = apply_pointwise(fold_blocks(features, 2), *self.layers[f"down{level}"])
            features = self._apply_block(f"encoder{level}", _rectify(features))
        for level in range(depth, 0, -1):
            features = self._apply_block(f"decoder{level}", features)
            features = unfold_blocks(apply_pointwise(features, *self.layers[f"up{level}"]), 2)
            features += skips.pop()
            _rectify(features)
        features = _rectify(convolve(features, *self.layers["refine"]))
        return apply_pointwise(features, *self.layers["head"])

    def _apply_block(self, name: str, features: Array) -> Array:
        hidden = _rectify(convolve(features, *self.layers[f"{name}a"]))
        hidden = convolve(hidden, *self.layers[f"{name}b"])
        hidden += features
        return _rectify(hidden)


def _rectify(features: Array) -> Array:
    """ReLU, in place."""
    return np.maximum(features, np.float32(0), out=features)
