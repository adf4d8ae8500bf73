"""Train the network that reads a ruler's numbers, on lines of text that are drawn here.

    python training/numerals.py /usr/share src/limbscope/imaging/models/numerals.onnx

It uses every font under the folder that belongs to `FAMILIES`. On Debian they come from
fonts-liberation, -dejavu, -freefont-ttf, -urw-base35, -open-sans, -roboto-unhinted, -terminus,
-wine, -inconsolata, -hack, -unifont, -firacode, -go, -ocr-b and -proggy. No scanner's screen is
used, and benchmarks/ruler.py judges it on other families.
"""

import argparse
import re
import time
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import nn

from limbscope.core.picture import Box
from limbscope.imaging.numerals import ALPHABET, INK_PX, MARGIN_PX, SMALLEST_PX, line_picture

FAMILIES = (
    "LiberationSans", "LiberationMono", "LiberationSerif", "DejaVuSans", "FreeSans", "FreeMono",
    "NimbusSans", "URWGothic", "OpenSans", "Roboto", "Terminus", "tahoma", "Inconsolata", "Hack",
    "unifont.", "FiraCode", "Go-", "OCRB.", "Proggy",
)  # fmt: skip
#: Without O, I and l, which many fonts draw as digits.
LETTERS = list("ABCDEFGHJKLMNPRSTUVWXZabcdefghikmnprstuvwxyz%:+<>=#*()[]")
WORDS = (
    "D", "De", "Depth", "Gn", "DR", "FPS", "MI", "TIS", "Hz", "MHz", "dB", "fps", "Frq", "cm", "mm",
    "cm/s", "m/s", "kHz", "PRF", "R", "F", "Zoom",
)  # fmt: skip
BATCH, WIDTHS = 48, (24, 40, 64, 112)


def find_fonts(folder: Path) -> list[list[Path]]:
    """List the upright fonts of each family."""
    slanted = re.compile("italic|oblique|thin|hair|math", re.IGNORECASE)
    fonts = [font for font in sorted(folder.rglob("*.[ot]tf")) if not slanted.search(font.name)]
    families = ([font for font in fonts if font.name.startswith(name)] for name in FAMILIES)
    return [family for family in families if family]


@cache
def sized(font: Path, size: int) -> ImageFont.FreeTypeFont:
    """Load a font once."""
    return ImageFont.truetype(font, size, layout_engine=ImageFont.Layout.BASIC)


def some_text(rng: np.random.Generator) -> str:
    """Make up a ruler's number, a stated depth or another setting."""
    forms = rng.integers(10), rng.integers(100), 5 * rng.integers(40), rng.integers(120) / 10
    number = str(forms[rng.choice(4, p=(0.35, 0.25, 0.15, 0.25))])
    if rng.random() < 0.1:
        number = number.replace(".", ",") if rng.random() < 0.5 else number.removeprefix("0") or "0"
    letters = "".join(rng.choice(LETTERS, rng.integers(1, 4)))
    word, space = rng.choice(WORDS), " " * rng.integers(2)
    length = number + space + rng.choice(["cm", "mm", "cm", "mm", "CM"])
    texts = (
        number, f"-{number}", length, f"{word} {length}", f"{word}{space}{number}",
        f"{number}{space}{word}", letters, letters + number, word, f"{number}/{rng.integers(20)}",
    )  # fmt: skip
    return texts[rng.choice(10, p=(0.48, 0.05, 0.12, 0.05, 0.05, 0.06, 0.08, 0.04, 0.05, 0.02))]


def draw_symbol(rng: np.random.Generator, size: int) -> np.ndarray:
    """Draw what is no text: a focus marker, a polygon or a patch of speckle."""
    ink = np.zeros((3 * size, 4 * size), np.uint8)
    shapes = (
        [(0, 0), (1, 0.5), (0, 1)], [(1, 0), (0, 0.5), (1, 1)], [(0, 0), (1, 0), (0, 1), (1, 1)],
        [(0.5, 0), (1, 0.5), (0.5, 1), (0, 0.5)], rng.random((4, 2)),
    )  # fmt: skip
    corners = np.int32(size + np.array(shapes[rng.integers(5)]) * size * rng.uniform(0.5, 1, 2))
    if (kind := rng.random()) < 0.35:
        return cv2.fillPoly(ink, [corners], 255)
    if kind < 0.55:
        return cv2.polylines(ink, [corners], True, 255)
    patch = cv2.resize(
        rng.random((4, 3)) ** 2, (rng.integers(size // 2, 2 * size), size), None, 0, 0, 2
    )
    ink[size : 2 * size, size : size + patch.shape[1]] = np.clip(255 * patch, 0, 255)
    return cv2.GaussianBlur(ink, (0, 0), 0.8)


def example(rng: np.random.Generator, families: list[list[Path]]) -> tuple[np.ndarray, str] | None:
    """Draw a line among ticks and speckle, resize and compress it, and cut it out."""
    size = int(rng.choice([10, 11, 12, 13, 14, 15, 16, 18, 20, 24]))
    if rng.random() < 0.08:
        ink, text = draw_symbol(rng, size), "?"
    else:
        family, text = families[rng.integers(len(families))], some_text(rng)
        font = sized(family[rng.integers(len(family))], size)
        page = Image.new("L", (int(font.getlength(text)) + 2 * size, 3 * size))
        pen = ImageDraw.Draw(page)
        pen.fontmode = "1" if rng.random() < 0.45 else "L"
        pen.text((size, size), text, 255, font)
        ink = np.array(page)
        # People mirror their videos, and a mirrored 2 must not pass for a 5.
        if rng.random() < 0.1 and len(text) < 4:
            ink, text = ink[:, ::-1].copy(), re.sub(r"[^018. -]", "?", text[::-1])
    left, top, width, height = cv2.boundingRect((ink > 0.4 * ink.max()).astype(np.uint8))
    clutter = np.zeros_like(ink)
    if rng.random() < 0.3:
        row = rng.choice([top - rng.integers(3, 6), top + height + rng.integers(1, 4)])
        clutter[row : row + 2, left + rng.integers(-4, 4) :][:, : rng.integers(3, 16)] = 255
    if rng.random() < 0.2:
        clutter[:, rng.choice([left - rng.integers(2, 6), left + width + rng.integers(1, 5)])] = 255
    if rng.random() < 0.2:
        clutter[top + rng.integers(height + 1) :, left + width + rng.integers(1, 4) :][:2] = 255
    ground = np.full(ink.shape, rng.uniform(0, 70) * rng.integers(2))
    if rng.random() < 0.25:
        speckle = rng.random((len(ink) // 2, ink.shape[1] // 6)) ** 2 * rng.uniform(20, 110)
        ground = cv2.resize(speckle, ink.shape[::-1])
    picture = ground + (rng.uniform(130, 255) - ground) * np.maximum(ink, clutter) / 255
    zoom = np.ones(2)
    if rng.random() < 0.75:
        zoom = np.exp(rng.uniform(-0.55, 0.4)) * np.array([rng.uniform(0.75, 1.25), 1])
        method = int(rng.choice([cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC]))
        picture = cv2.resize(picture, None, None, *zoom, method)
    if rng.random() < 0.2:
        picture = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.3, 0.7))
    picture = np.clip(picture, 0, 255).astype(np.uint8)
    if rng.random() < 0.7:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 96))]
        picture = cv2.imdecode(cv2.imencode(".jpg", picture, quality)[1], 0)
    edges = np.array([left, top, left + width, top + height]) * np.tile(zoom, 2)
    edges = np.round(edges + rng.normal(0, 0.4, 4)).astype(int).tolist()
    if edges[3] - edges[1] < SMALLEST_PX or edges[2] <= edges[0]:
        return None
    text = text.replace(",", ".").replace("C", "c").replace("M", "m")
    return line_picture(picture, Box(*edges)), re.sub(r"[^0-9.cm/ -]", "?", text)


def draw_examples(rng: np.random.Generator, fonts: Path, count: int) -> list[list[tuple]]:
    """Draw examples, padded to the nearest of a few widths and grouped by it."""
    families, groups = find_fonts(fonts), {width: [] for width in WIDTHS}
    for picture, text in filter(None, (example(rng, families) for _ in range(count))):
        if width := next((width for width in WIDTHS if width >= picture.shape[1]), None):
            spare = width - picture.shape[1]
            before = rng.choice([0, spare])
            padded = np.pad(picture, ((0, 0), (before, spare - before))).astype(np.float16)
            groups[width].append((padded, [ALPHABET.index(letter) for letter in text]))
    return list(groups.values())


def build() -> nn.Module:
    """Make a network that gives class scores for every second column."""

    def layer(inputs: int, outputs: int, kernel: tuple[int, int], pad: int = 1) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, kernel, padding=(pad, kernel[1] // 2), bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))

    rows = (INK_PX + 2 * MARGIN_PX) // 4
    return nn.Sequential(
        layer(1, 16, (3, 3)), nn.MaxPool2d(2), layer(16, 32, (3, 3)), nn.MaxPool2d((2, 1)),
        layer(32, 48, (3, 3)), layer(48, 96, (rows, 1), 0), layer(96, 96, (1, 5), 0),
        layer(96, 96, (1, 3), 0), nn.Conv2d(96, len(ALPHABET), 1), nn.Flatten(2),
    )  # fmt: skip


def train(groups: list[list[tuple]], steps: int, rng: np.random.Generator) -> nn.Module:
    """Fit the network."""
    network = build().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 5e-3, total_steps=steps, pct_start=0.15
    )
    shares, losses = np.array([len(group) for group in groups]), []
    for step in range(steps):
        group = groups[rng.choice(len(groups), p=shares / shares.sum())]
        pictures, texts = zip(
            *(group[i] for i in rng.integers(len(group), size=BATCH)), strict=True
        )
        scores = network(torch.from_numpy(np.stack(pictures)[:, None]).float())
        loss = nn.functional.ctc_loss(
            scores.permute(2, 0, 1).log_softmax(2),
            torch.from_numpy(np.concatenate(texts)),
            [scores.shape[2]] * BATCH,
            [len(text) for text in texts],
            zero_infinity=True,
        )
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if (step + 1) % 250 == 0:
            minutes = time.process_time() / 60
            print(f"step {step + 1}: loss {np.mean(losses):.3f}, {minutes:.1f} CPU min", flush=True)
            losses.clear()
    return network.eval()


def main() -> None:
    """Draw, train and write the ONNX file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fonts", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--examples", type=int, default=150_000)
    parser.add_argument("--steps", type=int, default=14_000)
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    network = train(draw_examples(rng, options.fonts, options.examples), options.steps, rng)
    torch.onnx.export(
        nn.Sequential(network, nn.Softmax(1)).eval(),
        torch.zeros(1, 1, INK_PX + 2 * MARGIN_PX, 64),
        options.model,
        input_names=["line"],
        output_names=["chances"],
        dynamic_axes={"line": {3: "width"}, "chances": {2: "columns"}},
        dynamo=False,
    )


if __name__ == "__main__":
    main()
