"""Train the network that finds a bone's crest. It sees phantoms alone, so it needs no data.

python training/crests.py [--bfloat16]
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import nn

from limbscope.landmark.crest_network import MODEL, PIXEL_MM, STRIDE, levelled
from limbscope.phantoms.crests import CrestScan

SIDE, BATCH, STEPS = 80, 16, 5000
WIDTHS = (16, 24, 32, 48)
#: A crest is taught as a spot of this spread, across and along the beam, whose sum is one.
SPOT_MM = (1.0, 0.6)


def layer(before, after, stride=1, size=3):
    """Convolve, normalise and rectify."""
    convolution = nn.Conv2d(before, after, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU())


class Network(nn.Module):
    """A U-Net that gives the log-odds of a crest at every second pixel."""

    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(layer(1, WIDTHS[0], STRIDE, 6), layer(WIDTHS[0], WIDTHS[0]))
        steps = list(pairwise(WIDTHS))
        self.down = nn.ModuleList(nn.Sequential(layer(a, b, 2), layer(b, b)) for a, b in steps)
        self.narrow = nn.ModuleList(layer(b, a, size=1) for a, b in steps)
        self.up = nn.ModuleList(layer(a, a) for a, _ in steps)
        self.last = nn.Conv2d(WIDTHS[0], 1, 1)
        nn.init.constant_(self.last.bias, -7)

    def forward(self, scans):
        """Score (n, 1, height, width) scans."""
        levels = [self.first(scans)]
        for down in self.down:
            levels.append(down(levels[-1]))
        seen = levels.pop()
        for narrow, up in zip(self.narrow[::-1], self.up[::-1], strict=True):
            seen = up(levels.pop() + nn.functional.interpolate(narrow(seen), scale_factor=2))
        return self.last(seen)


def example(random):
    """Give a scan, and the spots of its crests."""
    scan = CrestScan(random, SIDE, PIXEL_MM)
    places_mm = (np.arange(0, SIDE, STRIDE) + (STRIDE - 1) / 2) * PIXEL_MM
    spots = np.zeros((len(places_mm),) * 2, np.float32)
    for crest in scan.crests_mm:
        across, along = np.exp(-0.5 * ((places_mm[:, None] - crest) / SPOT_MM) ** 2).T
        spots += np.outer(along / along.sum(), across / across.sum())
    return levelled(scan.grey)[None], spots[None]


def main():
    """Train, and write the model."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=MODEL)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--bfloat16", action="store_true", help="quicker, where the CPU has it")
    options, random = parser.parse_args(), np.random.default_rng(0)
    torch.manual_seed(0)
    network = Network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, options.steps, pct_start=0.1)
    losses = []
    for step in range(1, options.steps + 1):
        batch = zip(*(example(random) for _ in range(BATCH)), strict=True)
        scans, spots = (torch.as_tensor(np.array(part)) for part in batch)
        with torch.autocast("cpu", enabled=options.bfloat16):
            odds = network(scans.contiguous(memory_format=torch.channels_last))
        loss = nn.functional.binary_cross_entropy_with_logits(odds.float(), spots, reduction="sum")
        optimiser.zero_grad()
        (loss / BATCH).backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item() / BATCH)
        if step % 100 == 0:
            print(step, f"{np.mean(losses[-100:]):.3f}", flush=True)
    torch.onnx.export(
        nn.Sequential(network, nn.Sigmoid()).eval(),
        (scans[:2],),
        options.model,
        input_names=["scans"],
        dynamic_axes={"scans": {2: "height", 3: "width"}},
        dynamo=False,
    )


if __name__ == "__main__":
    main()
