"""Simulated rescans and atrophy of a scan, for measuring change where the truth is known."""

from dataclasses import replace

import numpy as np
from scipy import fft, ndimage, signal
from scipy.spatial.transform import Rotation

_NONLINEARITY_PER_MM2 = 3e-6  # 3 mm at 100 mm from the isocentre
_SOURCE_NOISE = 0.04  # the SD that is removed, as a fraction of white matter's signal
_POSITION_STDS_MM = (3, 5, 10)


def simulate_rescan(image, rng, noise=0.03, motion_mm=0.3, brain_shift_mm=0.1):
    """The head in another session, and the motion (4, 4) from that scan's RAS mm to `image`'s.

    A session has its own pose and offset from the isocentre, gradient scaling and nonlinearity,
    brain shift, head motion, sharpness, contrast, bias field and Rician noise.
    """
    centre, motion = image.to_world(np.array(image.voxels.shape) / 2), np.eye(4)
    motion[:3, :3] = Rotation.from_rotvec(rng.normal(0, 3, 3), degrees=True).as_matrix()
    motion[:3, 3] = centre - motion[:3, :3] @ centre + rng.normal(0, 1.5, 3)
    points = image.compute_voxel_centres().astype("f4")

    def draw_field(scale_mm, count):
        """Return `count` smooth random fields of variance 1."""
        frequencies = rng.normal(0, 1 / scale_mm, (3, 6)).astype("f4")
        waves = np.sin(points @ frequencies + rng.uniform(0, 6.3, 6).astype("f4"))
        return waves @ rng.normal(0, 3**-0.5, (6, count)).astype("f4")

    def distort_points(offsets):
        return _NONLINEARITY_PER_MM2 * np.square(offsets).sum(axis=-1, keepdims=True) * offsets

    offsets, isocentre = points - centre, rng.normal(0, _POSITION_STDS_MM)
    sources = points @ motion[:3, :3].T + motion[:3, 3] + rng.normal(0, 0.002, 3) * offsets
    sources += distort_points(offsets - isocentre) + brain_shift_mm * draw_field(20, 3)
    indices = np.moveaxis(image.to_index(sources), -1, 0)
    white = np.percentile(image.voxels[image.voxels > 0], 95)
    # Noise that both sessions shared would anchor the registration where edges are faint.
    with np.errstate(divide="ignore", invalid="ignore"):
        anatomy = signal.wiener(image.voxels / white, 3, _SOURCE_NOISE**2).astype("f4")
    voxels = ndimage.map_coordinates(anatomy, indices, mode="nearest")
    voxels = ndimage.gaussian_filter(voxels.clip(0), rng.uniform(0, 0.5, 3))
    gain, exponent = np.moveaxis(draw_field(70, 2), -1, 0)
    voxels = voxels ** (1 + 0.04 * exponent) * (1 + 0.07 * gain)
    voxels = add_head_motion(voxels, motion_mm / image.spacing, rng)
    voxels = np.abs(voxels + noise * rng.standard_normal((*voxels.shape, 2), "f4") @ [1, 1j])
    voxels *= image.sample_nearest(sources) != 0
    return replace(image, voxels=(white * voxels).astype("f4"), file_header=None), motion


def add_head_motion(voxels, stds_voxels, rng):
    """Complex `voxels` whose planes of k-space were acquired while the head drifted and nodded."""
    count, frequencies = voxels.shape[1], np.ix_(*map(fft.fftfreq, voxels.shape))
    drift = rng.normal(0, (2 / count) ** 0.5, (3, count)).cumsum(axis=1)
    shifts = drift - drift[:, [count // 2]] + rng.normal(0, 0.3, (3, count))
    shifts = fft.ifftshift(shifts, axes=1) * stds_voxels[:, None]
    phases = sum(f * shift[:, None] for f, shift in zip(frequencies, shifts, strict=True))
    return fft.ifftn(fft.fftn(voxels) * np.exp(-2j * np.pi * phases.astype("f4")))


def scale_structure(image, mask, volume_ratio):
    """The structure `mask` scaled about its centroid, with the tissue around it following."""
    (box,) = ndimage.find_objects(ndimage.binary_dilation(mask, iterations=14).astype(int))
    weight = ((12 - ndimage.distance_transform_edt(~mask[box], image.spacing)) / 9).clip(0, 1)
    grid, centre = np.indices(weight.shape), np.argwhere(mask[box]).mean(axis=0)
    sources = grid + weight * (grid - centre[:, None, None, None]) * (volume_ratio ** (-1 / 3) - 1)
    voxels = image.voxels.astype("f4")
    voxels[box] = ndimage.map_coordinates(voxels[box], sources, mode="nearest")
    return replace(image, voxels=voxels)


def sink_structure(image, mask, volume_ratio):
    """The structure `mask` flattened towards its floor in each coronal slice, with fluid above.

    `image` is canonical.
    """
    (box,) = ndimage.find_objects(ndimage.binary_dilation(mask, iterations=4).astype(int))
    inside = mask[box]
    before, slices = (
        ndimage.gaussian_filter(inside * 1.0, 0.5),
        inside.any(axis=(0, 2)).nonzero()[0],
    )

    def trace_percentile(axis, percent):
        positions = [np.percentile(np.nonzero(inside[:, j])[axis], percent) for j in slices]
        curve = np.interp(range(inside.shape[1]), slices, positions)
        return ndimage.gaussian_filter1d(curve, 2)[None, :, None]

    i, j, k = np.indices(inside.shape)
    middle, floor = trace_percentile(0, 60), trace_percentile(1, 12)
    voxels = image.voxels.astype("f4")
    low, high = 1.0, 4.0
    for _ in range(12):
        factor = (low + high) / 2
        sources = [middle + (i - middle) * factor**0.5, j, floor + (k - floor) * factor]
        moved = ndimage.map_coordinates(before, sources, order=1)
        after = np.minimum(np.maximum(moved, before * (k <= floor + 0.5)), before)
        low, high = (factor, high) if after.sum() > volume_ratio * before.sum() else (low, factor)
    tissue = np.where(moved > 0.5, ndimage.map_coordinates(voxels[box], sources), voxels[box])
    fluid = np.percentile(voxels[box][voxels[box] > 0], 1)
    voxels[box] += after * tissue + (before - after) * fluid - before * voxels[box]
    return replace(image, voxels=voxels)


def erode_structure(image, mask, volume_ratio):
    """The structure `mask` receding from the fluid that it touches, which takes its place."""
    (box,) = ndimage.find_objects(ndimage.binary_dilation(mask, iterations=6).astype(int))
    voxels, inside = image.voxels.astype("f4"), ndimage.gaussian_filter(mask[box] * 1.0, 0.5)
    is_fluid = (voxels[box] < 0.65 * np.median(voxels[mask])) & ~mask[box]
    weights = (8 * ndimage.gaussian_filter(is_fluid * 1.0, 1.2)).clip(0, 1)
    outward = -np.array(np.gradient(ndimage.gaussian_filter(inside, 1.5)))
    steps = ndimage.gaussian_filter(outward * weights, (0, 1, 1, 1))
    low, high = 0.0, 30.0
    for _ in range(14):
        sources = np.indices(inside.shape) + (factor := (low + high) / 2) * steps
        is_larger = ndimage.map_coordinates(inside, sources).sum() > volume_ratio * inside.sum()
        low, high = (factor, high) if is_larger else (low, factor)
    voxels[box] = ndimage.map_coordinates(voxels[box], sources, mode="nearest")
    return replace(image, voxels=voxels)


def coarsen_voxels(image):
    """The mean of each block of 2 x 2 x 2 voxels."""
    i, j, k = np.array(image.voxels.shape) // 2
    blocks = image.voxels[: 2 * i, : 2 * j, : 2 * k].astype("f4").reshape(i, 2, j, 2, k, 2)
    affine = image.affine @ [[2, 0, 0, 0.5], [0, 2, 0, 0.5], [0, 0, 2, 0.5], [0, 0, 0, 1]]
    return replace(image, voxels=blocks.mean(axis=(1, 3, 5)), affine=affine, file_header=None)
