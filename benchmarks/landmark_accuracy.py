"""Landmark tracking on real scans: label placement, altered copies, lost contact, next clicks.

    python benchmarks/landmark_accuracy.py DATA [labels] [altered] [lost] [clicks]

DATA holds landmark/fibula and landmark/hyoid, each with its videos and a truth.csv.
"""

import argparse
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from limbscope import Label, PixelSpacing, open_recording
from limbscope.core.recording import ArrayRecording
from limbscope.io.video_out import write_video
from limbscope.landmark.evidence import gather_evidence
from limbscope.landmark.solve import Solver

GAP_FRAMES = 40


@dataclass(frozen=True)
class Clip:
    """A video in memory, and the reference position on some of its frames."""

    pixels: np.ndarray
    times_s: np.ndarray
    frames: np.ndarray
    truth_px: np.ndarray
    spacing: PixelSpacing | None
    #: What a pixel is worth in the unit of the errors: mm, or the original's pixels.
    unit: np.ndarray

    @cached_property
    def solver(self):
        """The clip's evidence, gathered once."""
        recording = ArrayRecording.of(self.pixels, spacing=self.spacing, times_s=self.times_s)
        return Solver(gather_evidence(recording))

    def track(self, given, target="auto"):
        """Track from the reference rows `given`; give the track and a row for each other one."""
        labels = [Label(int(self.frames[n]), "point", *self.truth_px[n]) for n in given]
        track = self.solver.solve(labels, target)
        filled = pd.DataFrame(track.points_px).interpolate(limit_direction="both").to_numpy()
        rows = {
            "error": np.hypot(*((filled[self.frames] - self.truth_px) * self.unit).T),
            "flagged": track.flagged[self.frames],
            "confidence": track.confidence[self.frames],
        }
        return track, pd.DataFrame(rows).drop(given)

    def at(self, *shares):
        """Give the reference rows that lie these shares of the way through."""
        return [round(share * (len(self.frames) - 1)) for share in shares]

    def every(self, step):
        """Give every n-th reference row, and the last."""
        return sorted({*range(0, len(self.frames), step), len(self.frames) - 1})

    def played(self, order, times_s=None):
        """Play the frames in another order."""
        places = {int(frame): place for place, frame in enumerate(order)}
        kept = sorted((places[f], n) for n, f in enumerate(self.frames) if f in places)
        frames, rows = np.array(kept).T
        times_s = np.arange(len(order)) * self.times_s[1] if times_s is None else times_s
        changes = {"frames": frames, "truth_px": self.truth_px[rows], "times_s": times_s}
        return replace(self, pixels=self.pixels[order], **changes)

    def flipped(self, axis):
        """Mirror x (0) or y (1)."""
        truth = self.truth_px.copy()
        truth[:, axis] = self.pixels.shape[2 - axis] - 1 - truth[:, axis]
        return replace(self, pixels=np.flip(self.pixels, 2 - axis).copy(), truth_px=truth)

    def zoomed(self, *zoom):
        """Resize by an (x, y) factor."""
        size = np.round(np.multiply(self.pixels.shape[:0:-1], zoom)).astype(int)
        zoom = size / self.pixels.shape[:0:-1]
        return replace(
            self,
            pixels=np.array(
                [cv2.resize(f, size, interpolation=cv2.INTER_AREA) for f in self.pixels]
            ),
            truth_px=(self.truth_px + 0.5) * zoom - 0.5,
            spacing=self.spacing and PixelSpacing(*(self.spacing.xy / zoom)),
            unit=self.unit / zoom,
        )

    def encoded(self):
        """Compress hard."""
        with tempfile.TemporaryDirectory() as folder:
            write_video(path := Path(folder, "clip.mp4"), self.pixels, self.times_s, crf=30)
            return replace(self, pixels=np.array(list(open_recording(path).frames())))

    def marked(self):
        """Draw a white cross where the point starts."""
        pixels = self.pixels.copy()
        for picture in pixels:
            cv2.drawMarker(picture, self.truth_px[0].astype(int), 255, cv2.MARKER_CROSS, 17, 2)
        return replace(self, pixels=pixels)


def load(folder):
    """Read a folder's clips."""
    for file, rows in pd.read_csv(folder / "truth.csv").groupby("file"):
        scale = rows["mm_per_px"].iloc[0] if "mm_per_px" in rows else None
        recording = open_recording(folder / file, mm_per_px=scale)
        yield Clip(
            np.array(list(recording.frames())),
            recording.info.times_s,
            rows["frame"].to_numpy(),
            rows[["x_px", "y_px"]].to_numpy(),
            recording.info.spacing,
            np.full(2, scale or 1.0),
        )


def score(clips, choose, target="auto"):
    """Pool the clips' errors for one choice of labels."""
    tracks, rows = zip(*(clip.track(choose(clip), target) for clip in clips), strict=True)
    rows = pd.concat(rows)
    return {
        "error": rows["error"].mean(),
        "flagged_pct": 100 * rows["flagged"].mean(),
        "rank_correlation": rows["confidence"].corr(rows["error"], method="spearman"),
        "tracker": "+".join(sorted({track.method for track in tracks})),
    }


def labels(clips):
    """Vary where the labels are."""
    choices = {f"one at {s:.0%}": lambda c, s=s: c.at(s) for s in (0, 0.25, 0.5, 0.75, 1)}
    steps = (100, 25) if clips[0].spacing else (4,)
    choices |= {f"every {n}th": lambda clip, n=n: clip.every(n) for n in steps}
    scores = {name: score(clips, choose) for name, choose in choices.items()}
    places = [score(clips, lambda clip, s=s: clip.at(s)) for s in np.linspace(0, 1, 11)]
    scores["one, mean of 11 places"] = pd.DataFrame(places).mean(numeric_only=True)
    for third in range(3 if clips[0].spacing else 0):
        parts = [c.played(np.array_split(np.arange(len(c.pixels)), 3)[third]) for c in clips]
        for share in (0, 0.5, 1):
            name = f"third {third + 1} alone, one at {share:.0%}"
            scores[name] = score(parts, lambda clip, share=share: clip.at(share))
    return scores


def altered(clips):
    """Alter the video, and keep one label on the same scan."""

    def uneven(clip):
        kept = np.flatnonzero(np.random.default_rng(0).random(len(clip.pixels)) > 0.3)
        kept = np.union1d(kept, clip.frames[0])
        return clip.played(kept, clip.times_s[kept] - clip.times_s[kept[0]])

    changes = {
        "as it is": lambda clip: clip,
        "mirrored": lambda clip: clip.flipped(0),
        "upside down": lambda clip: clip.flipped(1),
        "reversed": lambda clip: clip.played(np.arange(len(clip.pixels))[::-1]),
        "0.6 of the size": lambda clip: clip.zoomed(0.6, 0.6),
        "1.5 times as wide": lambda clip: clip.zoomed(1.5, 1),
        "half as bright": lambda clip: replace(clip, pixels=clip.pixels // 2),
        "H.264 at CRF 30": Clip.encoded,
        "every other frame twice": lambda c: c.played(np.arange(len(c.pixels) * 3 // 2) * 2 // 3),
        "30% of frames dropped": uneven,
        "a cross drawn on it": Clip.marked,
        "no scale given": lambda clip: replace(clip, spacing=None),
    }
    return {
        name: score(map(change, clips), lambda clip, name=name: clip.at(name == "reversed"))
        for name, change in changes.items()
    }


def lost(clips):
    """Replace 40 frames, at three places in each clip, and track from its first label."""
    random = np.random.default_rng(0)
    losses = {
        "noise": lambda scans: random.rayleigh(12, scans.shape).clip(0, 255),
        "bright noise": lambda scans: random.rayleigh(60, scans.shape).clip(0, 255),
        "black": lambda scans: 0,
        "fade": lambda scans: scans * (np.abs(np.linspace(-1, 1, len(scans))) ** 8)[:, None, None],
    }
    scores = {}
    for name, spoil in losses.items():
        during, outside, after = [], [], []
        for clip in clips:
            for start in clip.frames[clip.at(0.15, 0.35, 0.55)]:
                gap, pixels = slice(start, start + GAP_FRAMES), clip.pixels.copy()
                pixels[gap] = np.where(np.ptp(pixels, axis=0) > 2, spoil(pixels[gap]), pixels[gap])
                track, rows = replace(clip, pixels=pixels).track([0])
                during.append(track.flagged[gap][8:-8] if name == "fade" else track.flagged[gap])
                frames = clip.frames[rows.index]
                outside.append(rows[(frames < gap.start) | (frames >= gap.stop)])
                after.append(rows[frames >= gap.stop])
        after = pd.concat(after)
        scores[name] = {
            "lost_unflagged_pct": 100 * (1 - np.concatenate(during).mean()),
            "others_flagged_pct": 100 * pd.concat(outside)["flagged"].mean(),
            "error_after": after["error"].mean(),
            "unflagged_error_after": after["error"][~after["flagged"]].mean(),
        }
    return scores


def clicks(clips):
    """Add labels one at a time where the result says, against as many spread evenly."""
    scores = {}
    for target in ("bone", "tissue") if clips[0].spacing else ("tissue",):
        errors = []
        for clip in clips:
            for first in clip.at(*np.linspace(0, 1, 7)):
                given, rows = [first], np.arange(len(clip.frames))
                for count in range(1, 5):
                    wanted = clip.track(given, target)[0].next_clicks[0]
                    free = np.setdiff1d(rows, given)
                    given.append(int(free[np.abs(clip.frames[free] - wanted).argmin()]))
                    times = np.linspace(clip.frames[0], clip.frames[-1], count + 1)
                    even = [int(np.abs(clip.frames - time).argmin()) for time in times]
                    even[int(np.abs(np.subtract(even, first)).argmin())] = first
                    both = [
                        clip.track(sorted(set(way)), target)[1]["error"] for way in (given, even)
                    ]
                    errors.append(pd.DataFrame({"count": count, "named": both[0], "even": both[1]}))
        for count, rows in pd.concat(errors).dropna().groupby("count"):
            scores[f"{target}, {count} more"] = rows[["named", "even"]].mean()
    return scores


def main():
    """Print the tables that were asked for."""
    parts = {part.__name__: part for part in (labels, altered, lost, clicks)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--sets", nargs="+", default=["fibula", "hyoid"])
    arguments = parser.parse_args()
    for name in arguments.sets:
        clips = list(load(arguments.data / "landmark" / name))
        for part in arguments.parts:
            print(f"\n{name}, {part}; errors in {'mm' if clips[0].spacing else 'pixels'}")
            table = pd.DataFrame(parts[part](clips)).T.infer_objects()
            print(table.to_string(float_format="{:.2f}".format), flush=True)


if __name__ == "__main__":
    main()
