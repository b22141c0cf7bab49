"""Synthetic shapes and scans with known ground truth."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from waveletshape.geometry import quaternions
from waveletshape.image.volume import Volume
from waveletshape.priors.prior import Prior
from waveletshape.shape.grid import Grid
from waveletshape.shape.shape import Shape
from waveletshape.shape.superquadric import Superquadric
from waveletshape.shape.wavelets import WaveletBasis

SMALL_BASIS = WaveletBasis(Grid(16, 16))


def compute_dice(first, second):
    """Return the Dice coefficient of the boolean arrays `first` and `second`."""
    return 2 * np.sum(first & second) / (first.sum() + second.sum())


def make_random_shape(seed=0, basis=SMALL_BASIS, amplitude=0.05):
    """Return a bent, rotated superquadric with a random displacement at every level of `basis`.

    The displacement is drawn from `seed`; its `amplitude` is a fraction of the shape's radius.
    """
    superquadric = Superquadric((6.0, 9.0, 17.0), (0.7, 1.3), (0.02, -0.015))
    rotation = quaternions.from_rotation_vector([0.4, -0.7, 0.3])
    mean = Shape.from_superquadric(basis, superquadric, (3, -20, 11), rotation)
    sample = Prior.around(mean, degree=4, amplitude=amplitude).sample(seed)
    return Shape(basis, mean.centre, rotation, superquadric, sample.coefficients)


def make_empty_volume(size=(44, 56, 40), spacing=(1, 1, 1), centre=(0, 0, 0)):
    """Return an axis-aligned volume of `size` zeros, with `spacing` and `centre` in RAS mm."""
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = np.subtract(centre, np.multiply(spacing, np.subtract(size, 1) / 2))
    return Volume(np.zeros(size, np.uint8), affine)


def make_phantom_mask(points, rng):
    """Return which `points` (..., 3) are inside a bean, and their (x, y, z) in its frame.

    The bean is curved and tapered. Its pose, near the origin, and its scale are drawn from `rng`.
    """
    translation = rng.normal(0, 1.5, 3)
    rotation = Rotation.from_rotvec(rng.normal(0, 0.08, 3)).as_matrix()
    x, y, z = np.moveaxis((points - translation) @ rotation / rng.uniform(0.9, 1.1, 3), -1, 0)
    taper = 1 + 0.018 * y
    return ((x - 0.02 * y**2) / 7) ** 2 + (z / 5) ** 2 < taper**2 * (1 - (y / 17) ** 2), (x, y, z)


def make_phantom_label(seed, **grid):
    """Return the label map of the bean of `seed`; `grid` is passed to `make_empty_volume`."""
    volume = make_empty_volume(**grid)
    inside, _ = make_phantom_mask(volume.compute_voxel_centres(), np.random.default_rng(seed))
    return Volume(inside.astype(np.uint8), volume.affine, "bean")


def make_paired_phantom(seed, size=(104, 64, 44), spacing=(1, 1, 1)):
    """Return the image and the label map of `seed`, with `size` voxels of `spacing` mm.

    Label 1 is a left bean and 2 a right one. Each has a dark lateral neighbour and a bright
    superior one, which distinguish the sides.
    """
    rng, volume = np.random.default_rng(seed), make_empty_volume(size, spacing)
    labels, image = volume.voxels.copy(), np.full(size, 100.0)
    for value, sign in ((1, 1), (2, -1)):
        inside, (x, y, z) = make_phantom_mask(
            volume.compute_voxel_centres() * (sign, 1, 1) + (26, 0, 0), rng
        )
        image[((x + 10) / 4) ** 2 + (y / 12) ** 2 + (z / 7) ** 2 < 1] = 20
        image[((x - 3) / 6) ** 2 + ((y - 6) / 8) ** 2 + ((z - 9) / 4) ** 2 < 1] = 150
        image[inside], labels[inside] = 60, value
    image = ndimage.gaussian_filter(image, 0.6) + rng.normal(0, 4, size)
    return Volume(image.astype(np.float32), volume.affine), Volume(labels, volume.affine, "labels")


def make_ribbon_phantom(seed):
    """Return the image and label map of a thin, gyrus-like sheet whose folds vary with `seed`."""
    rng, volume = np.random.default_rng(seed), make_empty_volume((56, 76, 52))
    x, y, z = np.moveaxis(volume.compute_voxel_centres(), -1, 0)
    height = z - 2.5 * np.sin(y / 4 + 2.4 * seed)
    inside = (np.abs(height) < 2.2) & (np.abs(x) < 8) & (np.abs(y) < 17)
    image = np.where(inside, 60, np.where((z < -10) & (np.hypot(x, y) < 14), 20, 100.0))
    image = ndimage.gaussian_filter(image, 0.6) + rng.normal(0, 4, image.shape)
    return Volume(image.astype("f4"), volume.affine), Volume(inside.astype("u1"), volume.affine)


def reorient_volume(volume, order, flips):
    """Return `volume` stored in the axis `order`, reversing the axes where `flips` is true.

    Every voxel keeps its RAS position.
    """
    voxels, affine = volume.voxels.transpose(order), volume.affine[:, [*order, 3]]
    for axis in np.flatnonzero(flips):
        reflection = np.eye(4)
        reflection[axis, axis], reflection[axis, 3] = -1, voxels.shape[axis] - 1
        voxels, affine = np.flip(voxels, axis), affine @ reflection
    return Volume(voxels, affine, volume.name)


def make_ellipsoid_label(axes):
    """Return the pair (voxels, affine) of an ellipsoid with the semi-`axes` (3,) in mm."""
    points = np.moveaxis(np.mgrid[:40, :40, :40], 0, -1) - 19.5
    return (((points / axes) ** 2).sum(axis=-1) < 1).astype(np.uint8), np.eye(4)
