"""How often the ruler is read, and how often wrongly: on drawn screens, and on real ones.

    python benchmarks/ruler.py DATA /usr/share/fonts

The drawn screens use only `FAMILIES`, none of which the network was trained on. On Debian they come
from fonts-lato, -crosextra-carlito, -cantarell, -oxygen, -b612, -paratype and -cabin.
"""

import argparse
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from limbscope.core.recording import frame_at
from limbscope.imaging.ruler import read_ruler
from limbscope.io.recordings import open_recording
from limbscope.phantoms.screen import Screen

FAMILIES = "Lato-", "Carlito-", "Cantarell-", "Oxygen", "B612", "PTS", "Cabin-"
#: The first four can be read. For the others, any answer is a wrong one.
KINDS = "numbered", "one number", "stated depth", "zoomed", "unnumbered", "M-mode", "Doppler"
WRONG = 0.02


def compressed(picture: np.ndarray, zoom: float, quality: int) -> np.ndarray:
    """Resize a picture and pass it through JPEG."""
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    picture = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=method)
    return cv2.imdecode(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 0)


def some_scan(rng: np.random.Generator, shape: tuple[int, int], kind: str, fan: bool) -> np.ndarray:
    """Make speckle in a rectangle or a fan, or the trace of one line of it over time."""
    height, width = shape
    grain = np.abs(rng.normal(size=(height // 3, width // 7))) * rng.uniform(30, 90)
    scan = cv2.resize(grain, (width, height), interpolation=cv2.INTER_CUBIC) + 8
    y, x = np.indices(shape, np.float32)
    if kind == "M-mode":
        beat = np.sin(x / rng.uniform(15, 40)) * np.maximum(y - height * rng.uniform(0.1, 0.3), 0)
        scan = np.interp(y + 0.08 * beat, y[:, 0], scan[:, 0]) + rng.normal(0, 2, shape)
    elif kind == "Doppler":
        scan *= np.abs(y - height / 2) < height * (0.15 + 0.3 * np.sin(x / 40) ** 2)
    elif fan:
        scan *= (np.abs(x - width / 2) < 0.7 * y + 20) & (np.hypot(x - width / 2, y) < height)
    return np.clip(scan, 0, 255).astype(np.uint8)


def some_screen(rng: np.random.Generator, fonts: list[Path], kind: str) -> tuple[np.ndarray, float]:
    """Draw a screen of a random layout, and give its true pixel size."""

    def any_of(*choices):
        return choices[rng.integers(len(choices))]

    fan = kind == "M-mode" or rng.random() < 0.25
    depth_mm = (
        any_of(80, 100, 120, 150, 180, 240) if fan else any_of(20, 25, 30, 35, 40, 50, 60, 80)
    )
    steps = ((10, 2), (10, 5), (20, 1)) if fan else ((5, 2), (10, 1), (5, 1), (2, 5), (2.5, 4))
    tick_mm, ticks_a_number = any_of(*steps)
    height, unit = int(rng.integers(380, 640)), any_of("cm", "cm", "mm")
    size = depth_mm / height
    width = int(1.3 * height if fan else min(any_of(38, 50, 60) / size, 900))
    settings = ["L12-5", f"Gn {rng.integers(99)}", f"{rng.integers(5, 18)} MHz", "MI 0.8", "32 fps"]
    if kind == "stated depth" or (kind == "numbered" and rng.random() < 0.4):
        stated = f"{depth_mm / 10:g}cm", f"D {depth_mm / 10:.1f} cm", f"Depth {depth_mm} mm"
        settings.insert(2, any_of(*stated))
    if rng.random() < 0.3:
        measured = rng.uniform(3, depth_mm)
        settings.append(any_of(f"D1 {measured / 10:.2f} cm", f"+ {measured:.1f} mm"))
    numbers = {"one number": "last", "stated depth": "none", "unnumbered": "none"}
    screen = Screen(
        tick_mm=tick_mm,
        ticks_a_number=ticks_a_number,
        numbers=numbers.get(kind, any_of("all", "all", "not zero", "ends")),
        unit=unit,
        suffix=rng.random() < 0.2,
        decimals=unit == "cm" and rng.random() < 0.2,
        side=any_of("left", "right"),
        numbers_side=any_of("left", "right"),
        drop=any_of(0, 0, 0.2, 0.7, -0.7),
        tick_px=(any_of(3, 4, 6), any_of(1, 2, 3)),
        dots=(dots := rng.random() < 0.25),
        spine=not dots and rng.random() < 0.3,
        level_ruler=kind not in ("M-mode", "Doppler") and rng.random() < 0.4,
        focus_mm=rng.uniform(0.2, 0.9, rng.integers(3)) * depth_mm,
        settings=settings,
        font=any_of(*fonts),
        font_px=int(rng.integers(12, 20)),
        smooth_font=rng.random() < 0.6,
        ground=any_of(0, 0, 20, 55),
        ink=int(rng.integers(150, 256)),
    )
    scan, names = some_scan(rng, (height, width), kind, fan), []
    if kind == "Doppler":
        screen, step = replace(screen, numbers="all"), any_of(20, -20, 10, -10, 0.5, -0.5)
        above = rng.integers(3)
        names = [f"{(above - row) * step + 0:g}" for row in range(12)]
        names[above] = any_of("cm/s", "m/s", "0") if above else "cm/s"
    top_mm = rng.uniform(3, 20) if kind == "zoomed" else 0
    return screen.around(scan, size, top_mm=top_mm, names=names), size


def drawn(fonts: list[Path], count: int, seed: int) -> Iterator[tuple[str, np.ndarray, float]]:
    """Yield screens of each kind, two in three of them resized and compressed."""
    for number in range(count * len(KINDS)):
        rng, kind = np.random.default_rng([seed, number]), KINDS[number % len(KINDS)]
        picture, size = some_screen(rng, fonts, kind)
        if rng.random() < 2 / 3:
            zoom = rng.uniform(0.7, 1.5)
            picture, size = compressed(picture, zoom, int(rng.integers(60, 95))), size / zoom
        yield f"drawn, {kind}", picture, size if kind in KINDS[:4] else 0.0


def real(data: Path) -> Iterator[tuple[str, np.ndarray, float]]:
    """Yield the real screens, as they are and resized."""
    for row in pd.read_csv(data / "scale/truth.csv").itertuples():
        picture = frame_at(open_recording(data / row.file), 0)
        kind = "real, readable" if row.readable else "real, not readable"
        yield kind, picture, row.mm_per_px
        for zoom in (0.7, 0.85, 1.2, 1.5):
            yield f"{kind}, resized", compressed(picture, zoom, 80), row.mm_per_px / zoom


def judged(screens: Iterator[tuple[str, np.ndarray, float]]) -> pd.DataFrame:
    """Read each screen, and count by kind."""
    rows = []
    for kind, picture, size in screens:
        start = time.process_time()
        ruler = read_ruler(picture)
        spent_ms = 1000 * (time.process_time() - start)
        error = abs(ruler.mm_per_px - size) / (size or 1e-9) if ruler else np.nan
        level = ruler and ruler.level_mm_per_px
        oblong = bool(level) and abs(level / ruler.mm_per_px - 1) > WRONG
        rows.append(
            (kind, bool(ruler), error > WRONG, oblong, 100 * error if size else np.nan, spent_ms)
        )
    table = pd.DataFrame(rows, columns=["kind", "read", "wrong", "oblong", "error_pct", "ms"])
    return table.groupby("kind", sort=False).agg(
        screens=("read", "size"),
        read=("read", "sum"),
        wrong=("wrong", "sum"),
        wrong_level=("oblong", "sum"),
        median_error_pct=("error_pct", "median"),
        median_ms=("ms", "median"),
    )


def find_fonts(folder: Path) -> list[Path]:
    """List the regular and bold fonts of the families that were left out of training."""
    plain = re.compile(r"(Regular|Bold|Sans|[57]5F)\.")
    fonts = sorted(folder.rglob("*.[ot]tf"))
    return [font for font in fonts if font.name.startswith(FAMILIES) and plain.search(font.name)]


def main() -> None:
    """Print a row for each kind of screen."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("fonts", type=Path)
    parser.add_argument("--count", type=int, default=200, help="drawn screens of each kind")
    parser.add_argument("--seed", type=int, default=3, help="0 to 2 were used in development")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    screens = drawn(find_fonts(options.fonts), options.count, options.seed)
    print(pd.concat([judged(screens), judged(real(options.data))]).round(2).to_string())


if __name__ == "__main__":
    main()
