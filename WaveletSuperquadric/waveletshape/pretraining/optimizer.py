"""Muon (Jordan et al. 2024) for the convolutions, and Adam for the other parameters."""

from collections import defaultdict

import torch
from torch import Tensor

from .unet import TrainableUNet

_MOMENTUM = 0.95
_WEIGHT_DECAY = 0.04
_ADAM_RATE_FACTOR = 1.5
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_NEWTON_SCHULZ_STEPS = 5


class MuonOptimizer:
    """Updates the parameters of `network`."""

    def __init__(self, network: TrainableUNet) -> None:
        self._groups: dict[torch.Size, list[Tensor]] = defaultdict(list)
        others: list[Tensor] = []
        for parameter in network.parameters():
            (self._groups[parameter.shape] if parameter.ndim == 5 else others).append(parameter)
        self._momenta = {
            shape: group[0].new_zeros(len(group), shape[0], shape[1:].numel())
            for shape, group in self._groups.items()
        }
        self._parameters = list(network.parameters())
        self._learning_rate = 0.0
        self._adam = torch.optim.Adam(others, betas=(0.9, 0.99))

    def set_learning_rate(self, learning_rate: float) -> None:
        """Use `learning_rate` from the next update on."""
        self._learning_rate = learning_rate
        self._adam.param_groups[0]["lr"] = _ADAM_RATE_FACTOR * learning_rate

    @torch.no_grad()
    def apply_update(self) -> None:
        """Take one step along the parameters' gradients."""
        torch.nn.utils.clip_grad_norm_(self._parameters, 2.0)
        self._adam.step()
        for shape, group in self._groups.items():
            gradients = torch.stack([p.grad.flatten(1) for p in group if p.grad is not None])
            momentum = self._momenta[shape].lerp_(gradients, 1 - _MOMENTUM)
            updates = orthogonalize_matrices(gradients.lerp(momentum, _MOMENTUM))
            # This gives the update the RMS of Adam's, so that one learning rate serves both.
            updates *= 0.2 * max(updates.shape[1:]) ** 0.5
            for parameter, update in zip(group, updates, strict=True):
                parameter -= self._learning_rate * (update.view(shape) + _WEIGHT_DECAY * parameter)


def orthogonalize_matrices(matrices: Tensor) -> Tensor:
    """Return `matrices` (n, rows, columns) with their singular values moved near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize_matrices(matrices.mT).mT.contiguous()
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices
