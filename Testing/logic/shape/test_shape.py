from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from phantoms import make_random_shape

vectors = st.tuples(*[st.floats(-3, 3)] * 3)


@pytest.mark.parametrize("shape", [make_random_shape(), make_random_shape().mirror()])
def test_the_surface_is_watertight_and_faces_outward(shape):
    triangles = shape.mesh.triangles
    edges = Counter(zip(triangles.ravel(), np.roll(triangles, 1, axis=1).ravel(), strict=True))
    assert all(count == 1 and edges[end, start] == 1 for (start, end), count in edges.items())
    assert len(shape.vertices) - len(edges) / 2 + len(triangles) == 2
    assert shape.volume > 0
    assert np.all((shape.mesh.area_vectors * shape.normals[triangles].mean(axis=1)).sum(axis=1) > 0)


@given(vectors, vectors)
def test_moved_is_a_rigid_transform(translation, rotation_vector):
    shape = make_random_shape()
    rotated = Rotation.from_rotvec(rotation_vector).apply(shape.vertices - shape.centre)
    expected = rotated + shape.centre + translation
    actual = shape.moved(translation, rotation_vector).vertices
    np.testing.assert_allclose(actual, expected, atol=1e-9)


def test_mirroring_preserves_vertex_correspondence():
    shape = make_random_shape()
    np.testing.assert_allclose(shape.mirror().vertices, shape.vertices * (-1, 1, 1), atol=1e-12)


def test_scaling_is_a_similarity_transform():
    shape = make_random_shape()
    np.testing.assert_allclose(shape.scaled(3).local_vertices, 3 * shape.local_vertices, atol=1e-9)


def test_the_truncation_error_decreases_with_each_level():
    shape = make_random_shape()
    errors = [np.std(shape.truncate(level).vertices - shape.vertices) for level in range(5)]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] == 0
    assert not shape.truncate(0).coefficients.any()


def test_a_shape_is_immutable():
    with pytest.raises(ValueError, match="read-only"):
        make_random_shape().coefficients[0] = 1
