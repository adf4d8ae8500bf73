"""A small U-Net whose bottleneck also sees what lies above, below and beside each cell."""

from itertools import pairwise
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from limbscope.muscle.layers import CELL, Layer

WIDTHS = (16, 32, 48, 64)


def _conv(inputs: int, outputs: int, size: int = 3, **options: object) -> nn.Sequential:
    options.setdefault("padding", size // 2)
    convolution = nn.Conv2d(inputs, outputs, size, bias=False, **options)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Context(nn.Module):
    """Running sums down and up the picture let a cell know that it is in the first muscle."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.cues = _conv(width, 32, 1)
        self.mix = nn.Sequential(_conv(width + 96, width, 1), _conv(width, width))

    def forward(self, x: Tensor) -> Tensor:
        """Add the context to the features."""
        cues = self.cues(x)
        row = cues.mean(3, keepdim=True).expand_as(cues)
        above = (cues + row).cumsum(2) / 8
        below = above[:, :, -1:] - above
        return x + self.mix(torch.cat([x, row, above.tanh(), below.tanh()], 1))


class LayerNetwork(nn.Module):
    """From a standardised scan to the logits of each cell's `Layer`."""

    def __init__(self) -> None:
        super().__init__()
        first = WIDTHS[0]
        self.stem = nn.Sequential(
            nn.Conv2d(1, first, (6, 8), CELL, 2, bias=False), nn.BatchNorm2d(first), nn.ReLU()
        )
        steps = list(pairwise(WIDTHS))
        self.down = nn.ModuleList(
            nn.Sequential(_conv(a, b, 4, stride=2, padding=1), _conv(b, b)) for a, b in steps
        )
        self.context = nn.Sequential(Context(WIDTHS[-1]), Context(WIDTHS[-1]))
        self.narrow = nn.ModuleList(_conv(b, a, 1) for a, b in reversed(steps))
        self.up = nn.ModuleList(_conv(a, a) for a, _ in reversed(steps))
        self.head = nn.Conv2d(first, len(Layer), 1)

    def forward(self, scan: Tensor) -> Tensor:
        """Map (batch, 1, rows, columns) to (batch, layers, cell rows, cell columns)."""
        levels = [self.stem(scan)]
        for down in self.down:
            levels.append(down(levels[-1]))
        x = self.context(levels.pop())
        for narrow, up in zip(self.narrow, self.up, strict=True):
            x = up(interpolate(narrow(x), scale_factor=2.0) + levels.pop())
        return self.head(x)


def resumed(path: Path, scans: Tensor) -> LayerNetwork:
    """Load an exported network to train it on. `scans` give back its normalisation's statistics."""
    graph, network = onnx.load(path).graph, LayerNetwork().eval()
    arrays = {t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in graph.initializer}
    saved = (node.input[1:] for node in graph.node if node.op_type == "Conv")
    biases = []

    def load(conv: nn.Module, _: object) -> None:
        conv.weight.data, bias = (arrays[name] for name in next(saved))
        biases.append(bias)

    def unfold(norm: nn.Module, given: tuple[Tensor]) -> None:
        norm.running_var, norm.running_mean = torch.var_mean(given[0], (0, 2, 3))
        norm.weight.data = (norm.running_var + norm.eps).sqrt()
        norm.bias.data = norm.running_mean + biases[-1]

    steps = {nn.Conv2d: load, nn.BatchNorm2d: unfold}
    parts = [part for part in network.modules() if type(part) in steps]
    hooks = [part.register_forward_pre_hook(steps[type(part)]) for part in parts]
    with torch.no_grad():
        network(scans)
    network.head.bias.data = biases[-1]
    for hook in hooks:
        hook.remove()
    return network.train()
