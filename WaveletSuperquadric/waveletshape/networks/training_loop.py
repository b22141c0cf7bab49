"""The minibatch training loop, over pools of newly sampled examples."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.progress import NO_PROGRESS, ProgressReporter
from .optimizer import AdamOptimizer
from .perceptron import MultilayerPerceptron
from .whitening import Whitening

_BATCH_SIZE = 256
_MAX_POOL_SIZE = 120_000  # examples in memory at one time
_WHITENING_CHUNK_SIZE = 2048
_STEPS_PER_PROGRESS_UPDATE = 16

type ExampleSource = Callable[[int], Iterator[tuple[Array, Array]]]
"""Yields the requested number of examples, in batches of features (n, F) and targets (n, D)."""


class OptimizerConfig(NamedTuple):
    """Adam's peak `learning_rate`, the `epoch_count` per pool, and whether to `whiten` inputs."""

    learning_rate: float
    epoch_count: int
    whiten: bool


def train_network(
    initial_network: MultilayerPerceptron,
    create_optimizer: Callable[[MultilayerPerceptron], AdamOptimizer],
    sources: Sequence[ExampleSource],
    step_count: int,
    rng: np.random.Generator,
    config: OptimizerConfig,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> MultilayerPerceptron:
    """Train a copy of `initial_network` on `step_count` batches from `sources`, with `progress`.

    `create_optimizer` defines the loss, and `rng` shuffles the examples. The learning rate of
    `config` has a warm-up, and then decays linearly to 0.
    """
    pool_count = -(-step_count * _BATCH_SIZE // (config.epoch_count * _MAX_POOL_SIZE))
    batch_count, feature_count = -(-step_count // pool_count), len(initial_network.weights[0])
    pool_size = batch_count * _BATCH_SIZE // config.epoch_count
    for pool_index, pool_progress in progress.split_over(range(pool_count)):
        features, targets = _sample_pool(sources, pool_size, feature_count, pool_progress)
        if pool_index == 0:
            whitening = (
                Whitening.from_features(features)
                if config.whiten
                else Whitening.create_identity(feature_count)
            )
            optimizer = create_optimizer(whitening.adapt_network(initial_network))
        for chunk in np.array_split(features, len(features) // _WHITENING_CHUNK_SIZE + 1):
            chunk[:] = whitening(chunk)
            pool_progress.update(0)
        order = np.concatenate([rng.permutation(len(features)) for _ in range(config.epoch_count)])
        for step, batch in enumerate(np.array_split(order, batch_count)):
            fraction = (pool_index + step / batch_count) / pool_count
            learning_rate = config.learning_rate * min(1, 30 * fraction + 0.02) * (1 - fraction)
            optimizer.apply_update(
                features.take(batch, axis=0), targets.take(batch, axis=0), learning_rate
            )
            if step % _STEPS_PER_PROGRESS_UPDATE == 0:
                progress.update(fraction)
    return whitening.merge_into_network(optimizer.network)


def _sample_pool(
    sources: Sequence[ExampleSource], pool_size: int, feature_count: int, progress: ProgressReporter
) -> tuple[Array, Array]:
    """Return the features and targets of about `pool_size` examples, equally from all `sources`."""
    count_per_source = -(-pool_size // len(sources))
    features = np.empty((len(sources) * count_per_source, feature_count), np.float32)
    targets, row_count = [], 0
    for source in sources:
        for batch_features, batch_targets in source(count_per_source):
            features[row_count : row_count + len(batch_features)] = batch_features
            targets.append(batch_targets)
            row_count += len(batch_features)
            progress.update(0)
    return features, np.concatenate(targets, dtype=np.float32)
