"""The report's section on one recording's landmarks, and the figure of a tracker's training."""

import numpy as np
import pandas as pd

from limbscope.core.arrays import Image
from limbscope.core.flags import stretches
from limbscope.core.recording import spread_frames
from limbscope.landmark.table import LandmarkTable
from limbscope.landmark.track import FLAGS
from limbscope.report.charts import Figure
from limbscope.report.scan import SERIES, WARNING, WHITE, Painter, ScanView, scan_facts
from limbscope.report.section import Chart, Table
from limbscope.report.traces import trace_chart

#: The path behind a point is drawn for this many frames.
TRAIL_FRAMES = 20
LISTED_STRETCHES = 8


def painter(result: LandmarkTable) -> Painter:
    """Make the function that draws a frame's points, their trails and the socket's edge."""

    def paint(view: ScanView, canvas: Image, frame: int) -> None:
        if edge_px := result.placement.socket_edge_px:
            view.line(canvas, edge_px, WHITE, width=1)
        codes: dict[str, None] = {}
        for number, track in enumerate(result.tracks):
            raised = [code for code, mask in track.flags.items() if mask[frame]]
            colour = WARNING if raised else SERIES[number % len(SERIES)]
            trail = track.points_px[max(0, frame - TRAIL_FRAMES) : frame + 1]
            view.line(canvas, trail, colour, width=1)
            view.point(canvas, track.points_px[frame], colour, name=track.point)
            if track.labelled[frame]:
                view.point(canvas, track.points_px[frame], WHITE, ring=11)
            for other_px in track.others_px:
                view.point(canvas, other_px[frame], WHITE, name="not taken")
            codes |= dict.fromkeys(raised)
        view.caption(canvas, " ".join([*codes, f"frame {frame}"]), WARNING if codes else WHITE)

    return paint


def telling_frames(result: LandmarkTable) -> list[tuple[int, str]]:
    """Choose the frames that show best whether to trust the tracks, with captions."""
    track = min(result.tracks, key=lambda track: track.confidence.mean())
    seen = np.flatnonzero(np.isfinite(track.points_px[:, 0]))
    chosen = {}
    if track.labelled.any():
        chosen[int(track.labelled.argmax())] = "labelled (white ring)"
    if seen.size:
        away = np.linalg.norm(track.points_px[seen] - track.points_px[min(chosen or seen)], axis=1)
        chosen.setdefault(int(seen[away.argmax()]), "the farthest moved")
        chosen.setdefault(int(seen[track.confidence[seen].argmin()]), "the least sure")
    for frame in spread_frames(result.info.n_frames, 6)[::-1]:
        if len(chosen) < 6:
            chosen.setdefault(frame, "a sample")
    return [(frame, f"Frame {frame}: {why}") for frame, why in sorted(chosen.items())]


def traces(result: LandmarkTable, table: pd.DataFrame) -> Chart:
    """Draw each point's displacement against time; with no scale, its position."""
    panels = {0: ("x_px", "x, rightwards (px)"), 1: ("y_px", "y, down (px)")}
    if result.info.spacing:
        panels = {0: ("rightward_mm", "Rightwards (mm)"), 1: ("downward_mm", "Down (mm)")}
        for name, (axis, _) in result.axes.items():
            panels[axis] = name, f"{name.removesuffix('_mm').capitalize()} (mm)"
        if result.placement.socket_edge_px:
            panels[2] = ("socket_distance_mm", "To the socket (mm)")
    labelled = np.flatnonzero(np.any([track.labelled for track in result.tracks], axis=0))
    return trace_chart(table, dict(panels.values()), by="point", labelled=labelled.tolist())


def tables(result: LandmarkTable) -> list[Table]:
    """List the points with their trackers, and any flagged stretches."""
    points, flagged = [], []
    for track in result.tracks:
        clicks = ", ".join(map(str, track.next_clicks))
        points.append((track.point, track.method, track.reason, str(track.origin), clicks))
        for code, mask in track.flags.items():
            spans = [f"{a}" if b == a + 1 else f"{a}–{b - 1}" for a, b in stretches(mask)]
            if spans:
                more = ", …" * (len(spans) > LISTED_STRETCHES)
                listed = ", ".join(spans[:LISTED_STRETCHES]) + more
                flagged.append((track.point, code, FLAGS[code], listed))
    header = "Point", "Tracker", "Why", "Zero frame", "Frames where a click would help most"
    trackers = Table("Points", header, tuple(points))
    flags = Table("Flagged frames", ("Point", "Flag", "Meaning", "Frames"), tuple(flagged))
    return [trackers, flags] if flagged else [trackers]


def facts(result: LandmarkTable) -> tuple[tuple[str, str], ...]:
    """State the scale, the times, and where each anatomical direction points."""
    ways = {(0, 1): "rightwards", (0, -1): "leftwards", (1, 1): "down", (1, -1): "up"}
    said = [f"{name.removesuffix('_mm')} is {ways[axis]}" for name, axis in result.axes.items()]
    axes = [("In the picture", ", ".join(said))] if said else []
    return (*scan_facts(result.info, result.field), *axes)


def loss_chart(losses: pd.DataFrame, best_step: int) -> Chart:
    """Draw the loss curves."""
    figure = Figure((9.6, 3), layout="constrained")
    axis = figure.subplots()
    axis.plot(losses["step"], losses["training_loss"], ".-", label="Training, augmented")
    axis.plot(losses["step"], losses["validation_loss"], ".-", label="Validation")
    axis.axvline(best_step, color="grey", linestyle=":", label="Weights kept")
    axis.set(xlabel="Step", ylabel="Loss")
    axis.spines[["top", "right"]].set_visible(False)
    axis.legend(frameon=False)
    return Chart("loss", "The weights with the lowest validation loss are kept.", figure)
