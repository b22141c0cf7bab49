import numpy as np

import waveletshape


def test_dragged_vertex_retracts_the_tip_but_unassigned_point_does_not(
    phantom_model, held_out_scan
):
    shape = waveletshape.segment(held_out_scan[0], phantom_model, side="left")["left"].shape
    tip_index = shape.vertices[:, 1].argmax()
    target = shape.vertices[tip_index] - (0, 7, 0)
    dragged, clicked = (waveletshape.correct(shape, target, index) for index in (tip_index, -1))
    assert np.linalg.norm(dragged.vertices[tip_index] - target) < 0.5
    assert dragged.vertices[:, 1].max() < clicked.vertices[:, 1].max() - 2
