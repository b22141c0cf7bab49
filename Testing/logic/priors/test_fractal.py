import numpy as np
import pytest

from waveletshape.priors.fractal import compute_band_frequencies, compute_fractal_stiffness
from waveletshape.shape.grid import Grid
from waveletshape.shape.wavelets import WaveletBasis


def compute_power_spectra(values):
    """Join each meridian to its opposite, which makes the grid periodic, and transform it."""
    opposite = np.roll(values[:, ::-1], values.shape[2] // 2, axis=2)
    return np.abs(np.fft.fft2(np.concatenate([values, opposite], axis=1))) ** 2


def compute_squared_frequencies(size):
    return np.add.outer(np.fft.fftfreq(size[0]) ** 2, np.fft.fftfreq(size[1]) ** 2)


def test_membrane_stiffness_is_the_diagonal_of_the_similarity_transform():
    basis = WaveletBasis(Grid(32, 32))
    power = compute_power_spectra(basis.synthesize_values(np.eye(1024)))
    exact = 1024 * (power * compute_squared_frequencies((64, 32))).sum((1, 2)) / power.sum((1, 2))
    # Functions differ within a band where they overlap their reflection across a pole.
    for level in range(3, 6):
        band = slice(basis.count_coefficients(level - 1), basis.count_coefficients(level))
        ratios = compute_band_frequencies(basis)[band] ** 2 / exact[band]
        assert np.median(ratios) == pytest.approx(1, abs=0.02)
        assert np.abs(np.log(ratios)).max() < 0.5


@pytest.mark.parametrize("degree", [1.5, 2, 3.3])
def test_stiffness_grows_by_two_to_the_degree_per_level(degree):
    basis = WaveletBasis(Grid(128, 128))
    stiffness = compute_fractal_stiffness(basis, degree)
    finer, coarser = (stiffness[basis.count_coefficients(level) - 1] - 1 for level in (5, 4))
    assert finer / coarser == pytest.approx(2**degree, rel=0.02)


@pytest.mark.parametrize("degree", [1.5, 2, 3, 4])
def test_samples_have_the_requested_spectral_slope(degree):
    basis, rng = WaveletBasis(Grid(256, 256)), np.random.default_rng(0)
    stiffness = compute_fractal_stiffness(basis, degree)
    noise = rng.normal(size=(256**2, 6)) / np.sqrt(stiffness)[:, None]
    power = compute_power_spectra(basis.synthesize_values(noise)).mean(axis=0)
    bins = np.rint(256 * np.sqrt(compute_squared_frequencies(power.shape))).astype(int).ravel()
    radial_power = np.bincount(bins, power.ravel()) / np.bincount(bins)
    slope = np.polyfit(np.log(np.arange(4, 65)), np.log(radial_power[4:65]), 1)[0]
    assert -slope == pytest.approx(degree, abs=0.15)
