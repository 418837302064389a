"""The speck network in torch, and the way to and from its folded weights."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from skytile_study.speck.layers import CLASSES, IMAGE, LAYERS, SIDES, Weights

_MEAN, _SPREAD = 128, 64
_PHASES = 4
_FIRST_LOGIT, _FIRST_SIDE = -5.5, 0.7


class SpeckNetwork(nn.Module):  # type: ignore[misc]
    def __init__(self, classes: int) -> None:
        super().__init__()
        widths = {IMAGE: 3} | {layer.name: layer.width for layer in LAYERS}
        self.convolutions, self.norms = nn.ModuleDict(), nn.ModuleDict()
        for name, source, width, kernel, stride, _ in LAYERS:
            padding = 0 if source == IMAGE else kernel // 2
            self.convolutions[name] = nn.Conv2d(widths[source], width, kernel, stride, padding, bias=False)
            self.norms[name] = nn.BatchNorm2d(width, momentum=0.05)
        self.head = nn.ModuleDict()
        for name, width, bias in (CLASSES, classes, _FIRST_LOGIT), (SIDES, 4, _FIRST_SIDE):
            self.head[name] = nn.Conv2d(LAYERS[-1].width, width * _PHASES, 1)
            nn.init.normal_(self.head[name].weight, std=0.01)
            nn.init.constant_(self.head[name].bias, bias)

    def forward(self, images: Any) -> tuple[Any, Any]:
        """From B × H × W × 3 bytes to the class logits and the sides, each at stride 4."""
        # Black is padded on before the mean is taken off, so that the mean can be folded into a bias.
        padded = functional.pad(images, (0, 0, 1, 0, 1, 0)).permute(0, 3, 1, 2)
        maps = {IMAGE: padded.float().sub_(_MEAN).div_(_SPREAD)}
        for layer in LAYERS:
            values = maps[layer.source]
            if layer.coarser:
                values = values + functional.interpolate(maps[layer.coarser], scale_factor=2.0)
            values = maps[layer.name] = self.norms[layer.name](self.convolutions[layer.name](values)).relu_()
        with torch.autocast(values.device.type, enabled=False):
            logits, sides = (functional.pixel_shuffle(last(values.float()), 2) for last in self.head.values())
        return logits, sides

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def folded(self) -> Weights:
        pairs = {name: (last.weight, last.bias) for name, last in self.head.items()}
        for layer in LAYERS:
            norm = self.norms[layer.name]
            gain = norm.weight / (norm.running_var + norm.eps).sqrt()
            kernel = self.convolutions[layer.name].weight * gain[:, None, None, None]
            bias = norm.bias - gain * norm.running_mean
            if layer.source == IMAGE:
                kernel = kernel / _SPREAD
                bias = bias - _MEAN * kernel.sum(dim=(1, 2, 3))
            pairs[layer.name] = kernel, bias
        return {name: (k.cpu().numpy().copy(), b.cpu().numpy().copy()) for name, (k, b) in pairs.items()}

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def start_from(self, weights: Weights, images: Any) -> None:
        """Take on folded weights. Each batch norm is set so that it changes nothing on images like these."""
        for name, last in self.head.items():
            last.weight.copy_(torch.tensor(weights[name][0]))
            last.bias.copy_(torch.tensor(weights[name][1]))
        hooks = []
        for layer in LAYERS:
            kernel, bias = (torch.tensor(each, device=images.device) for each in weights[layer.name])
            if layer.source == IMAGE:
                kernel, bias = kernel * _SPREAD, bias + _MEAN * kernel.sum(dim=(1, 2, 3))
            lengths = kernel.flatten(1).norm(dim=1) + 1e-12  # a step's size is meant for kernels of length 1
            self.convolutions[layer.name].weight.copy_(kernel / lengths[:, None, None, None])

            def unfold(norm: Any, given: Any, lengths: Any = lengths, bias: Any = bias) -> None:
                variance, mean = torch.var_mean(given[0], dim=(0, 2, 3))
                norm.running_mean.copy_(mean)
                norm.running_var.copy_(variance)
                norm.weight.copy_(lengths * (variance + norm.eps).sqrt())
                norm.bias.copy_(bias + lengths * mean)

            hooks.append(self.norms[layer.name].register_forward_pre_hook(unfold))
        self.eval()(images)
        for hook in hooks:
            hook.remove()
