"""Loading of whole-head label maps, and their alignment to a common symmetric template."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from ..core.arrays import Array
from ..core.errors import InputError
from ..image.volume import Volume
from ..models.brain_template import fit_similarity, transform_points
from .tissues import LABEL_VALUES, RIGHT_OFFSET, Tissue

_LANDMARK_TISSUES = (
    *map(Tissue, range(Tissue.BRAIN_STEM)),
    *(Tissue.WHITE_MATTER, Tissue.CORTEX, Tissue.CEREBELLAR_CORTEX),
)
_LANDMARK_CODES = [tissue + side for side in (0, RIGHT_OFFSET) for tissue in _LANDMARK_TISSUES]
# The line from the thalami to the caudates rises about this much above the AC-PC line.
_CAUDATE_ELEVATION = np.radians(6)


@dataclass(frozen=True, eq=False)
class LabelMaps:
    """Tissue `codes` (N, X, Y, Z), and affines `template_to_index` (N, 4, 4) from template mm."""

    codes: Tensor
    template_to_index: Tensor

    def __len__(self) -> int:
        return len(self.codes)

    def select(self, indices: slice) -> "LabelMaps":
        """Return the maps at `indices`."""
        return LabelMaps(self.codes[indices], self.template_to_index[indices])


def load_label_maps(directory: Path, device: torch.device) -> LabelMaps:
    """Load every NIfTI file of `directory`, in the order of their names, onto `device`."""
    paths = sorted([*directory.glob("*.nii"), *directory.glob("*.nii.gz")])
    if not paths:
        raise InputError(f"{directory} has no .nii or .nii.gz file: give a directory of labels.")
    with ThreadPoolExecutor() as pool:
        return stack_label_maps(list(pool.map(_read_label_map, paths)), device)


def stack_label_maps(label_maps: Sequence[Volume], device: torch.device) -> LabelMaps:
    """Encode, align and stack `label_maps`, which have FreeSurfer's values, on `device`."""
    with ThreadPoolExecutor() as pool:
        volumes = list(pool.map(encode_tissues, label_maps))
        landmarks = np.array(list(pool.map(_compute_landmarks, volumes)))
    template = compute_template(landmarks)
    # A border of air continues outside the array when indices are clamped.
    shape = np.max([volume.voxels.shape for volume in volumes], axis=0) + 2
    codes = np.full((len(volumes), *shape), Tissue.AIR, np.uint8)
    affines = []
    for index, volume in enumerate(volumes):
        codes[index][tuple(slice(1, size + 1) for size in volume.voxels.shape)] = volume.voxels
        affine = volume.inverse_affine @ fit_similarity(
            template, landmarks[index], np.ones(len(template))
        )
        affine[:3, 3] += 1
        affines.append(affine)
    return LabelMaps(
        torch.from_numpy(codes).to(device),
        torch.tensor(np.array(affines), dtype=torch.float32, device=device),
    )


def encode_tissues(label_map: Volume) -> Volume:
    """Return the uint8 tissue codes of `label_map`. An unknown value becomes soft tissue."""
    label_map = label_map.to_canonical()
    table = np.full(1024, Tissue.SOFT_TISSUE, np.uint8)
    for tissue, (left_values, right_values) in LABEL_VALUES.items():
        table[list(left_values)] = tissue
        table[list(right_values)] = tissue + RIGHT_OFFSET
    codes = table.take(label_map.voxels.astype(np.int32), mode="clip")
    brain = codes % RIGHT_OFFSET <= Tissue.VENTRICLE
    if not brain.any():
        raise InputError(f"{label_map.name} has no brain label: give FreeSurfer's values.")
    # Fluid and veins continue down the neck; only those near the brain are intracranial.
    proximity = ndimage.gaussian_filter(
        brain[::3, ::3, ::3].astype("f4"), 5 / 3 / label_map.spacing
    )
    proximity = proximity[np.ix_(*(np.arange(size) // 3 for size in codes.shape))]
    proximity[:, :, : brain.any(axis=(0, 1)).argmax()] = 0
    codes[(codes == Tissue.FLUID) & (proximity < 0.004)] = Tissue.SPINAL_FLUID
    codes[(codes == Tissue.VEIN) & (proximity > 0.04)] = Tissue.SINUS
    near_bone = ndimage.maximum_filter(codes == Tissue.CORTICAL_BONE, 3)
    codes[(codes == Tissue.FLUID) & near_bone] = Tissue.DURA
    return Volume(codes, label_map.affine, label_map.name)


def compute_template(landmarks: Array) -> Array:
    """Return the symmetric mean (2 L, 3), in template mm, of `landmarks` (N, 2 L, 3) in RAS mm.

    The first L landmarks are the left side's, and the others their right counterparts.
    """
    weights = np.ones(landmarks.shape[1])
    mean = landmarks[0]
    for _ in range(3):
        aligned = [transform_points(fit_similarity(row, mean, weights), row) for row in landmarks]
        mean = np.mean(aligned, axis=0)
    mean *= np.sqrt(landmarks.var(axis=1).sum(axis=1).mean() / mean.var(axis=0).sum())
    left, right = np.split(mean, 2)
    middle = (left + right) / 2
    x_axis = (right - left).sum(axis=0)
    x_axis /= np.linalg.norm(x_axis)
    forward = middle[Tissue.CAUDATE] - middle[Tissue.THALAMUS]
    forward -= x_axis * (forward @ x_axis)
    forward /= np.linalg.norm(forward)
    upward = np.cross(x_axis, forward)
    y_axis = np.cos(_CAUDATE_ELEVATION) * forward - np.sin(_CAUDATE_ELEVATION) * upward
    axes = np.array([x_axis, y_axis, np.cross(x_axis, y_axis)])
    left, right = np.split((mean - middle[Tissue.THALAMUS]) @ axes.T, 2)
    left = (left + right * [-1, 1, 1]) / 2
    return np.vstack([left, left * [-1, 1, 1]])


def _read_label_map(path: Path) -> Volume:
    try:
        image = nibabel.load(path)
        voxels = np.asarray(image.dataobj)
    except (OSError, EOFError, nibabel.filebasedimages.ImageFileError) as error:
        raise InputError(f"Cannot read {path} as NIfTI: replace or remove it.") from error
    return Volume(voxels, image.affine, str(path)).to_validated()


def _compute_landmarks(codes: Volume) -> Array:
    """The centroids (2 L, 3) in RAS mm."""
    indices = np.nonzero(codes.voxels % RIGHT_OFFSET <= Tissue.CEREBELLAR_CORTEX)
    values = codes.voxels[indices]
    counts = np.bincount(values, minlength=2 * RIGHT_OFFSET)[_LANDMARK_CODES]
    if not counts.all():
        is_right, tissue = divmod(_LANDMARK_CODES[counts.argmin()], RIGHT_OFFSET)
        value = LABEL_VALUES[Tissue(tissue)][is_right][0]
        raise InputError(f"{codes.name} lacks label {value}: give whole-head FreeSurfer labels.")
    sums = [np.bincount(values, axis, 2 * RIGHT_OFFSET)[_LANDMARK_CODES] for axis in indices]
    return codes.to_world(np.transpose(sums) / counts[:, None])
