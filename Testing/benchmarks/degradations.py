"""Image degradations. Each function takes and returns an image and its labels."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation


def add_bias_field(image, labels, rng):
    """A smooth gain from 0.7 to 1.3 across the tissue."""
    points, tissue = image.compute_voxel_centres(), image.voxels > 0
    field = np.sin(points @ rng.normal(0, 1 / 60, (3, 3)) + rng.uniform(0, 6.3, 3)).sum(axis=-1)
    field = (field - field[tissue].min()) / np.ptp(field[tissue])
    return replace(image, voxels=(image.voxels * (0.7 + 0.6 * field)).astype("f4")), labels


def add_noise(image, labels, rng, fraction=0.05):
    """Rician, as a fraction of the brightest tissue."""
    deviation = fraction * np.percentile(image.voxels[image.voxels > 0], 95)
    real, imaginary = deviation * rng.standard_normal((2, *image.voxels.shape), np.float32)
    return replace(image, voxels=np.hypot(image.voxels + real, imaginary)), labels


def thicken_slices(image, labels, rng, axis, count=3):
    """The mean of every `count` slices. The labels keep their grid."""
    image, step = image.to_canonical(), np.eye(4)
    step[axis, axis], step[axis, 3] = count, count // 2
    voxels = ndimage.uniform_filter1d(image.voxels.astype("f4"), count, axis)
    kept = np.arange(count // 2, voxels.shape[axis], count)
    return replace(image, voxels=voxels.take(kept, axis), affine=image.affine @ step), labels


def upsample_voxels(image, labels, rng):
    return image.resample_to_spacing(0.5), labels


def rotate_head(image, labels, rng, axis, degrees=25):
    """The head rotated in the scanner, on an upright grid. The labels rotate with their header."""
    rotation, middle = np.eye(4), image.to_world(np.array(image.voxels.shape) / 2)
    angles = degrees * rng.choice([-1, 1]) * np.eye(3)[axis]
    rotation[:3, :3] = Rotation.from_rotvec(angles, degrees=True).as_matrix()
    rotation[:3, 3] = middle - rotation[:3, :3] @ middle
    back = image.inverse_affine @ np.linalg.inv(rotation) @ image.affine
    voxels = ndimage.affine_transform(image.voxels.astype("f4"), back, order=1)
    return replace(image, voxels=voxels), replace(labels, affine=rotation @ labels.affine)


def remap_contrast(image, labels, rng, kind):
    """T1 intensities remapped: dark white matter, and fluid that is bright (T2) or dark (FLAIR)."""
    relative = image.voxels / np.percentile(image.voxels[image.voxels > 0], 95)
    levels = {"T2": (0, 1, 0.9, 0.5, 0.3), "FLAIR": (0, 0.1, 0.3, 1, 0.7)}[kind]
    return replace(image, voxels=np.interp(relative, (0, 0.05, 0.3, 0.62, 1), levels)), labels


def truncate_field_of_view(image, labels, rng, values):
    """The field of view ends somewhere in the structure."""
    image, axis = image.to_canonical(), rng.integers(1, 3)
    inside = image.to_index(labels.to_world(np.argwhere(np.isin(labels.voxels, values))))
    box = [slice(0, None)] * 3
    end = int(np.quantile(inside[:, axis], rng.uniform(0.15, 0.85)))
    box[axis] = slice(end, None) if rng.random() < 0.5 else slice(0, end)
    return image.crop_to_box(tuple(box)), labels


def remove_structure(image, labels, rng, value, filling):
    """One structure replaced by fluid or by white matter, as after surgery or in a lesion."""
    hole = ndimage.binary_dilation(labels.voxels == value, iterations=2)
    level = filling * np.percentile(image.voxels[image.voxels > 0], 95)
    voxels = np.where(hole, level * rng.normal(1, 0.05, hole.shape), image.voxels).astype("f4")
    return replace(image, voxels=voxels), replace(labels, voxels=np.where(hole, 0, labels.voxels))


TOLERATED = {
    "30% bias field": add_bias_field,
    "5% noise": add_noise,
    **{
        f"3 mm slices along {name}": partial(thicken_slices, axis=n) for n, name in enumerate("RAS")
    },
    "0.5 mm voxels": upsample_voxels,
    **{
        f"rotated 25 degrees about {name}": partial(rotate_head, axis=n)
        for n, name in enumerate("RAS")
    },
}


def list_harmful_degradations(left, right):
    """Ways to make a result wrong, for a structure with these label values."""
    return {
        **{f"{kind}-like": partial(remap_contrast, kind=kind) for kind in ("T2", "FLAIR")},
        "cut off": partial(truncate_field_of_view, values=[left, right]),
        "left replaced by fluid": partial(remove_structure, value=left, filling=0.2),
        "right replaced by white matter": partial(remove_structure, value=right, filling=0.95),
        "20% noise": partial(add_noise, fraction=0.2),
        "9 mm slices": partial(thicken_slices, axis=2, count=9),
        "rotated 70 degrees": partial(rotate_head, axis=1, degrees=70),
    }
