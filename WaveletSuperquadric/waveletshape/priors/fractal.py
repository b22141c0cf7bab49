"""The diagonal stiffness matrix of a fractal of any degree (eq. 31-36)."""

from functools import lru_cache

import numpy as np

from ..core.arrays import Array, to_readonly_array
from ..core.errors import InputError
from ..shape.filters import compute_low_pass_response
from ..shape.wavelets import WaveletBasis

_MAX_DEGREE = 8


def compute_fractal_stiffness(basis: WaveletBasis, degree: float, corner: float = 1.0) -> Array:
    """Return the diagonal (N,) in `basis` of K = w0 + w1 |f|^degree; w0 = 1, w1 = corner^-degree.

    Samples with variance 1/K have the spectrum |f|^-`degree` above the `corner` frequency, in
    cycles per side of the grid. Degree 2 is the membrane, for which this is eq. 34 exactly, and
    degree 4 the thin plate. K grows by 2^degree per level: eq. 35's factor 8 omits the wavelets'
    norm.
    """
    return 1 + (compute_band_frequencies(basis) / corner) ** degree


def validate_degree(degree: float) -> None:
    """Raise `InputError` if the fractal `degree` is out of range."""
    if not 0 <= degree <= _MAX_DEGREE:
        raise InputError(
            f"A fractal degree of {degree} is out of range: choose from 0 to {_MAX_DEGREE}."
        )


def sample_fractal_noise(
    basis: WaveletBasis, degree: float, rng: np.random.Generator, corner: float = 1.0
) -> Array:
    """Draw coefficients (N, 3) in `basis` from `rng` that displace each coordinate by 1 mm RMS.

    `degree` and `corner` set the spectrum, as in `compute_fractal_stiffness`.
    """
    validate_degree(degree)
    stds = compute_fractal_stiffness(basis, degree, corner) ** -0.5
    return rng.standard_normal((len(stds), 3)) * (stds / np.linalg.norm(stds))[:, None]


@lru_cache(maxsize=8)
def compute_band_frequencies(basis: WaveletBasis) -> Array:
    """Return the RMS frequency (N,) of each function of `basis`, in cycles per side of the grid.

    It is constant within a sub-band and separable in the two directions, so it costs O(N).
    Cells are treated as square, which they nearly are on a grid that suits its shape.
    """
    depth = basis.levels - 1
    meridian_squares = _compute_squared_frequencies(basis.wavelet, 2 * basis.grid.rows, depth)
    ring_squares = _compute_squared_frequencies(basis.wavelet, basis.grid.columns, depth)
    pyramid = np.empty(basis.grid.shape)
    for index, (rows, columns) in enumerate(basis.resolutions[:0:-1]):
        pyramid[:rows, :columns] = np.add.outer(
            meridian_squares[index].repeat(rows // 2), ring_squares[index].repeat(columns // 2)
        )
    return to_readonly_array(np.sqrt(pyramid.ravel()[basis.order] * basis.grid.size))


def _compute_squared_frequencies(wavelet: str, length: int, depth: int) -> Array:
    """Return the mean squared frequency (`depth`, 2) of each level's scaling function and wavelet.

    Frequencies are in cycles per sample, and the finest level is first.
    """
    power, bins = np.abs(compute_low_pass_response(wavelet, length)) ** 2, np.arange(length)
    spectrum, mean_squares = np.fft.fftfreq(length) ** 2 / length, []
    for index in range(depth):
        low_pass_power = power[(bins << index) % length]
        mean_squares.append([spectrum @ low_pass_power, spectrum @ (2 - low_pass_power)])
        spectrum = spectrum * low_pass_power
    return np.array(mean_squares)
