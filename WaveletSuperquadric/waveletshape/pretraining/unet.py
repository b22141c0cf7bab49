"""The trainable twin of `networks.unet.UNet`, and its export."""

from typing import Self

import torch
from torch import Tensor, nn

from ..core.arrays import Array
from ..networks.unet import UNet, UNetConfig


class TrainableUNet(nn.Module):
    """The U-Net of `config`. It needs no normalisation, since Muon bounds each layer's update."""

    def __init__(self, config: UNetConfig) -> None:
        super().__init__()
        self.config, self.layers = config, nn.ModuleDict()
        for name, shape in config.list_kernel_shapes().items():
            inputs, outputs = shape[-2:]
            layer: nn.Linear | nn.Conv3d | nn.ConvTranspose3d
            if name == "head":
                layer, std = nn.Linear(inputs, outputs), 0.02
            elif name.startswith("down"):
                layer, std = nn.Conv3d(inputs // 8, outputs, 2, stride=2), (2 / inputs) ** 0.5
            elif name.startswith("up"):
                layer, std = nn.ConvTranspose3d(inputs, outputs // 8, 2, 2), 0.5 / inputs**0.5
            else:
                layer, std = nn.Conv3d(inputs, outputs, 3, padding=1), (2 / 27 / inputs) ** 0.5
            # A residual block starts near the identity.
            nn.init.normal_(layer.weight, std=std / 5 if name.endswith("b") else std)
            nn.init.zeros_(layer.get_parameter("bias"))
            self.layers[name] = layer

    def forward(self, inputs: Tensor) -> Tensor:
        """Return what `UNet.predict` returns, with a batch axis, for `inputs` (B, X, Y, Z, C)."""
        depth, skips = len(self.config.widths) - 1, []
        features = self.layers["stem"](inputs.permute(0, 4, 1, 2, 3)).relu_()
        for level in range(1, depth + 1):
            skips.append(features)
            features = self.layers[f"down{level}"](features).relu_()
            features = self._apply_block(f"encoder{level}", features)
        for level in range(depth, 0, -1):
            features = self._apply_block(f"decoder{level}", features)
            features = (self.layers[f"up{level}"](features) + skips.pop()).relu_()
        features = self.layers["refine"](features).relu_()
        return self.layers["head"](features.permute(0, 2, 3, 4, 1))

    def export_network(self) -> UNet:
        """Return the numpy network that equals this one."""
        layers = {}
        for name, shape in self.config.list_kernel_shapes().items():
            bias = self.layers[name].get_parameter("bias").repeat(8 if name.startswith("up") else 1)
            layers[name] = _to_array(self._get_kernel(name).reshape(shape)), _to_array(bias)
        return UNet(self.config, layers)

    @classmethod
    def from_network(cls, network: UNet) -> Self:
        """Return the trainable copy of `network`: the inverse of `export_network`."""
        copy = cls(network.config)
        with torch.no_grad():
            for name, (kernel, bias) in network.layers.items():
                target, target_bias = (
                    copy._get_kernel(name),
                    copy.layers[name].get_parameter("bias"),
                )
                target.copy_(torch.tensor(kernel).reshape(target.shape))
                target_bias.copy_(torch.tensor(bias[: len(target_bias)]))
        return copy

    def _get_kernel(self, name: str) -> Tensor:
        """Return a view of a layer's weights, with the numpy network's order of axes."""
        weight = self.layers[name].get_parameter("weight")
        if name == "head":
            return weight.T
        return weight.permute((0, 2, 3, 4, 1) if name.startswith("up") else (2, 3, 4, 1, 0))

    def _apply_block(self, name: str, features: Tensor) -> Tensor:
        hidden = self.layers[f"{name}a"](features).relu_()
        return (self.layers[f"{name}b"](hidden) + features).relu_()


def _to_array(tensor: Tensor) -> Array:
    return tensor.detach().float().cpu().contiguous().numpy().copy()
