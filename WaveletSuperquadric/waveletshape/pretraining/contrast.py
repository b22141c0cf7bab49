"""Random tissue contrast: from tissue types to an ideal image, in arbitrary units near 0 to 1."""

import torch
from torch import Tensor

from .operations import RandomSource, blur_images, get_constant, look_up
from .tissues import Tissue

# Lowest and highest (fluid, grey matter, white matter). A repeated row is drawn more often.
_T1 = ((0.03, 0.42, 0.80), (0.30, 0.68, 0.90))
_FLAT_T1 = ((0.15, 0.62, 0.76), (0.45, 0.72, 0.84))
_T2 = ((0.80, 0.36, 0.20), (1.10, 0.60, 0.34))
_FLAIR = ((0.00, 0.72, 0.48), (0.30, 0.85, 0.69))
_ANY = ((0.0, 0.0, 0.0), (1.0, 1.0, 1.0))
_SEQUENCES = (*[_T1] * 6, *[_FLAT_T1] * 2, *[_T2] * 3, *[_FLAIR] * 4, _ANY)
# The range of each tissue on the scale from cortex (0) to white matter (1).
_MYELINATION = {
    Tissue.HIPPOCAMPUS: (-0.2, 0.25),
    Tissue.AMYGDALA: (-0.15, 0.25),
    Tissue.THALAMUS: (0.25, 0.85),
    Tissue.CAUDATE: (-0.05, 0.45),
    Tissue.PUTAMEN: (0.15, 0.7),
    Tissue.PALLIDUM: (0.6, 1.1),
    Tissue.ACCUMBENS: (-0.1, 0.35),
    Tissue.BRAIN_STEM: (0.6, 1.1),
    Tissue.VENTRAL_DIENCEPHALON: (0.6, 1.1),
    Tissue.WHITE_MATTER: (1.0, 1.0),
    Tissue.CORTEX: (-0.1, 0.15),
    Tissue.CEREBELLAR_WHITE_MATTER: (0.75, 1.1),
    Tissue.CEREBELLAR_CORTEX: (-0.15, 0.4),
}
# Iron darkens these beyond white matter in T2 and FLAIR.
_IRON = {Tissue.PALLIDUM: 2.0, Tissue.PUTAMEN: 0.9, Tissue.THALAMUS: 0.6}
# Their borders with white matter and each other are gradual in real scans.
_MIXED_TISSUES = (
    *(Tissue.THALAMUS, Tissue.PALLIDUM, Tissue.BRAIN_STEM, Tissue.VENTRAL_DIENCEPHALON),
    *(Tissue.WHITE_MATTER, Tissue.CEREBELLAR_WHITE_MATTER),
)
_FLUIDS = (Tissue.VENTRICLE, Tissue.FLUID, Tissue.SPINAL_FLUID, Tissue.EYE)
_ARBITRARY_CONTRAST_PROBABILITY = 0.03


def draw_tissue_intensities(random: RandomSource) -> tuple[Tensor, Tensor]:
    """Return each tissue's mean and texture amplitude, both (B, len(Tissue)), from `random`."""
    shape = (len(Tissue),)
    limits = tuple(value for sequence in _SEQUENCES for row in sequence for value in row)
    sequence = random.draw_index(len(_SEQUENCES), ())
    low, high = get_constant(limits, random.device).view(-1, 2, 3)[sequence].unbind(1)
    fluid, grey, white = torch.lerp(low, high, random.draw_uniform(0, 1, (3,))).split(1, dim=1)
    contrast = white - grey

    low, high = (
        _tabulate({tissue: ends[end] for tissue, ends in _MYELINATION.items()}, random.device)
        for end in range(2)
    )
    # Partly shared, since the nuclei of one scan vary together.
    position = torch.lerp(random.draw_uniform(0, 1, shape), random.draw_uniform(0, 1, (1,)), 0.3)
    myelination = torch.lerp(low, high, 1.2 * position - 0.1)
    iron = random.draw_uniform(0, 1, (1,)) ** 2 * _tabulate(_IRON, random.device)
    # The limbic cortex is brighter than other cortex in FLAIR.
    limbic = _tabulate({Tissue.HIPPOCAMPUS: 1.0, Tissue.AMYGDALA: 0.8}, random.device)
    myelination += (contrast < 0) * (iron - limbic * random.draw_uniform(0, 0.7, (1,)) ** 2)

    is_parenchyma = _tabulate(dict.fromkeys(_MYELINATION, 1.0), random.device) > 0
    is_fluid = _tabulate(dict.fromkeys(_FLUIDS, 1.0), random.device) > 0
    arbitrary = random.draw_uniform(0, 1.2, shape)
    means = torch.where(is_parenchyma, grey + myelination * contrast, arbitrary)
    means = torch.where(is_fluid, fluid + 0.025 * random.draw_normal(shape), means)

    def draw_alternative(probability: float, special: Tensor, usual: Tensor) -> Tensor:
        return torch.where(random.draw_flag(probability, (1,)), special, usual)

    def draw_between(low: float, high: float) -> Tensor:
        return random.draw_uniform(low, high, (1,))

    # Sulci and cisterns hold vessels and membranes, so they are less pure than the ventricles.
    sulcal_fluid = torch.lerp(fluid, grey, draw_between(0, 0.55) ** 2)
    plexus = torch.lerp(fluid, grey, draw_between(0.3, 1.2))
    cavity = torch.lerp(fluid, grey, draw_between(-0.1, 0.6))
    special_means = {
        Tissue.FLUID: sulcal_fluid,
        Tissue.DURA: draw_alternative(0.5, draw_between(0, 1) ** 2, sulcal_fluid),
        Tissue.CHOROID_PLEXUS: draw_alternative(0.25, draw_between(0.7, 1.4), plexus),
        Tissue.LESION: torch.lerp(white, grey, draw_between(0.3, 2.5)),
        Tissue.CAVITY: draw_alternative(0.3, (grey + draw_between(0.25, 1.05)) % 1.3, cavity),
        Tissue.CORTICAL_BONE: draw_between(0, 0.55) ** 2,
        Tissue.SOFT_TISSUE: draw_between(0.1, 1.0),
        Tissue.SKIN: draw_between(0.1, 1.6),
        Tissue.NERVE: white,
        Tissue.AIR: torch.zeros_like(white),
    }
    for tissue, values in special_means.items():
        means[:, tissue] = values[:, 0]
    arbitrary[:, Tissue.AIR] *= 0.1
    means = draw_alternative(_ARBITRARY_CONTRAST_PROBABILITY, arbitrary, means).clamp(min=0)

    amplitudes = torch.where(is_parenchyma, 0.22 * contrast.abs() + 0.012, 0.25 * means + 0.01)
    amplitudes = torch.where(is_fluid, 0.1 * (grey - fluid).abs(), amplitudes)
    amplitudes[:, Tissue.WHITE_MATTER] *= 0.6
    amplitudes[:, Tissue.SOFT_TISSUE] *= 2
    amplitudes[:, Tissue.CAVITY] *= 0.4
    return means, amplitudes * random.draw_uniform(0, 1, shape)


def paint_tissues(random: RandomSource, tissues: Tensor, spacing_mm: float) -> Tensor:
    """Return an image (B, X, Y, Z) of `tissues`, at `spacing_mm`, with a contrast from `random`."""
    tissues, shape = tissues.long(), tissues.shape[1:]
    means, amplitudes = draw_tissue_intensities(random)
    images = look_up(means, tissues)
    is_mixed = _tabulate(dict.fromkeys(_MIXED_TISSUES, 1.0), random.device)[tissues]
    sigma = random.draw_uniform(0.3, 2.5) / spacing_mm
    mixed = blur_images(images * is_mixed, sigma) / blur_images(is_mixed, sigma).clamp(min=1e-3)
    images = torch.lerp(images, mixed, is_mixed)
    texture = sum(
        random.draw_uniform(0.2, 1) * random.draw_field(shape, max(sigma_mm / spacing_mm, 0.7))
        for sigma_mm in (1.0, 2.5, 7.0)
    )
    return (images + look_up(amplitudes, tissues) * texture).clamp(min=0)


def _tabulate(values: dict[Tissue, float], device: torch.device) -> Tensor:
    return get_constant(tuple(values.get(tissue, 0.0) for tissue in Tissue), device)
