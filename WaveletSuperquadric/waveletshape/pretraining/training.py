"""The training loop, with checkpoints and validation on held-out synthetic scans."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from ..io.atomic import write_atomically
from ..io.validation import open_validated
from ..networks.unet import UNetConfig
from .batches import Batch, CropSampler
from .label_maps import LabelMaps
from .objectives import compute_dice_scores, compute_loss
from .operations import RandomSource
from .optimizer import MuonOptimizer
from .unet import TrainableUNet

_LOGGER = logging.getLogger(__name__)
_WARMUP_STEPS = 80
_DECAY_FRACTION = 0.7  # of a cycle, over which the learning rate falls linearly to 0
_VALIDATION_SEED = 2**31
# In a small crop every cell sees the padding, so every few steps take a larger one.
_CROP_SIZES = (16, 20, 16, 20, 16, 20, 16, 28)


type Synthesizer = Callable[[RandomSource, LabelMaps], Batch]


@dataclass(frozen=True)
class TrainingConfig:
    """One learning rate cycle. It ends after `step_count` steps or `time_limit_s` seconds."""

    step_count: int = 40_000
    time_limit_s: float = math.inf
    batch_size: int = 8
    learning_rate: float = 0.003
    seed: int = 0
    checkpoint_interval_s: float = 60
    validation_batch_count: int = 16


@dataclass
class Checkpoint:
    """A `network` after `step` steps in all, at `progress` (0 to 1) through its latest cycle."""

    network: TrainableUNet
    step: int = 0
    progress: float = 0.0


def read_checkpoint(path: Path, config: UNetConfig) -> Checkpoint:
    """Read the checkpoint at `path` of a network with `config`, onto the CPU."""
    network = TrainableUNet(config)
    with open_validated(path, "checkpoint"):
        record = torch.load(path, map_location="cpu", weights_only=True)
        network.load_state_dict(record["network"])
        return Checkpoint(network, int(record["step"]), float(record["progress"]))


def write_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    """Write `checkpoint` to `path` atomically. The warm-up rebuilds the optimiser's state."""
    record = {"step": checkpoint.step, "progress": checkpoint.progress}
    with write_atomically(path) as temporary_path:
        torch.save(record | {"network": checkpoint.network.state_dict()}, temporary_path)


def train_network(
    network_config: UNetConfig,
    synthesize_batch: Synthesizer,
    training_maps: LabelMaps,
    validation_maps: LabelMaps,
    checkpoint_path: Path,
    config: TrainingConfig,
) -> Checkpoint:
    """Train a network of `network_config` for one cycle of `config`, on the maps' device.

    `synthesize_batch` draws its scans from `training_maps`. If `checkpoint_path` exists, its
    interrupted cycle is completed, or a new one starts from its weights. Each checkpoint logs the
    Dice on scans synthesised from `validation_maps`.
    """
    start_time, device = time.monotonic(), training_maps.codes.device
    if checkpoint_path.exists():
        checkpoint = read_checkpoint(checkpoint_path, network_config)
    else:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed)
            checkpoint = Checkpoint(TrainableUNet(network_config))
    network = checkpoint.network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    optimizer = MuonOptimizer(network)
    seed = config.seed * 10**7 + checkpoint.step
    random = RandomSource(seed, math.ceil(config.batch_size / 2), device)
    sampler = CropSampler(partial(synthesize_batch, random, training_maps), seed)

    initial_progress = checkpoint.progress = checkpoint.progress % 1
    step_count = max(round(config.step_count * (1 - initial_progress)), 1)
    loop_time = checkpoint_time = time.monotonic()
    duration_s = max(config.time_limit_s - (loop_time - start_time), 1e-9)
    for step in range(1, step_count + 1):
        decay = min((1 - checkpoint.progress) / _DECAY_FRACTION, 1)
        optimizer.set_learning_rate(config.learning_rate * min(step / _WARMUP_STEPS, decay))
        if device.type == "cuda":
            batch = sampler.draw_scans()
        else:
            batch = sampler.draw_crops(_CROP_SIZES[step % len(_CROP_SIZES)])
        loss = _take_step(network, optimizer, batch)
        if not math.isfinite(loss):
            raise FloatingPointError(f"The loss is {loss} at step {checkpoint.step}.")
        now = time.monotonic()
        fraction = max(step / step_count, (now - loop_time) / duration_s)
        checkpoint.step += 1
        checkpoint.progress = 1 - (1 - initial_progress) * max(1 - fraction, 0)
        if fraction >= 1 or now - checkpoint_time > config.checkpoint_interval_s:
            write_checkpoint(checkpoint, checkpoint_path)
            metrics = validate_network(network, synthesize_batch, validation_maps, config)
            figures = ", ".join(f"{name} {value:.3f}" for name, value in metrics.items())
            _LOGGER.info("Dice at step %d: %s", checkpoint.step, figures)
            checkpoint_time = time.monotonic()
        if fraction >= 1:
            break
    return checkpoint


@torch.no_grad()
def validate_network(
    network: TrainableUNet,
    synthesize_batch: Synthesizer,
    label_maps: LabelMaps,
    config: TrainingConfig,
) -> dict[str, float]:
    """Return the mean Dice of `network` on fixed scans from `synthesize_batch` and `label_maps`.

    `config` gives the number and size of the batches.
    """
    random = RandomSource(_VALIDATION_SEED, config.batch_size, label_maps.codes.device)
    values = defaultdict(list)
    for _ in range(config.validation_batch_count):
        batch = synthesize_batch(random, label_maps)
        for name, value in compute_dice_scores(_run_network(network, batch), batch).items():
            values[name].append(value)
    return {name: torch.cat(rows).mean().item() for name, rows in values.items()}


def _take_step(network: TrainableUNet, optimizer: MuonOptimizer, batch: Batch) -> float:
    network.zero_grad()
    loss = compute_loss(_run_network(network, batch), batch)
    loss.backward()
    optimizer.apply_update()
    return loss.item()


def _run_network(network: TrainableUNet, batch: Batch) -> Tensor:
    with torch.autocast(batch.inputs.device.type, torch.bfloat16, enabled=batch.inputs.is_cuda):
        return network(batch.inputs)
