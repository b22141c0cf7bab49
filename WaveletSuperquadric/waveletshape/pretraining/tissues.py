"""The tissue types that synthesis paints, and their FreeSurfer values and segmenter classes."""

from enum import IntEnum

from ..models.brain_template import CLASSES

# A voxel's code is its tissue, plus this on the right side.
RIGHT_OFFSET = 32


class Tissue(IntEnum):
    """The first eight are `STRUCTURES`. Ranges of this order define brain and cranial cavity."""

    HIPPOCAMPUS = 0
    AMYGDALA = 1
    THALAMUS = 2
    CAUDATE = 3
    PUTAMEN = 4
    PALLIDUM = 5
    ACCUMBENS = 6
    BRAIN_STEM = 7
    VENTRAL_DIENCEPHALON = 8
    WHITE_MATTER = 9
    LESION = 10
    CORTEX = 11
    CEREBELLAR_WHITE_MATTER = 12
    CEREBELLAR_CORTEX = 13
    CAVITY = 14
    CHOROID_PLEXUS = 15
    VENTRICLE = 16  # the last of the brain
    FLUID = 17
    DURA = 18
    SINUS = 19  # the last of the cranial cavity
    SPINAL_FLUID = 20
    NERVE = 21
    ARTERY = 22
    VEIN = 23
    EYE = 24
    SOFT_TISSUE = 25
    MUSCLE = 26
    MUCOSA = 27
    SKIN = 28
    CORTICAL_BONE = 29
    MARROW = 30
    AIR = 31


# (left or unpaired values, right values). Those over 100 are SynthSeg's additions.
LABEL_VALUES: dict[Tissue, tuple[tuple[int, ...], tuple[int, ...]]] = {
    Tissue.HIPPOCAMPUS: ((17,), (53,)),
    Tissue.AMYGDALA: ((18,), (54,)),
    Tissue.THALAMUS: ((10,), (49,)),
    Tissue.CAUDATE: ((11,), (50,)),
    Tissue.PUTAMEN: ((12,), (51,)),
    Tissue.PALLIDUM: ((13,), (52,)),
    Tissue.ACCUMBENS: ((26,), (58,)),
    Tissue.BRAIN_STEM: ((16,), ()),
    Tissue.VENTRAL_DIENCEPHALON: ((28,), (60,)),
    Tissue.WHITE_MATTER: ((2,), (41,)),
    Tissue.LESION: ((25, 30, 77), (57, 62)),
    Tissue.CORTEX: ((3,), (42,)),
    Tissue.CEREBELLAR_WHITE_MATTER: ((7,), (46,)),
    Tissue.CEREBELLAR_CORTEX: ((8,), (47,)),
    Tissue.CHOROID_PLEXUS: ((31, 136, 137), (63, 163, 164)),
    Tissue.VENTRICLE: ((4, 5, 14, 15, 72), (43, 44)),
    Tissue.FLUID: ((24,), ()),
    Tissue.NERVE: ((85, 512, 530), ()),
    Tissue.ARTERY: ((502,), ()),
    Tissue.VEIN: ((514,), ()),
    Tissue.EYE: ((506,), ()),
    Tissue.MUSCLE: ((508,), ()),
    Tissue.MUCOSA: ((509,), ()),
    Tissue.SKIN: ((511,), ()),
    Tissue.CORTICAL_BONE: ((515,), ()),
    Tissue.MARROW: ((516,), ()),
    Tissue.AIR: ((0,), ()),
}
_CLASS_NAMES = {
    Tissue.CAVITY: "cavity",
    **dict.fromkeys((Tissue.CORTEX, Tissue.CEREBELLAR_CORTEX), "grey matter"),
    **dict.fromkeys((Tissue.WHITE_MATTER, Tissue.LESION), "white matter"),
    **dict.fromkeys(
        (Tissue.CHOROID_PLEXUS, Tissue.VENTRICLE, Tissue.FLUID, Tissue.DURA, Tissue.SPINAL_FLUID),
        "fluid",
    ),
}


def get_class_index(code: int) -> int:
    """Return the index in `CLASSES` of the voxel code `code`, for a segmenter of the left side."""
    is_right, tissue = divmod(code, RIGHT_OFFSET)
    if tissue > Tissue.BRAIN_STEM:
        return CLASSES.index(_CLASS_NAMES.get(Tissue(tissue), "other"))
    return CLASSES.index("other") if is_right and tissue != Tissue.BRAIN_STEM else tissue
