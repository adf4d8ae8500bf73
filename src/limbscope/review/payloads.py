"""What the page is sent. Arrays travel as base64 text of 32-bit values, where NaN is no trouble."""

from __future__ import annotations

import base64
from dataclasses import astuple
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from limbscope.io.history import History
from limbscope.jobs.review.analyses import Shown
from limbscope.jobs.review.catalogue import RecordingEntry
from limbscope.jobs.review.files import Annotations
from limbscope.jobs.review.saved import JOBS, Job, find_saved, flagged_frames, saved_flags
from limbscope.review.session import Session

if TYPE_CHECKING:
    from limbscope.core.mesh import Mesh
    from limbscope.jobs.cycles.analysis import CycleAnalysis
    from limbscope.jobs.review.shape import ModelFiles, ShownFit

Json = dict[str, Any]

#: The modes that get a slider.
MOST_MODES = 12


def packed(values: ArrayLike | None) -> Json | None:
    """Wrap an array, which the page gets back flat."""
    if values is None:
        return None
    return {"float32": base64.b64encode(np.asarray(values, "<f4").tobytes()).decode()}


def _number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def standing(entry: RecordingEntry, session: Session | None) -> Json:
    """Give a recording's line in the list: its state, and its largest share of flagged frames."""
    counts, fresh = [], []
    for job in JOBS:
        slot = session.slots[job] if session else None
        if session and slot and slot.shown:
            counts.append(flagged_frames(slot.shown.columns))
            fresh.append(slot.is_current(session.current().inputs))
        elif (saved := find_saved(entry, job)) and (found := saved_flags(saved)):
            counts.append(found)
            fresh.append(saved.fresh)
    states = {
        "working": session and (session.worker.status or {}).get("title"),
        "failed": session and any(slot.error for slot in session.slots.values()),
        "changed": not all(fresh),
        "measured": counts,
        "labelled": entry.labels.exists(),
        "new": True,
    }
    return {
        "state": next(name for name, holds in states.items() if holds),
        "flagged": max((flagged / max(frames, 1) for flagged, frames in counts), default=None),
    }


def _history(history: History) -> Json:
    return {
        "undo": history.done[-1].what if history.done else None,
        "redo": history.undone[-1].what if history.undone else None,
    }


def session_state(session: Session, known: str) -> Json:
    """Say where a recording stands; with its labels, unless the page has them from `known`."""
    # Work is looked at first: if there is none, the results that follow are its last.
    work, now = session.worker.status, session.current()
    revision = f"{session.opened}.{now.revision}"
    jobs = {
        job: {
            "stamp": slot.stamp if slot.shown else None,
            "current": slot.is_current(now.inputs),
            "options": slot.analysis.options,
            "error": slot.error,
            "saveError": slot.save_error,
            "unlike": slot.unlike,
            "savedScale": slot.saved_scale,
        }
        for job, slot in session.slots.items()
    }
    state = {"revision": revision, "work": work, "jobs": jobs, **_history(session.files.history)}
    state["previewed"] = session.frames.previewed
    return state if known == revision else state | {"files": _annotations(session, now)}


def _annotations(session: Session, now: Annotations) -> Json:
    info, settings, entry = now.inputs.recording.info, now.inputs.settings, session.entry
    return {
        "job": entry.job,
        "frames": info.n_frames,
        "width": info.width,
        "height": info.height,
        "aspect": session.files.pixel_aspect,
        "times": packed(info.times_s),
        "timesSource": info.times_source,
        "spacing": info.spacing and info.spacing.xy,
        "spacingSource": info.spacing_source,
        "region": now.inputs.region and astuple(now.inputs.region),
        "panels": len(info.panels),
        "warnings": info.warnings,
        "settings": {
            name: getattr(settings, name)
            for name in ("fps", "side", "probe", "marker", "upside_down", "socket_edge_px")
        },
        "labels": [
            {
                "frame": label.frame,
                "point": label.point,
                "x": _number(label.x_px),
                "y": _number(label.y_px),
                "visible": label.visible,
                "muscle": label.muscle,
            }
            for label in now.inputs.labels
        ],
        "events": [{"kind": mark.kind, "frame": mark.frame} for mark in now.marks],
        "eventsProblem": now.events_problem,
        "savedIn": [path.name for path in (entry.labels, entry.events, entry.settings)],
    }


def result(session: Session, job: Job) -> Json:
    """Give a job's result as a series for each muscle or point, with a value for every frame."""
    slot, count = session.slots[job], session.files.recording.info.n_frames
    stamp, shown = slot.stamp, slot.shown
    if shown is None:
        return {"stamp": None, "series": []}
    groups = shown.columns["point"] if job == "landmark" else shown.columns["muscle"].astype(int)
    series = [
        _series(shown, name, groups == name, count) for name in dict.fromkeys(groups.tolist())
    ]
    return {"stamp": stamp, "series": series, "notes": shown.notes, "meanings": slot.analysis.flags}


def _series(shown: Shown, name: str | int, rows: np.ndarray[Any, Any], count: int) -> Json:
    frames = shown.columns["frame"][rows].astype(int)

    def spread(values: np.ndarray[Any, Any], missing: object) -> np.ndarray[Any, Any]:
        whole = np.full((count, *values.shape[1:]), missing, object if missing == "" else "f4")
        whole[frames] = values[rows]
        return whole

    numbers = {
        column: packed(spread(values, np.nan))
        for column, values in shown.columns.items()
        if values.dtype.kind == "f" and column not in ("frame", "time_s", "muscle")
    }
    return {
        "name": name,
        "columns": numbers,
        "flags": spread(shown.columns["flag"], "").tolist(),
        "edges": None if shown.edges_px is None else packed(spread(shown.edges_px, np.nan)),
        "about": shown.about.get(str(name)),
    }


def mean_step(analysis: CycleAnalysis) -> Json:
    """Give each signal's mean step, its own steps and its repeatability."""
    summary = {row["signal"]: row for row in analysis.summary.to_dict("records")}
    curves = {str(name): rows for name, rows in analysis.table.groupby("signal", sort=False)}
    signals = [
        {
            "name": name,
            "mean": packed(curves[name]["mean"]),
            "sd": packed(curves[name]["sd"]),
            "steps": [packed(step) for step in analysis.curves[name].T],
            **{key: _number(summary[name][key]) for key in ("cycles", "sd_mean", "icc", "range")},
        }
        for name in sorted(curves, key=lambda name: name not in analysis.main_signals)
    ]
    return {"signals": signals, "middle": _number(analysis.middle_pct), "notes": analysis.notes}


def _mesh(mesh: Mesh | None) -> Json | None:
    return {"vertices": packed(mesh.vertices), "faces": packed(mesh.faces)} if mesh else None


def model(files: ModelFiles) -> Json:
    """Give a model's mean and its first modes."""
    statistics = files.plain.statistics
    return {
        "name": statistics.name,
        "mean": _mesh(statistics.mean),
        "modes": [packed(mode) for mode in statistics.modes_mm[:MOST_MODES]],
        "shares": np.diff(statistics.explained, prepend=0).tolist(),
        "bones": statistics.n_bones,
        "people": statistics.n_people,
        "side": statistics.side,
        "axes": statistics.axes,
        "savedIn": files.entry.points.name,
    }


def model_landmarks(files: ModelFiles) -> Json:
    """Give the landmarks by their vertices, so that they move with the sliders."""
    fitted, placed = files.current()
    marks = fitted.statistics.landmarks
    rows = zip(marks.names, marks.corners, marks.weights, marks.offsets_mm, strict=True)
    landmarks = [
        {
            "name": name,
            "placed": name in placed,
            "corners": corners.tolist(),
            "weights": weights.tolist(),
            "offset": offset.tolist(),
        }
        for name, corners, weights, offset in rows
    ]
    return {"landmarks": landmarks, **_history(files.history)}


def fit(shown: ShownFit) -> Json:
    """Give a fitted bone with its target."""
    bone = shown.bone
    return {
        "name": shown.source.name,
        "kind": bone.fitted.kind,
        "mesh": _mesh(bone.mesh),
        "target": _mesh(shown.target),
        "points": [
            {"name": seen.label, "at": seen.place.tolist()} for seen in bone.fitted.sightings
        ],
        "error": packed(shown.error_mm),
        "sd": packed(bone.sd_mm),
        "scores": bone.scores[:MOST_MODES].tolist(),
        "rmse": _number(bone.rmse_mm),
        "side": bone.side,
        "flag": bone.flag,
        "notes": bone.notes,
    }
