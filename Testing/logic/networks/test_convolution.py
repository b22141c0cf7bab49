"""The numpy convolution and U-Net, against SciPy and their invariances."""

import numpy as np
import pytest
from scipy import ndimage

from waveletshape.core.errors import InputError
from waveletshape.networks.convolution import convolve, fold_blocks, unfold_blocks
from waveletshape.networks.unet import UNet, UNetConfig


def make_network(config):
    random = np.random.default_rng(0)
    layers = {
        name: (
            (random.normal(size=shape) / np.sqrt(np.prod(shape[:-1]))).astype("f4"),
            random.normal(0, 0.1, shape[-1]).astype("f4"),
        )
        for name, shape in config.list_kernel_shapes().items()
    }
    return UNet(config, layers)


# The last shape is split into several chunks.
@pytest.mark.parametrize("shape", [(5, 6, 7, 1), (4, 3, 5, 3), (1, 1, 1, 2), (2, 45, 90, 8)])
def test_convolution_equals_scipy_correlation(shape):
    random = np.random.default_rng(1)
    features = random.normal(size=shape).astype("f4")
    kernel, bias = random.normal(size=(3, 3, 3, shape[3], 2)).astype("f4"), np.float32([1, -2])
    output = convolve(features, kernel, bias)
    for index in range(2):
        expected = bias[index] + sum(
            ndimage.correlate(features[..., channel], kernel[..., channel, index], mode="constant")
            for channel in range(shape[3])
        )
        np.testing.assert_allclose(output[..., index], expected, atol=1e-4)


def test_folding_gathers_blocks_and_unfolding_restores_them():
    features = np.arange(4 * 6 * 2 * 3).reshape(4, 6, 2, 3)
    folded = fold_blocks(features, 2)
    np.testing.assert_array_equal(folded[1, 2, 0], features[2:4, 4:6, 0:2].ravel())
    np.testing.assert_array_equal(unfold_blocks(folded, 2), features)


def test_unet_output_shifts_with_its_input():
    network = make_network(UNetConfig((3, 4), input_count=2, output_count=5))
    inputs = np.zeros((48, 4, 6, 2))
    inputs[20:24] = np.random.default_rng(1).random((4, 4, 6, 2))
    outputs, shifted = network.predict(inputs), network.predict(np.roll(inputs, 2, axis=0))
    assert outputs.shape == (48, 4, 6, 5)
    assert np.ptp(outputs[14:30], axis=0).max() > 0.01
    np.testing.assert_allclose(shifted[16:32], outputs[14:30], rtol=1e-3, atol=1e-3)


def test_unet_rejects_a_size_that_it_cannot_halve():
    network = make_network(UNetConfig((3, 4), input_count=1, output_count=1))
    with pytest.raises(InputError, match="multiples of 2"):
        network.predict(np.zeros((4, 4, 5, 1)))
