import numpy as np
import pytest

from waveletshape.geometry.pca import PrincipalComponents

SHAPES = {"covariance": (40, 6), "singular covariance": (6, 40), "gram": (6, 5000)}


@pytest.fixture(params=SHAPES.values(), ids=SHAPES)
def vectors(request):
    return np.random.default_rng(0).normal(3, 1, request.param)


def test_components_match_the_svd(vectors):
    components = PrincipalComponents.from_vectors(vectors)
    count = min(len(vectors) - 1, vectors.shape[1])
    _, singular_values, directions = np.linalg.svd(
        vectors - vectors.mean(axis=0), full_matrices=False
    )
    signs = np.sign([direction[np.abs(direction).argmax()] for direction in directions])
    expected_variances = singular_values[:count] ** 2 / (len(vectors) - 1)
    np.testing.assert_allclose(components.variances, expected_variances)
    np.testing.assert_allclose(
        components.directions, (signs[:, None] * directions)[:count], atol=1e-10
    )


def test_all_modes_reconstruct_the_vectors(vectors):
    components = PrincipalComponents.from_vectors(vectors)
    np.testing.assert_allclose(components.project_vectors(vectors, None), vectors, atol=1e-10)


def test_max_count_keeps_the_leading_modes(vectors):
    expected = PrincipalComponents.from_vectors(vectors).project_vectors(vectors, 2)
    actual = PrincipalComponents.from_vectors(vectors, max_count=2).project_vectors(vectors, None)
    np.testing.assert_allclose(actual, expected, atol=1e-10)


def test_samples_along_modes_have_the_requested_scores(vectors):
    components, deviations = PrincipalComponents.from_vectors(vectors), np.array([-2, 0, 1.5])
    scores = components.compute_scores(components.sample_along_modes(deviations))
    expected = deviations[:, None] * np.diag(np.sqrt(components.variances))[:, None]
    np.testing.assert_allclose(scores, expected, atol=1e-10)


def test_identical_vectors_give_orthonormal_directions_with_zero_variance(vectors):
    components = PrincipalComponents.from_vectors(np.ones_like(vectors))
    products = components.directions @ components.directions.T
    np.testing.assert_allclose(products, np.eye(len(products)), atol=1e-12)
    assert not components.variances.any()


def test_one_vector_has_no_modes(vectors):
    assert PrincipalComponents.from_vectors(vectors[:1]).directions.shape == (0, vectors.shape[1])
