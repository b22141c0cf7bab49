"""The last stage: classifying voxels near the surface as inside or outside, and by subregion."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array, compute_dot_products, find_nearest_indices
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..data_terms.voxel_logits import VoxelLogitTerm
from ..fitting.embedding import round_coefficients
from ..fitting.solver import SolverStage, solve_map
from ..geometry.rasterization import compute_winding_numbers
from ..image.volume import Volume
from ..networks.perceptron import MultilayerPerceptron
from ..priors.prior import Prior
from ..shape.shape import Shape
from .deformable_template import DeformableTemplate
from .scale_space import RoiScaleSpace
from .vertex_features import PositionalEncoding
from .voxel_features import CentroidRelativeFeatures, VoxelFeatureExtractor

MAX_BAND_WIDTH = 8  # how many voxels the narrow band may grow from the surface
_MAX_LOGIT = 5.0  # also the magnitude for voxels outside the band
_MIN_LOGIT_MARGIN = 1.0  # the band grows past any voxel that agrees with the surface by less
_MIN_GROWTH_FRACTION = 0.03  # of the band's initial size; smaller growth ends the iteration
_MIN_PROXIMITY = 0.03
_CHUNK_SIZE = 1024


@dataclass(frozen=True, eq=False)
class VoxelStage:
    """Voxel classifiers on the features of one `extractor`.

    `structure_network` outputs the structure's logit, and `subregion_network`, if any, those of
    the subregions. Voxels are `resolution_mm` wide, or as thick as the scan's slices up to
    `slice_thickness_mm`. `surface_prior_weight` is the logit that the cascade's surface adds.
    `solver_stage` refits a compact structure on a grid twice as fine. `std_scale` calibrates the
    boundary's standard deviation.
    """

    extractor: VoxelFeatureExtractor
    structure_network: MultilayerPerceptron
    subregion_network: MultilayerPerceptron | None
    resolution_mm: float
    slice_thickness_mm: float
    surface_prior_weight: float
    solver_stage: SolverStage
    std_scale: float = 1.0

    @property
    def template(self) -> DeformableTemplate | None:
        """The template of a folded structure."""
        extractor = self.extractor
        return extractor.template if isinstance(extractor, CentroidRelativeFeatures) else None

    def refit_surface(
        self,
        scale_space: RoiScaleSpace,
        positional_encoding: PositionalEncoding,
        coarse_shape: Shape,
        laplace_scales: Array,
        *,
        progress: ProgressReporter = NO_PROGRESS,
    ) -> tuple[Shape, Array]:
        """Fit `coarse_shape` to the logits from `scale_space` and `positional_encoding`.

        Reports to `progress`. Returns the refined shape and its boundary's standard deviation (V,)
        in mm. That is the sum of three terms: the cascade's `laplace_scales` at the vertices of
        `coarse_shape`, the width of the logits' transition, and the distance between the surfaces.
        """
        logits = self.predict_logits(
            scale_space, positional_encoding, coarse_shape, progress=progress.select_range(0, 0.6)
        )
        logit_term, start = VoxelLogitTerm(logits), coarse_shape.on(coarse_shape.basis.refined)
        progress = progress.select_range(0.6, 1)
        if isinstance(self.extractor, CentroidRelativeFeatures):  # its logits may lie far away
            from ..fitting.folded_logits import fit_folded_logits  # imports SciPy

            biased = replace(logits, voxels=logits.voxels + logit_term.bias)
            shape = round_coefficients(fit_folded_logits(biased, start, progress=progress))
            coarse_indices = find_nearest_indices(shape.vertices, coarse_shape.vertices)
            origins = coarse_shape.vertices[coarse_indices]
        else:
            prior, schedule = Prior.around(start), [self.solver_stage]
            shape = round_coefficients(
                solve_map(start, [logit_term], prior, schedule, progress=progress)
            )
            coarse_indices = shape.basis.grid.find_nearest_vertices(coarse_shape.basis.grid)
            origins = start.vertices
        displacements = compute_dot_products(shape.vertices - origins, shape.normals)
        uncalibrated_std_mm = (
            laplace_scales[coarse_indices]
            + logit_term.compute_transition_widths(shape)
            + np.abs(displacements) / 2
        )
        return shape, self.std_scale * uncalibrated_std_mm

    def predict_logits(
        self,
        scale_space: RoiScaleSpace,
        positional_encoding: PositionalEncoding,
        shape: Shape,
        *,
        progress: ProgressReporter = NO_PROGRESS,
    ) -> Volume:
        """Return the structure's logits around `shape`, with `progress`.

        The network is evaluated on features from `scale_space` and `positional_encoding` in a
        narrow band, which grows wherever its voxels disagree with the surface. With a template,
        the band is its neighbourhood of the structure, however far that is from the surface.
        """
        extractor = self._register_template(scale_space, positional_encoding, shape, progress)
        warp = extractor.warp if isinstance(extractor, CentroidRelativeFeatures) else None
        grid_points = shape.vertices
        if warp:
            is_near = replace(warp.proximity, voxels=warp.proximity.voxels > _MIN_PROXIMITY)
            grid_points = np.vstack([grid_points, is_near.to_world(np.argwhere(is_near.voxels))])
        grid = self._create_grid(scale_space.crop, grid_points)
        in_crop = _compute_crop_mask(grid, scale_space.crop)
        inside = in_crop & (compute_winding_numbers(shape.mesh, grid) > 0)
        signs = np.where(inside, np.float32(1), np.float32(-1))
        surface_prior = (
            replace(grid, voxels=signs).resample_to_spacing(grid.spacing, self.resolution_mm).voxels
        )
        if warp:
            signs[:], band = -1, in_crop & is_near.sample_nearest(grid.compute_voxel_centres())
        else:
            band = in_crop & dilate_mask(inside) & dilate_mask(~inside)
        logits, visited = _MAX_LOGIT * signs, ~in_crop
        min_band_size = max(_MIN_GROWTH_FRACTION * np.count_nonzero(band), 1)
        for iteration in range(MAX_BAND_WIDTH):
            indices = np.column_stack(np.unravel_index(np.flatnonzero(band), band.shape))
            for chunk in np.array_split(indices, len(indices) // _CHUNK_SIZE + 1):
                voxel_indices, points = tuple(chunk.T), grid.to_world(chunk)
                features = extractor.extract_features(
                    scale_space, positional_encoding, shape, points
                )
                predicted = self.structure_network.compute_activations(features)[-1][:, 0]
                combined = predicted + self.surface_prior_weight * surface_prior[voxel_indices]
                logits[voxel_indices] = combined.clip(-_MAX_LOGIT, _MAX_LOGIT)
                progress.update(iteration / MAX_BAND_WIDTH)
            visited |= band
            band = dilate_mask(band & (logits * signs < _MIN_LOGIT_MARGIN)) & ~visited
            if np.count_nonzero(band) < min_band_size:
                break
        return replace(grid, voxels=logits)

    def predict_subregions(
        self, scale_space: RoiScaleSpace, positional_encoding: PositionalEncoding, shape: Shape
    ) -> Volume | None:
        """Return the subregion index, from 0, of every voxel in and around `shape`.

        The features come from `scale_space` and `positional_encoding`. Returns None if the model
        has no subregions.
        """
        if self.subregion_network is None:
            return None
        extractor = self._register_template(scale_space, positional_encoding, shape, NO_PROGRESS)
        fine_grid = self._create_grid(scale_space.crop, shape.vertices)
        # Borders between subregions are smooth, so every third voxel is enough.
        strides = np.where(fine_grid.spacing < 2 * self.resolution_mm, 3, 1)
        grid = fine_grid.resample_to_spacing(strides * fine_grid.spacing)
        mask = dilate_mask(compute_winding_numbers(shape.mesh, grid) > 0)
        features = extractor.extract_features(
            scale_space, positional_encoding, shape, grid.to_world(np.argwhere(mask))
        )
        score_maps = []
        for logits in self.subregion_network.compute_activations(features)[-1].T:
            grid.voxels[mask] = 1 + np.tanh(logits / 2)
            # A wide Gaussian of low weight extends each subregion to where a correction may go.
            extended = grid.resample_to_spacing(grid.spacing, shape.radius / 2).voxels
            scores = replace(grid, voxels=grid.voxels + 1e-3 * extended)
            score_maps.append(scores.resample_to_spacing(fine_grid.spacing))
        labels = np.stack([scores.voxels for scores in score_maps], axis=-1).argmax(axis=-1)
        return replace(score_maps[0], voxels=labels.astype(np.uint8))

    def _register_template(
        self,
        scale_space: RoiScaleSpace,
        positional_encoding: PositionalEncoding,
        shape: Shape,
        progress: ProgressReporter,
    ) -> VoxelFeatureExtractor:
        if not isinstance(self.extractor, CentroidRelativeFeatures):
            return self.extractor
        return self.extractor.register_template(
            scale_space.crop, positional_encoding.mean, shape, progress=progress.select_range(0, 0)
        )

    def _create_grid(self, crop: Volume, points: Array) -> Volume:
        """Return zeros around RAS `points`, on the voxel centres of `crop` where spacings allow."""
        ratios = crop.spacing.clip(self.resolution_mm, self.slice_thickness_mm) / crop.spacing
        strides = np.rint(ratios).clip(1) / np.rint(1 / ratios).clip(1)
        grid = Volume(np.empty(0), crop.affine * [*strides, 1])
        indices = grid.to_index(points)
        margin = np.ceil(MAX_BAND_WIDTH * self.resolution_mm / grid.spacing)
        first_index = np.floor(indices.min(axis=0).round(3)) - margin
        size = np.ceil(indices.max(axis=0).round(3)) + margin - first_index + 1
        affine = grid.affine.copy()
        affine[:3, 3] = grid.to_world(first_index)
        return Volume(np.zeros(size.astype(int), np.float32), affine)


def dilate_mask(mask: Array) -> Array:
    """Return the binary dilation of `mask` (I, J, K) by its six face neighbours.

    This is `scipy.ndimage.binary_dilation`, but faster and without the slow import.
    """
    dilated = mask.copy()
    for axis in range(3):
        source, target = np.moveaxis(mask, axis, 0), np.moveaxis(dilated, axis, 0)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return dilated


def _compute_crop_mask(grid: Volume, crop: Volume) -> Array:
    """Return which voxels of `grid`, which has the axes of `crop`, lie in it.

    All others count as outside the structure.
    """
    origin, strides = crop.to_index(grid.affine[:3, 3]) + 0.5, grid.spacing / crop.spacing
    masks = []
    for axis, size in enumerate(crop.voxels.shape):
        coordinates = origin[axis] + strides[axis] * np.arange(grid.voxels.shape[axis])
        masks.append((coordinates > 0) & (coordinates < size))
    return masks[0][:, None, None] & masks[1][:, None] & masks[2]
