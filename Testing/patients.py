"""Synthetic controls and visits with a known truth, and reading a PDF back."""

import math
from dataclasses import replace

import numpy as np
import pypdfium2
from scipy import ndimage
from scipy.spatial.transform import Rotation

from phantoms import make_empty_volume, make_paired_phantom, make_random_shape
from waveletshape.clinical.demographics import Demographics
from waveletshape.clinical.reference_fitting import Control, fit_reference
from waveletshape.clinical.scan_type import ScanType
from waveletshape.clinical.surface_samples import sample_surface
from waveletshape.clinical.visit import Subject, Visit
from waveletshape.image.volume import Volume
from waveletshape.segmentation.result import Finding, Segmentation
from waveletshape.shape.shape import Shape
from waveletshape.shape.superquadric import Superquadric
from waveletshape.structures import LabelTable, StructureId

LEFT, RIGHT = StructureId("bean", "left"), StructureId("bean", "right")
T1_AT_1_MM = ScanType("T1", (1.0, 1.0, 1.0))
_AXES_MM = np.array([7.0, 13.0, 6.0])
_CENTRES = {LEFT: np.array([-17.0, 0, 0]), RIGHT: np.array([17.0, 0, 0])}


def make_subject(age=50, sex="female", icv_mm3=1.5e6, scan_type=T1_AT_1_MM, digest="digest"):
    return Subject(Demographics(age, sex), scan_type, icv_mm3, digest)


def draw_control(rng, shapes=None, **subject_options):
    """Return a control of 20 to 80 years. Its volumes fall with age, and scatter by 7%.

    With `shapes` by structure, it has those, scaled and with a little noise.
    """
    age, is_male = rng.uniform(20, 80), rng.random() < 0.5
    icv_mm3 = rng.lognormal(math.log(1.45e6) + 0.1 * is_male, 0.07)
    subject = make_subject(age, ("female", "male")[is_male], icv_mm3, **subject_options)
    factor = (icv_mm3 / 1.5e6) ** 0.6 * math.exp(-(((age - 30) / 130) ** 2))
    typical_mm3 = {k: s.volume for k, s in shapes.items()} if shapes else {LEFT: 3200, RIGHT: 3300}
    volumes_mm3 = {k: v * factor * rng.lognormal(0, 0.07) for k, v in typical_mm3.items()}
    surfaces = {}
    for key, shape in (shapes or {}).items():
        surface = sample_surface(shape) * math.cbrt(volumes_mm3[key] / shape.volume)
        surfaces[key] = surface + rng.normal(0, 0.3, surface.shape)
    return Control(subject, volumes_mm3, surfaces)


def make_reference(count=40, seed=0, shapes=None, **subject_options):
    rng = np.random.default_rng(seed)
    controls = [draw_control(rng, shapes, **subject_options) for _ in range(count)]
    return fit_reference(controls, "Synthetic", "No one's data.", "bean")


def make_visit(person=0, seed=0, *, left_ratio=1.0, spacing=(1, 1, 1), **fields):
    """Return a scan of two ellipsoids among the texture of `person`, with their true surfaces.

    `seed` draws the pose, gain and noise. The left one and its surroundings are scaled to
    `left_ratio` of their volume.
    """
    rng, grid = np.random.default_rng(seed), make_empty_volume((76, 56, 44))
    noise = np.random.default_rng(person).normal(size=(50, 40, 34))
    texture = ndimage.gaussian_filter(noise, 1.2)
    turn, shift = rng.normal(0, 0.05, 3), rng.normal(0, 1.5, 3)
    rotation = Rotation.from_rotvec(turn).as_matrix()
    points, scale = (grid.compute_voxel_centres() - shift) @ rotation, math.cbrt(left_ratio)
    radii = np.linalg.norm((points - _CENTRES[LEFT]) / _AXES_MM, axis=-1, keepdims=True)
    points = points + ((3 - radii) / 1.5).clip(0, 1) * (points - _CENTRES[LEFT]) * (1 / scale - 1)
    indices = np.moveaxis(points / 2 + np.array(noise.shape) / 2, -1, 0)
    voxels = 100 + 20 * np.tanh(ndimage.map_coordinates(texture / texture.std(), indices, order=1))
    for centre in _CENTRES.values():
        inside = 1 / (1 + np.exp(14 * (np.linalg.norm((points - centre) / _AXES_MM, axis=-1) - 1)))
        voxels += inside * (55 - voxels)
    image = Volume(rng.uniform(0.5, 2) * (voxels + rng.normal(0, 1.5, voxels.shape)), grid.affine)
    image = image.resample_to_spacing(np.array(spacing), 0.3 * (np.array(spacing) - 1))
    basis, findings = make_random_shape().basis.refined, []
    for key, centre in _CENTRES.items():
        shape = Shape.from_superquadric(basis, Superquadric(tuple(_AXES_MM), (1, 1), (0, 0)))
        shape = shape.scaled(scale if key == LEFT else 1).moved(rotation @ centre + shift, turn)
        findings.append(Finding(key, "pass", "", shape, np.full(len(shape.vertices), 0.4)))
    result = Segmentation(image, tuple(findings), LabelTable.from_structures(_CENTRES), 1.5e6)
    visit = Visit(result, "bean", "digest", ScanType.from_image(image, None))
    return replace(visit, **{"scan_type": replace(visit.scan_type, contrast="T1")} | fields)


def make_scan_of_person(person, seed, volume_ratio=1.0):
    """Return the paired phantom of `person` with a texture of their own, and the noise of `seed`.

    The whole scan is scaled to `volume_ratio`.
    """
    image, _ = make_paired_phantom(person)
    texture = np.random.default_rng(person).normal(0, 80, image.voxels.shape)
    noise = np.random.default_rng(seed).normal(0, 1, image.voxels.shape)
    voxels = image.voxels + ndimage.gaussian_filter(texture, 2) + noise
    affine = np.diag([*[math.cbrt(volume_ratio)] * 3, 1]) @ image.affine
    return Volume(voxels.astype(np.float32), affine)


def read_pdf_pages(path):
    """Return the text of each page of `path`, on one line, as PDFium extracts it."""
    document = pypdfium2.PdfDocument(path.read_bytes())
    return [" ".join(page.get_textpage().get_text_range().split()) for page in document]
