import numpy as np
import pytest

import waveletshape
from phantoms import make_ellipsoid_label


def test_a_shape_is_assigned_to_its_class_or_rejected():
    classes = {
        name: waveletshape.fit_together(
            [make_ellipsoid_label(np.array(axes) * scale) for scale in (0.93, 1, 1.07)],
            grid=(16, 16),
        )
        for name, axes in {"rod": (5, 6, 16), "disc": (5, 12, 14)}.items()
    }
    classification = waveletshape.classify(make_ellipsoid_label([5.1, 6.2, 16.3]), classes)
    assert classification.best == "rod"
    assert sum(classification.probabilities.values()) == pytest.approx(1)
    assert waveletshape.classify(make_ellipsoid_label([18, 18.5, 19]), classes).best is None
