"""Train the network that finds burned-in text: python training/burned_in_text.py DATA FONTS.

Text is drawn in the fonts under FONTS, on the middles of the scans of `muscle/masks` and on plain
screens, and then resized and compressed. DejaVu and Hershey are left out, for the tests.
"""

import argparse
import string
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import nn

from limbscope.core.arrays import Grey
from limbscope.imaging.field import find_field
from limbscope.imaging.text import MODEL, STRIDE

SIDE, BATCH, STEPS, POOL = 96, 24, 5000, 16_000
LETTERS = string.ascii_uppercase * 3 + string.ascii_lowercase * 2 + string.digits * 2 + "-:/.,^ÉÖüé"
font_of = lru_cache(4096)(ImageFont.truetype)


def scans_in(data: Path) -> list[Grey]:
    """Cut out the middle of each scan, where scanners write nothing, at the size of a report's."""
    folder, scans = data / "muscle/masks", []
    kept_apart = set(pd.read_csv(folder / "test.csv").iloc[:, 0].map(lambda name: Path(name).stem))
    for path in sorted((folder / "images").iterdir())[::2]:
        picture = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        if path.stem not in kept_apart and (field := find_field([picture])):
            scan = picture[field.box.slices]
            scan = cv2.resize(scan, None, fx=(f := 640 / max(scan.shape)), fy=f)
            height, width = scan.shape
            scans.append(scan[height // 30 : -height // 8, width // 6 : -width // 6])
    return [scan for scan in scans if min(scan.shape) > 2 * SIDE]


def background(scans: list[Grey], side: int, random: np.random.Generator) -> np.ndarray:
    """Give a piece of a scan at any gain, a plain screen, or the edge between the two."""
    scan, cut = scans[random.integers(len(scans))], int(random.integers(SIDE // 2, 2 * SIDE))
    y, x = (random.integers(size - cut) for size in scan.shape)
    echoes = cv2.resize(scan[y : y + cut, x : x + cut], (side, side)).astype(np.float32)
    echoes = 255 * (echoes / 255) ** random.uniform(0.5, 1.3) * random.uniform(0.7, 1.8)
    if random.random() < 0.3:
        grain = cv2.GaussianBlur(random.standard_normal((2, side, side)).T, (0, 0), 1.5, sigmaY=0.7)
        echoes *= (np.linalg.norm(grain, axis=2) / grain.std() / 1.25) ** random.uniform(0.2, 0.7)
    plain = random.choice([0, 0, random.uniform(0, 90), random.uniform(90, 255)])
    if (kind := random.random()) < 0.2:
        echoes[:] = plain
    elif kind < 0.35:
        np.rot90(echoes, random.integers(4))[: random.integers(side)] = plain
    return echoes.clip(0, 255)


def example(scans: list[Grey], fonts: list[str], random: np.random.Generator) -> tuple[Grey, Grey]:
    """Draw a picture, and the boxes of its lines of text."""
    zoom = float(np.exp(random.uniform(np.log(0.55), np.log(2.0))))
    side = round(SIDE / zoom)
    picture, boxes = background(scans, side, random), np.zeros((side, side), np.float32)
    for _ in range(random.choice([0, 1, 1, 2])):
        size = max(8, round(np.exp(random.uniform(np.log(8), np.log(40))) / zoom))
        font = font_of(fonts[random.integers(len(fonts))], size)
        words = ["".join(random.choice(list(LETTERS), random.integers(2, 9))) for _ in "ab"]
        text = " ".join(words[: random.integers(1, 3)])
        ink = Image.new("L", (side, side))
        draw, at = (
            ImageDraw.Draw(ink),
            (random.uniform(-0.4, 0.7) * side, random.uniform(0, side - size)),
        )
        draw.fontmode = "1" if random.random() < 0.3 else "L"
        draw.text(at, text, 255, font)
        left, top, right, bottom = (max(0, round(v)) for v in draw.textbbox(at, text, font))
        cover = np.asarray(ink, np.float32) / 255
        if cover.sum() < 15:
            continue
        behind = picture[top:bottom, left:right].mean()
        dark = behind > 170 or (behind > 100 and random.random() < 0.3)
        grey = random.uniform(0, behind - 70) if dark else random.uniform(behind + 60, 300)
        if random.random() < 0.15 and not dark:
            picture *= 1 - cv2.dilate(cover, np.ones((3, 3)))
        picture += (min(grey, 255) - picture) * cover
        boxes[top:bottom, left:right] = 1
    picture += random.standard_normal(picture.shape) * random.choice([0, 0, 2, 4])
    grey = picture.clip(0, 255).astype(np.uint8)
    if random.random() < 0.3:
        grey = cv2.GaussianBlur(grey, (0, 0), random.uniform(0.4, 0.9))
    if random.random() < 0.7:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(12, 90))]
        grey = cv2.imdecode(cv2.imencode(".jpg", grey, quality)[1], cv2.IMREAD_GRAYSCALE)
    cells = cv2.resize(boxes, (SIDE // STRIDE,) * 2, interpolation=cv2.INTER_AREA)
    return cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA), cells.astype(np.float16)


def network() -> nn.Sequential:
    """Make a network that sees about 70 pixels round each cell."""
    layers: list[nn.Module] = []
    plan = (
        (1, 12, 5, 2, 1),
        (12, 24, 3, 2, 1),
        (24, 24, 3, 1, 1),
        (24, 24, 3, 1, 2),
        (24, 16, 3, 1, 4),
    )
    for before, after, size, stride, spread in plan:
        layers += [
            nn.Conv2d(before, after, size, stride, spread * (size // 2), spread, bias=False),
            nn.BatchNorm2d(after),
            nn.ReLU(),
        ]
    return nn.Sequential(*layers, nn.Conv2d(16, 1, 1))


def main() -> None:
    """Draw the examples, train, and write the model into the package."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("fonts", type=Path)
    given, random = parser.parse_args(), np.random.default_rng(0)
    unwanted = "dejavu", "symbol", "d050000", "z003", "emoji", "unifont"
    fonts = sorted(str(path) for path in given.fonts.rglob("*.[ot]tf"))
    fonts = [font for font in fonts if not any(word in font.lower() for word in unwanted)]
    scans = scans_in(given.data)
    drawn = zip(*(example(scans, fonts, random) for _ in range(POOL)), strict=True)
    pictures, boxes = (torch.from_numpy(np.array(part))[:, None] for part in drawn)
    torch.manual_seed(0)
    model = network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=STEPS)
    for step in range(STEPS):
        chosen, turn = torch.randint(POOL, (BATCH,)), [[], [3], [2]][step % 3]
        x, y = pictures[chosen].flip(turn).float() / 255, boxes[chosen].flip(turn).float()
        loss = nn.functional.binary_cross_entropy_with_logits(model(x), y)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 500 == 0:
            print(step, f"{loss.item():.4f}", flush=True)
    MODEL.parent.mkdir(exist_ok=True)
    axes = {"pictures": {2: "height", 3: "width"}}
    torch.onnx.export(
        model.eval(), (x[:1],), MODEL, input_names=["pictures"], dynamic_axes=axes, dynamo=False
    )


if __name__ == "__main__":
    main()
