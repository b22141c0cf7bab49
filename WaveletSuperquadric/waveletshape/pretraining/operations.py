"""Batched random numbers and image operations. Images are float32 (B, X, Y, Z).

Every sample of a batch takes the same code path, and a zero strength switches an effect off.
"""

import math
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from ..models.brain_template import TemplateGrid


class RandomSource:
    """Seeded random tensors on `device`, whose first axis has length `batch_size`."""

    def __init__(self, seed: int, batch_size: int, device: torch.device) -> None:
        self.batch_size, self.device = batch_size, device
        self.generator = torch.Generator(device).manual_seed(seed)

    def draw_uniform(self, low: float, high: float, shape: Sequence[int] = (1, 1, 1)) -> Tensor:
        """Return values (B, *shape) from `low` to `high`. The default `shape` suits images."""
        values = torch.empty((self.batch_size, *shape), device=self.device)
        return values.uniform_(low, high, generator=self.generator)

    def draw_normal(self, shape: Sequence[int]) -> Tensor:
        """Return standard normal values (B, *shape) for `shape`."""
        return torch.randn((self.batch_size, *shape), device=self.device, generator=self.generator)

    def draw_flag(self, probability: float, shape: Sequence[int] = (1, 1, 1)) -> Tensor:
        """Return booleans (B, *shape) for `shape`, each true with `probability`."""
        return self.draw_uniform(0, 1, shape) < probability

    def draw_index(self, count: int, shape: Sequence[int] = (1, 1, 1)) -> Tensor:
        """Return integers (B, *shape) for `shape`, from 0 to `count` - 1."""
        size = (self.batch_size, *shape)
        return torch.randint(count, size, device=self.device, generator=self.generator)

    def draw_direction(self) -> Tensor:
        """Return uniformly distributed unit vectors (B, 3)."""
        return functional.normalize(self.draw_normal((3,)), dim=1)

    def draw_rotation(self, angles: Tensor) -> Tensor:
        """Return matrices (B, 3, 3) that rotate by `angles` (B, 1, 1) radians about random axes."""
        identity = torch.eye(3, device=self.device)
        cross = torch.linalg.cross(identity[None], self.draw_direction()[:, None])
        return identity + angles.sin() * cross + (1 - angles.cos()) * cross @ cross

    def draw_field(self, shape: Sequence[int], sigma: float) -> Tensor:
        """Return unit-variance noise (B, *shape) for `shape`, smoothed over `sigma` voxels."""
        bases = [_get_gaussian_basis(size, sigma, self.device) for size in shape]
        return apply_separable(self.draw_normal([basis.shape[2] for basis in bases]), bases)


@cache
def get_constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """Return `values` as a tensor on `device`, cached because a transfer waits for the GPU."""
    return torch.tensor(values, device=device)


@cache
def get_grid_points(grid: TemplateGrid, device: torch.device) -> Tensor:
    """Return the voxel centres (3, X, Y, Z) of `grid` in template mm, on `device`."""
    axes = [
        torch.arange(size, device=device) * grid.spacing_mm + float(origin)
        for size, origin in zip(grid.shape, grid.affine[:3, 3], strict=True)
    ]
    return torch.stack(torch.meshgrid(*axes, indexing="ij"))


def apply_separable(images: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """Multiply each spatial axis of `images` by its entry (B or 1, new, old) of `matrices`."""
    first, second, third = matrices
    batch_size, _, size_y, size_z = images.shape
    images = (first @ images.flatten(2)).view(batch_size, -1, size_y, size_z)
    images = second[:, None] @ images
    return (images.flatten(1, 2) @ third.mT).view(*images.shape[:3], -1)


def blur_images(images: Tensor, sigmas: Tensor | float) -> Tensor:
    """Smooth `images` by Gaussians of `sigmas` voxels: one number, (B, 1, 1, 1) or (B, 3, 1, 1)."""
    if not isinstance(sigmas, Tensor):
        sigmas = images.new_full((1, 1, 1, 1), sigmas)
    matrices = []
    for size, sigma in zip(images.shape[1:], sigmas.expand(-1, 3, 1, 1).unbind(1), strict=True):
        indices = torch.arange(size, device=images.device)
        matrices.append((-0.5 * ((indices[:, None] - indices) / sigma) ** 2).softmax(dim=2))
    return apply_separable(images, matrices)


def shift_images(images: Tensor, direction: Tensor, distances: Tensor) -> Tensor:
    """Sample `images` at each voxel plus `distances` times `direction` (B, 3), in voxels.

    `distances` is (B, 1, 1, 1) or (B, X, Y, Z). The border continues outside the image.
    """
    if not distances.any():
        return images
    shape = tuple(images.shape[1:])
    scales = get_constant(tuple(2 / size for size in shape), images.device)
    steps = (direction * scales).flip(1)[:, None, None, None]
    grid = torch.addcmul(_get_identity_grid(shape, images.device), distances[..., None], steps)
    return functional.grid_sample(
        images[:, None], grid, padding_mode="border", align_corners=False
    )[:, 0]


def project_voxels(shape: Sequence[int], direction: Tensor) -> Tensor:
    """Return the coordinate (B, *shape) along `direction` (B, 3), in voxels from the centre."""
    points = get_grid_points(TemplateGrid(tuple(shape), 1.0, (0, 0, 0)), direction.device)
    return transform_vectors(direction[:, None], points[None])[:, 0]


def transform_vectors(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Multiply `vectors` (B or 1, 3, X, Y, Z) by `matrices` (B, n, 3), giving (B, n, X, Y, Z)."""
    # Elementwise, because a GPU's TF32 matrix product rounds coordinates to 0.1 mm.
    columns = matrices[..., None, None, None].unbind(2)
    result = columns[0] * vectors[:, :1]
    return result.addcmul_(columns[1], vectors[:, 1:2]).addcmul_(columns[2], vectors[:, 2:])


def look_up(tables: Tensor, indices: Tensor) -> Tensor:
    """Return each sample's entry of `tables` (B, n) at its `indices` (B, X, Y, Z)."""
    return tables.gather(1, indices.flatten(1)).view(indices.shape)


def fold_voxels(images: Tensor) -> Tensor:
    """Return `images` by blocks (B, X / 2, Y / 2, Z / 2, 8), in the order of `fold_blocks`."""
    return images.unfold(1, 2, 2).unfold(2, 2, 2).unfold(3, 2, 2).flatten(4)


def sum_voxels(images: Tensor) -> Tensor:
    """Return the sum (B, 1, 1, 1) of each of `images`."""
    return images.sum(dim=(1, 2, 3), keepdim=True, dtype=torch.float32)


@cache
def _get_gaussian_basis(size: int, sigma: float, device: torch.device) -> Tensor:
    centers = (torch.arange(math.ceil(size / sigma / 1.5) + 3, device=device) - 1) * 1.5 * sigma
    distances = (torch.arange(size, device=device)[:, None] - centers) / sigma
    return functional.normalize((-0.5 * distances**2).exp(), dim=1)[None]


@cache
def _get_identity_grid(shape: tuple[int, ...], device: torch.device) -> Tensor:
    identity = torch.eye(3, 4, device=device)[None]
    return functional.affine_grid(identity, [1, 1, *shape], align_corners=False)
