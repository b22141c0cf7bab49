"""Random anatomy: deformed label maps with atrophy, cavities, lesions and vessels."""

import torch
from torch import Tensor

from ..models.brain_template import STRUCTURES, TemplateGrid
from .label_maps import LabelMaps
from .operations import (
    RandomSource,
    blur_images,
    get_constant,
    get_grid_points,
    project_voxels,
    shift_images,
    sum_voxels,
    transform_vectors,
)
from .tissues import RIGHT_OFFSET, Tissue

MAX_ATROPHY_FRACTION = 0.62
_BISECTION_STEPS = 10


def draw_template_points(
    random: RandomSource,
    grid: TemplateGrid,
    rotation: Tensor,
    translation_mm: Tensor,
    warps_mm: tuple[tuple[float, float], ...],
) -> Tensor:
    """Return the template position (B, 3, X, Y, Z), in mm, that each voxel of `grid` shows.

    The grid is moved by `rotation` (B, 3, 3) about its centre, by `translation_mm` (B, 3) and by
    a random scale and shear. Each of `warps_mm` is a warp's smoothness and largest RMS amplitude.
    """
    center = get_constant(grid.centre_mm, random.device)
    scale = (0.05 * random.draw_normal((1, 1))).exp()
    strain = torch.eye(3, device=random.device) + 0.035 * random.draw_normal((3, 3))
    offsets = get_grid_points(grid, random.device) - center[:, None, None, None]
    points = transform_vectors(scale * strain @ rotation, offsets[None])
    points += (center + translation_mm)[..., None, None, None]
    for sigma_mm, max_amplitude_mm in warps_mm:
        amplitude = random.draw_uniform(0, max_amplitude_mm)
        for axis in range(3):
            field = random.draw_field(grid.shape, sigma_mm / grid.spacing_mm)
            points[:, axis].addcmul_(amplitude, field)
    return points


def sample_codes(random: RandomSource, label_maps: LabelMaps, points: Tensor) -> Tensor:
    """Return uint8 codes (B, X, Y, Z) at template `points` (B, 3, X, Y, Z) in mm.

    `random` picks one of `label_maps` for each sample, and mirrors half of them.
    """
    index, mirrored = random.draw_index(len(label_maps)), random.draw_flag(0.5)
    return _look_up_codes(label_maps, index, mirrored, points)


def sample_map(label_maps: LabelMaps, index: int, mirrored: bool, points: Tensor) -> Tensor:
    """Return the codes (X, Y, Z) of one of `label_maps` at template `points` (1, 3, X, Y, Z).

    The map has `index`, and may be `mirrored`.
    """
    indices, flags = (torch.full((1, 1, 1, 1), x, device=points.device) for x in (index, mirrored))
    return _look_up_codes(label_maps, indices, flags, points)[0]


def _look_up_codes(
    label_maps: LabelMaps, index: Tensor, mirrored: Tensor, points: Tensor
) -> Tensor:
    affines = label_maps.template_to_index[index.flatten()]
    affines[:, :3, 0] *= 1 - 2 * mirrored.view(-1, 1).float()
    positions = transform_vectors(affines[:, :3, :3], points)
    positions += affines[:, :3, 3, None, None, None] + 0.5
    for axis, size in enumerate(label_maps.codes.shape[1:]):
        index = index * size + positions[:, axis].clamp_(0, size - 1).long()
    return label_maps.codes.take(index) ^ (mirrored * RIGHT_OFFSET).byte()


def remove_fraction(random: RandomSource, mask: Tensor, fraction: Tensor) -> Tensor:
    """Return the part of `mask` (B, X, Y, Z), at 1 mm, that atrophy removes.

    It holds at most `fraction` (B, 1, 1, 1) of the mask. `random` varies it between an even
    erosion, a retreat from one side, and a patchy loss.
    """
    depth = blur_images(mask.float(), random.draw_uniform(1.2, 3.5))
    # Half of the retreats are roughly from above, where the hippocampus borders fluid.
    upward = get_constant((0.0, 0.0, 1.5), random.device) * random.draw_flag(0.5, (1,))
    direction = torch.nn.functional.normalize(random.draw_direction() + upward, dim=1)
    distance = random.draw_uniform(0, 6)
    score = shift_images(depth, direction, distance) + shift_images(depth, direction, distance / 2)
    score += depth * random.draw_uniform(0.05, 0.6)
    score *= (random.draw_uniform(0, 0.25) * random.draw_field(mask.shape[1:], 6)).exp()
    # The root spreads the small scores over the bisection's range.
    score = score.clamp(min=0).sqrt().masked_fill(~mask, torch.inf)
    limit, threshold = fraction * sum_voxels(mask), torch.zeros_like(fraction)
    for step in range(_BISECTION_STEPS):
        candidate = threshold + 0.5**step
        threshold = torch.where(sum_voxels(score < candidate) <= limit, candidate, threshold)
    return score < threshold


def add_atrophy(random: RandomSource, codes: Tensor) -> Tensor:
    """Shrink the left hippocampus, and one more structure, in some of `codes` (B, X, Y, Z)."""
    other = random.draw_index(len(STRUCTURES) - 1) + 1
    for structure, probability in ((Tissue.HIPPOCAMPUS, 0.5), (other, 0.3)):
        fraction = random.draw_uniform(0.05, MAX_ATROPHY_FRACTION) * random.draw_flag(probability)
        if not fraction.any():
            continue
        tissues = codes % RIGHT_OFFSET
        is_midline = (tissues == Tissue.BRAIN_STEM) & (tissues == structure)
        mask = (codes == structure) | is_midline
        # Some label maps are atrophic already, so a hippocampus keeps at least 1 mL.
        if structure is Tissue.HIPPOCAMPUS:
            fraction = fraction.minimum((1 - 1000 / sum_voxels(mask).clamp(min=1)).clamp(min=0))
        removed = remove_fraction(random, mask, fraction)
        # Neighbouring white matter recedes too, which hides the structure's former outline.
        margin = blur_images(removed.float(), 1.2) > random.draw_uniform(0.1, 1.0)
        removed |= margin & (tissues == Tissue.WHITE_MATTER)
        fluid_probability = 0.9 if structure is Tissue.HIPPOCAMPUS else 0.6
        is_fluid = random.draw_flag(fluid_probability) | is_midline
        filling = torch.where(is_fluid, int(Tissue.VENTRICLE), int(Tissue.WHITE_MATTER))
        codes = torch.where(removed, filling.byte(), codes)
    return codes


def add_cavity(random: RandomSource, codes: Tensor, probability: float) -> Tensor:
    """Cut an ablation or resection through a left structure of `codes` (B, X, Y, Z) at 1 mm.

    `random` gives each sample one with `probability`.
    """
    shape, has_cavity = codes.shape[1:], random.draw_flag(probability)
    if not has_cavity.any():
        return codes
    structure = random.draw_index(len(STRUCTURES) - 1) * random.draw_flag(0.5)
    mask = (codes == structure).float()
    # The centre is a random voxel near the structure's core.
    score = blur_images(mask, 2.0) * (3 + random.draw_field(shape, 4))
    center_index = score.flatten(1).argmax(dim=1, keepdim=True)
    axes = random.draw_rotation(random.draw_uniform(0, torch.pi, (1, 1)))
    is_resection = random.draw_flag(0.3)
    radius = torch.where(is_resection, random.draw_uniform(11, 22), random.draw_uniform(4, 10))
    elongation = torch.where(is_resection, 1.3, random.draw_uniform(1, 3))
    exponent = random.draw_uniform(2, 4)
    distance = random.draw_uniform(0, 0.2) * random.draw_field(shape, 4)
    for axis in range(3):
        coordinate = project_voxels(shape, axes[:, axis])
        center = coordinate.flatten(1).gather(1, center_index)[..., None, None]
        center = center + radius * random.draw_uniform(-0.4, 0.4)
        extent = radius * random.draw_uniform(0.8, 1.2) * (elongation if axis == 0 else 1)
        distance += ((coordinate - center) / extent).abs() ** exponent
    inside = (distance < 1) & has_cavity
    tissues = codes % RIGHT_OFFSET
    # An ablation alters the fluid that it crosses; a resection only removes tissue.
    last_tissue = torch.where(random.draw_flag(0.5), int(Tissue.FLUID), int(Tissue.CAVITY))
    return codes.masked_fill(inside & (tissues <= last_tissue), Tissue.CAVITY)


def add_details(random: RandomSource, tissues: Tensor, spacing_mm: float) -> Tensor:
    """Add lesions, choroid plexus and vessels to `tissues` (B, X, Y, Z), of `spacing_mm`."""
    coarse, medium, fine = (
        random.draw_field(tissues.shape[1:], max(sigma_mm / spacing_mm, 0.7))
        for sigma_mm in (4.0, 3.0, 1.2)
    )
    lesions = (medium + 0.2 * fine > random.draw_uniform(1.2, 3.5)) & random.draw_flag(0.5)
    tissues = tissues.masked_fill(lesions & (tissues == Tissue.WHITE_MATTER), Tissue.LESION)
    plexus = coarse + 0.7 * fine > random.draw_uniform(1.2, 4)
    tissues = tissues.masked_fill(plexus & (tissues == Tissue.VENTRICLE), Tissue.CHOROID_PLEXUS)
    # The zero sets of two fields intersect in curves.
    vessels = coarse**2 + medium**2 < random.draw_uniform(-0.03, 0.15)
    return tissues.masked_fill(vessels & (tissues == Tissue.FLUID), Tissue.ARTERY)
