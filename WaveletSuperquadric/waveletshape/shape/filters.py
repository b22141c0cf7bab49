"""The quadrature mirror filters of the wavelet families."""

import numpy as np

from ..core.arrays import Array
from ..core.defaults import WAVELET as CUBIC_SPLINE
from ..core.errors import InputError, MissingWaveletsError


def compute_low_pass_response(wavelet: str, length: int) -> Array:
    """Return the response H (`length`,) of `wavelet` at the DFT frequencies of a periodic signal.

    This is exact for a filter of any length.
    """
    frequencies = 2 * np.pi * np.fft.fftfreq(length)
    if wavelet == CUBIC_SPLINE:
        ratio = _compute_spline_spectrum(frequencies) / _compute_spline_spectrum(2 * frequencies)
        return np.sqrt(2 * ratio) * np.cos(frequencies / 2) ** 4
    taps = _load_filter_taps(wavelet)
    delays = np.arange(len(taps)) - round(taps**2 @ np.arange(len(taps)))
    return np.exp(-1j * np.outer(frequencies, delays)) @ taps


def build_synthesis_matrix(response: Array) -> Array:
    """Return the orthogonal matrix (n, n) of one periodic level with the low-pass `response` (n,).

    Its columns are the scaling functions, then the wavelets.
    """
    length = len(response)
    indices = np.arange(length)
    low_pass = np.fft.ifft(response).real
    high_pass = (-1.0) ** (1 - indices) * low_pass[(1 - indices) % length]
    shifted_indices = (indices[:, None] - indices[::2]) % length
    return np.hstack([low_pass[shifted_indices], high_pass[shifted_indices]])


def _compute_spline_spectrum(frequencies: Array) -> Array:
    """Return the autocorrelation spectrum of the cubic B-spline at angular `frequencies`."""
    return np.cos(np.outer(frequencies, np.arange(4))) @ (2416, 2382, 240, 2) / 5040


def _load_filter_taps(wavelet: str) -> Array:
    try:
        import pywt
    except ImportError:
        raise MissingWaveletsError(
            f"The wavelet '{wavelet}' needs PyWavelets: install it, or use '{CUBIC_SPLINE}'."
        ) from None
    # PyWavelets lists the discrete Meyer filter as orthogonal, but it is so only to two digits.
    is_supported = wavelet in pywt.wavelist(kind="discrete") and wavelet != "dmey"
    if not is_supported or not pywt.Wavelet(wavelet).orthogonal:
        raise InputError(
            f"'{wavelet}' is not an orthogonal wavelet: use '{CUBIC_SPLINE}', 'haar', "
            "or a member of PyWavelets' db, sym or coif families, such as 'sym8'."
        )
    return np.array(pywt.Wavelet(wavelet).rec_lo)
