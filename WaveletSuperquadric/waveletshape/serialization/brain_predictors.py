"""A `BrainPredictor` as named arrays. The model's format version fixes their layout."""

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..io.validation import validate_array, validate_range
from ..models.brain_predictor import BrainPredictor
from ..models.brain_template import ATLAS_CLASS_COUNT, BLOCK_SIZE, HEMISPHERE_GRID, SEGMENTER_CONFIG
from ..models.head_registration import HEAD_TISSUES, LEVEL_SIGMAS_MM, AtlasLevel, HeadAtlas
from ..networks.unet import UNet
from .predictors import ArrayReader


def encode_brain_predictor(predictor: BrainPredictor) -> dict[str, Array]:
    """Return the arrays of `predictor`, most in float16.

    The deep atlas is stored as the roots of its probabilities, in 255 steps.
    """
    arrays = {
        f"network/{name}/{part}": values
        for name, layer in predictor.network.layers.items()
        for part, values in zip(("kernel", "bias"), layer, strict=True)
    }
    for index, level in enumerate(predictor.head_atlas.levels):
        parts = {"points": level.points, "priors": level.priors, "gradients": level.gradients}
        arrays |= {f"head/{index}/{part}": values for part, values in parts.items()}
    for key, values in arrays.items():
        if not (np.abs(values) <= np.finfo(np.float16).max).all():
            raise InputError(f"{key} has values outside float16's range: train again.")
    return {key: values.astype(np.float16) for key, values in arrays.items()} | {
        "head/icv_mm3": np.array([predictor.head_atlas.icv_mm3]),
        "deep_atlas": (255 * np.sqrt(predictor.deep_atlas)).round().astype(np.uint8),
    }


def decode_brain_predictor(read_array: ArrayReader) -> BrainPredictor:
    """Invert `encode_brain_predictor`, with `read_array` giving an array by name."""
    layers = {
        name: (
            validate_array(read_array(f"network/{name}/kernel"), *shape, dtype=np.float32),
            validate_array(read_array(f"network/{name}/bias"), shape[-1], dtype=np.float32),
        )
        for name, shape in SEGMENTER_CONFIG.list_kernel_shapes().items()
    }
    shape = (*HEMISPHERE_GRID.rescale(BLOCK_SIZE).shape, ATLAS_CLASS_COUNT)
    deep_atlas = validate_array(read_array("deep_atlas"), *shape, dtype=np.float32) ** 2 / 255**2
    return BrainPredictor(UNet(SEGMENTER_CONFIG, layers), decode_head_atlas(read_array), deep_atlas)


def decode_head_atlas(read_array: ArrayReader) -> HeadAtlas:
    """Return only the head atlas, with `read_array` giving an array by name."""
    levels = []
    for index in range(len(LEVEL_SIGMAS_MM)):
        points = validate_array(read_array(f"head/{index}/points"), None, 3, dtype=np.float32)
        shape = len(points), len(HEAD_TISSUES)
        priors = validate_array(read_array(f"head/{index}/priors"), *shape, dtype=np.float32)
        gradients = validate_array(
            read_array(f"head/{index}/gradients"), *shape, 3, dtype=np.float32
        )
        levels.append(AtlasLevel(points, priors, gradients))
    (icv_mm3,) = validate_array(read_array("head/icv_mm3"), 1)
    return HeadAtlas(tuple(levels), validate_range(icv_mm3, 1, 1e8))
