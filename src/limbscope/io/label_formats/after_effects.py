"""The keyframe text that After Effects copies to the clipboard."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError
from limbscope.core.labels import Label
from limbscope.core.numbers import parse_number
from limbscope.core.recording import RecordingInfo
from limbscope.io.suffixes import VIDEO_SUFFIXES
from limbscope.io.text import read_text

#: After Effects measures from the top-left pixel's corner, and we from its centre.
CORNER_PX = 0.5
#: The properties that are a point's place. The attach point is what a tracker applies.
POSITIONS = ("Attach Point", "Feature Center", "Position")


@dataclass(frozen=True)
class Keyframes:
    """Points as rows of (frame, x, y), with frames that count at `rate_hz`.

    `source_size` is that of the tracked footage, or None where only layers' positions are given.
    """

    rate_hz: float
    source_size: tuple[float, float] | None
    points: dict[str, Floats]


def read_keyframes(path: Path) -> Keyframes:
    """Read the motion trackers' points and the layers' positions."""
    facts: dict[str, float] = {}
    blocks: list[tuple[list[str], list[list[float]]]] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        cells = [cell.strip() for cell in line.rstrip().split("\t")]
        if cells[0]:
            blocks.append((cells, []))
        elif len(cells) > 2 and cells[1] != "Frame":
            if blocks and blocks[-1][0][-1] in POSITIONS:
                blocks[-1][1].append([_number(cell, number) for cell in (*cells, "")[1:4]])
            elif cells[1] in ("Units Per Second", "Source Width", "Source Height"):
                facts[cells[1]] = _number(cells[2], number)
    if not facts.get("Units Per Second", 0) > 0:
        raise InputError("it states no Units Per Second. Paste the whole of the copied keyframes.")

    points, seen = {}, Counter[tuple[str, ...]]()
    ranked: dict[str, int] = {}
    for title, rows in blocks:
        # A constant property has no frame: nobody placed it on any picture.
        keyframes = np.array(rows).reshape(-1, 3)
        keyframes = keyframes[np.isfinite(keyframes).all(axis=1)]
        if not len(keyframes):
            continue
        seen[tuple(title)] += 1
        name = " ".join(title[1:-1]) or "Position"
        name += f" {seen[tuple(title)]}" if seen[tuple(title)] > 1 else ""
        if (rank := POSITIONS.index(title[-1])) < ranked.get(name, len(POSITIONS)):
            ranked[name], points[name] = rank, keyframes - (0, CORNER_PX, CORNER_PX)
    if not points:
        raise InputError(
            "it holds no keyframes of a point. In After Effects, copy a track point's Attach "
            "Point or Feature Center, or a layer's Position."
        )
    tracked = min(ranked.values()) < POSITIONS.index("Position")
    size = facts.get("Source Width", 0), facts.get("Source Height", 0)
    names = [re.sub(r"\W+", "_", name.replace("#", "")).strip("_") for name in points]
    return Keyframes(
        facts["Units Per Second"],
        size if tracked and all(size) else None,
        dict(zip(names, points.values(), strict=True)),
    )


def read_after_effects(path: Path, info: RecordingInfo) -> list[Label]:
    """Read keyframes as the labels of a recording."""
    keyframes = read_keyframes(path)
    if (size := keyframes.source_size) and size != (info.width, info.height):
        raise InputError(
            f"it was tracked on footage of {size[0]:g} x {size[1]:g} pixels, but the recording "
            f"has {info.width} x {info.height}. Use the same footage in both programs."
        )
    return keyframe_labels(keyframes, played_times_s(info.files[0]) if info.files else None)


def keyframe_labels(keyframes: Keyframes, played_s: Floats | None) -> list[Label]:
    """Put each keyframe on the frame that plays at its time; with no times, on its own number."""
    labels = []
    for point, rows in keyframes.points.items():
        places = rows[:, 0]
        if played_s is not None and len(played_s) > 1:
            times_s, last = places / keyframes.rate_hz, len(played_s) - 1
            outside_s = times_s - times_s.clip(0, played_s[-1])
            places = np.interp(times_s, played_s, np.arange(last + 1))
            places += outside_s * last / played_s[-1]
        # A composition faster than the video has several keyframes a frame: the nearest wins.
        order = np.argsort(-np.abs(places - places.round()), kind="stable")
        nearest = {round(places[row]): rows[row, 1:].tolist() for row in order}
        labels += [Label(frame, point, *nearest[frame]) for frame in sorted(nearest)]
    return labels


def played_times_s(recording: Path) -> Floats | None:
    """Give a video's own times, which After Effects saw whatever rate we were told."""
    if recording.suffix.lower() not in VIDEO_SUFFIXES:
        return None
    from limbscope.io.pictures.video import open_video

    return open_video(recording).info.times_s


def _number(cell: str, line: int) -> float:
    try:
        return parse_number(cell, "," if "," in cell else ".")
    except ValueError as error:
        raise InputError(f"line {line}: '{cell}' {error}. Copy the keyframes again.") from error
