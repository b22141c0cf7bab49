import numpy as np
import pytest

import warplets
from outlines import LEFT_WHITE_MATTER, RIGHT_WHITE_MATTER, SQUARE, make_wavy_contour
from warplets import InputError


def test_straight_edges_have_no_folds():
    assert len(warplets.codebook(SQUARE, words=np.int64(1)).assign(SQUARE).words) == 4


def test_codebook_separates_crests_from_troughs():
    codebook = warplets.codebook(make_wavy_contour(), words=2, length=40)
    folds = codebook.assign(*warplets.contours(make_wavy_contour()))
    is_crest = np.abs(folds.centres) > 100
    assert len(is_crest) == 24
    assert np.all(folds.words == is_crest) or np.all(folds.words != is_crest)
    assert codebook.explained_variance_ratio > 0.95
    is_near_crest = np.abs(folds.map.samples) > 104
    assert set(folds.map.values[is_near_crest]) == {folds.words[is_crest][0]}


def test_codebook_is_reproducible_and_generalizes_to_the_other_hemisphere():
    codebook = warplets.codebook(LEFT_WHITE_MATTER, length=24)
    shifted_codebook = warplets.codebook(np.roll(LEFT_WHITE_MATTER, 99, 0), length=24)
    np.testing.assert_allclose(codebook.words, shifted_codebook.words, atol=1e-6)
    mean_codebook = warplets.codebook(LEFT_WHITE_MATTER, words=1, length=24)
    (contour,) = warplets.contours(RIGHT_WHITE_MATTER)
    residual = np.mean(codebook.assign(contour).distances ** 2)
    assert residual < 0.4 * np.mean(mean_codebook.assign(contour).distances ** 2)


def test_more_words_than_folds_raises_an_error():
    with pytest.raises(InputError, match="folds for 20 words"):
        warplets.codebook(LEFT_WHITE_MATTER, words=20, length=400)
