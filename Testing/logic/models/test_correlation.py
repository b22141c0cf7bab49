import numpy as np
import pytest

from waveletshape.image.volume import Volume
from waveletshape.models.correlation import SearchImage


def test_fft_correlation_matches_pearson_correlation():
    rng = np.random.default_rng(0)
    image = Volume(rng.integers(0, 4, (20, 22, 18)).astype(float), np.eye(4))
    template = rng.integers(0, 4, (5, 7, 3)).astype(float)
    template[0] = np.nan
    window = image.resample_to_spacing(1, 0.4).voxels[8:13, 6:13, 6:9]
    valid_mask = np.isfinite(template)
    expected = np.corrcoef(window[valid_mask], template[valid_mask])[0, 1]
    correlations = SearchImage(image, spacing_mm=1, margin_mm=3).correlate_template(template)
    assert correlations[10, 9, 7] == pytest.approx(expected, abs=2e-3)
