"""The batched twin of `models.tissue_features`, which keeps the voxels on their device."""

import numpy as np
import torch
from torch import Tensor

from ..core.arrays import Array
from ..models import tissue_features
from ..models.brain_template import INTENSITY_LIMITS
from .operations import fold_voxels


class TissueFeatureEncoder:
    """Computes the network's inputs by the deep `atlas` (X / 2, Y / 2, Z / 2, 11), on `device`."""

    def __init__(self, atlas: Array, device: torch.device) -> None:
        self._weights = torch.tensor(tissue_features.compute_histogram_weights(atlas)).to(device)
        self._priors = torch.tensor(tissue_features.compute_prior_features(atlas)).to(device)

    def encode_images(self, images: Tensor, in_view: Tensor) -> Tensor:
        """Return `compute_tissue_features` of each of `images` (B, X, Y, Z) and `in_view`."""
        positions = (images - INTENSITY_LIMITS[0]) / tissue_features.BIN_WIDTH
        bins = positions.round().masked_fill(images == 0, tissue_features.STRIPPED_BIN)
        bins = bins.masked_fill(~in_view, tissue_features.OUTSIDE_FOV_BIN)
        bins, count = fold_voxels(bins.long()), len(images)
        counts = images.new_zeros(count, 3, tissue_features.OUTSIDE_FOV_BIN + 1).scatter_add(
            2,
            bins[..., 0].reshape(count, 1, -1).expand(-1, 3, -1),
            self._weights.expand(count, -1, -1),
        )
        tables = np.array([tissue_features.tabulate_features(row) for row in counts.cpu().numpy()])
        samples = torch.arange(count, device=images.device).view(-1, 1, 1, 1, 1)
        features = torch.from_numpy(tables).to(images.device)[samples, bins].flatten(4)
        return torch.cat([features, self._priors.expand(count, -1, -1, -1, -1)], dim=4)
