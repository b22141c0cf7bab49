"""The training loss and the validation metric."""

import torch
from torch import Tensor

from ..models.brain_template import CLASSES, STRUCTURES
from .batches import Batch

_DICE_SMOOTHING_VOXELS = 300  # limits the gradient of a structure that a crop barely shows
_CAVITY = CLASSES.index("cavity")
_DICE_WEIGHTS = (2.0, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0.5, 0)


def compute_loss(outputs: Tensor, batch: Batch) -> Tensor:
    """Return cross-entropy plus Dice loss of the network's `outputs` for `batch`."""
    targets = batch.targets.flatten().long()
    # Classes first, since a softmax over a short last axis is slow on a CPU.
    log_probabilities = outputs.float().reshape(len(targets), -1).T.contiguous().log_softmax(dim=0)
    true_logs = log_probabilities.gather(0, targets[None])[0]
    is_true = targets == torch.arange(len(CLASSES), device=targets.device)[:, None]
    overlaps = (is_true * true_logs.exp()).sum(dim=1)
    totals = log_probabilities.exp().sum(dim=1) + is_true.sum(dim=1)
    errors = (totals - 2 * overlaps) / (totals + _DICE_SMOOTHING_VOXELS * len(outputs))
    return 0.15 * errors @ errors.new_tensor(_DICE_WEIGHTS) - true_logs.mean()


def compute_dice_scores(outputs: Tensor, batch: Batch) -> dict[str, Tensor]:
    """Return the Dice of `outputs` for each structure and the cavity, where `batch` has it."""
    expected = batch.targets.flatten(1)
    predicted, metrics = outputs.reshape(*expected.shape, -1).argmax(dim=2), {}
    for index in (*range(len(STRUCTURES)), _CAVITY):
        ours, reference = predicted == index, expected == index
        dice = 2 * (ours & reference).sum(dim=1) / (ours.sum(dim=1) + reference.sum(dim=1))
        metrics[CLASSES[index]] = dice[reference.any(dim=1)]
    return metrics
