"""One stage of the regression cascade, which predicts the springs of eq. 18 at the vertices."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array, compute_norms
from ..data_terms.springs import EFFECTIVE_SAMPLE_COUNT, Springs
from ..fitting.solver import SolverStage
from ..networks.perceptron import MultilayerPerceptron
from ..shape.shape import Shape
from .scale_space import RoiScaleSpace
from .vertex_features import PositionalEncoding, VertexFeatureExtractor

# Tangential over normal stiffness, for a stage that predicts only the signed distance.
_TANGENTIAL_STIFFNESS_RATIO = 0.1


@dataclass(frozen=True, eq=False)
class CascadeStage:
    """A feature `extractor`, a regression `network`, and the `solver_stage` that fits its output.

    The network predicts either the offset to the corresponding vertex (3 values) or the signed
    distance to the boundary along the normal (1 value), in units of `output_scale_mm`. It is
    evaluated at every `vertex_stride`-th vertex.
    """

    extractor: VertexFeatureExtractor
    network: MultilayerPerceptron
    output_scale_mm: float
    vertex_stride: int
    solver_stage: SolverStage

    def predict_displacements(
        self, scale_space: RoiScaleSpace, positional_encoding: PositionalEncoding, shape: Shape
    ) -> tuple[Array, Array, Array]:
        """Evaluate the network on `shape` in `scale_space`, with the model's `positional_encoding`.

        Returns the vertex indices (n,), their RAS displacements (n, 3) and their Laplace scales
        (n,), both in mm.
        """
        indices = np.arange(0, len(shape.vertices), self.vertex_stride)
        frames = self.extractor.compute_frames(shape, indices)
        features = self.extractor.extract_features(
            scale_space, positional_encoding, shape, indices, shape.local_vertices[indices], frames
        )
        values, laplace_scales = self.network.predict_with_scale(features)
        local_displacements = np.einsum("nij,nj->ni", frames[..., -values.shape[1] :], values)
        displacements = local_displacements @ shape.frame.T
        return indices, self.output_scale_mm * displacements, self.output_scale_mm * laplace_scales

    @property
    def predicts_signed_distance(self) -> bool:
        """Whether the network outputs one value and its scale, rather than an offset."""
        return len(self.network.biases[-1]) == 2


@dataclass(frozen=True, eq=False)
class RegressionTerm:
    """The data term of one `stage` on the image in `scale_space`."""

    stage: CascadeStage
    positional_encoding: PositionalEncoding
    scale_space: RoiScaleSpace

    def compute_springs(self, shape: Shape) -> Springs:
        """Return springs from vertices of `shape` to their predicted positions (eq. 18)."""
        indices, displacements, laplace_scales = self.stage.predict_displacements(
            self.scale_space, self.positional_encoding, shape
        )
        areas = shape.area_weights[indices]
        normal_stiffness = EFFECTIVE_SAMPLE_COUNT * areas / areas.sum() / laplace_scales**2
        tangential_stiffness = normal_stiffness
        if self.stage.predicts_signed_distance:
            tangential_stiffness = _TANGENTIAL_STIFFNESS_RATIO * normal_stiffness
        targets = shape.vertices[indices] + displacements
        return Springs.from_vertices(
            indices, targets, shape.normals[indices], normal_stiffness, tangential_stiffness
        )

    def predict_residuals(self, shape: Shape) -> tuple[Array, float]:
        """Evaluate the stage's network on `shape` without moving it.

        Returns the predicted Laplace scale per vertex (V,) and the area-weighted mean length of
        the predicted displacements, both in mm. On a true boundary the predictions are consistent
        and the mean is small; a large mean indicates that the fit has not converged.
        """
        # The vertices that the surface was just fitted to have the smallest residuals: add others.
        dense_stage = replace(self.stage, vertex_stride=min(self.stage.vertex_stride, 2))
        indices, displacements, laplace_scales = dense_stage.predict_displacements(
            self.scale_space, self.positional_encoding, shape
        )
        residual_mm = np.average(compute_norms(displacements), weights=shape.area_weights[indices])
        # Vertices are numbered along their rings, so a skipped one lies between evaluated ones.
        vertex_scales = np.interp(np.arange(len(shape.vertices)), indices, laplace_scales)
        return vertex_scales, float(residual_mm)
