"""A signal's steps, summed up: the mean step, its repeatability and its match to a reference."""

import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
from scipy.special import fdtrc

from limbscope.core.arrays import Bools, Floats
from limbscope.stats.cycles import CycleOptions, StepCurve, is_flat
from limbscope.stats.reliability import curve_icc, icc
from limbscope.stats.similarity import SUFFICIENT_NMCC, similarity
from limbscope.stats.steps import Step

#: An SD and an ICC need at least this many steps.
LEAST_STEPS = 2
#: A mean step is a slide, not a cycle, if the drift from step to step is this share of its range.
MOST_DRIFT = 0.5
#: Odd and even steps are two kinds if their means lie this share of their range apart, and chance
#: would set them so far apart this seldom.
MOST_APART, BY_CHANCE = 0.25, 0.001


def _stack(curves: Sequence[StepCurve], from_start: bool, points: int) -> Floats:
    usable = [c.curve - c.start_value * from_start for c in curves if c.curve is not None]
    return np.reshape(usable, (-1, points)).T


def _repeatability(stack: Floats, options: CycleOptions) -> tuple[dict[str, object], Floats]:
    alone = stack.shape[1] < LEAST_STEPS
    sd = stack[:, 0] * math.nan if alone else stack.std(axis=1, ddof=int(options.sample_sd))
    moving = not all(map(is_flat, stack.T))
    method = curve_icc if options.icc_interval == "steps" else icc
    found = method(stack * moving, model=options.icc_model, mean_of_k=not options.icc_single)
    q1, q3 = np.percentile(sd, [25, 75])
    spread = {"cycles": stack.shape[1], "sd_mean": sd.mean(), "sd_q1": q1, "sd_q3": q3}
    reliability = {"icc": found.value, "icc_low": found.low, "icc_high": found.high}
    return {**spread, **reliability, "icc_grade": found.grade}, sd


def _drifts(steps: Sequence[Step], curves: Sequence[StepCurve], options: CycleOptions) -> bool:
    """Tell whether the mean step is mostly the signal's drift, which repeats in any cut of it."""
    used = [(step, cut) for step, cut in zip(steps, curves, strict=True) if cut.curve is not None]
    (first, begin), (last, end) = used[0], used[-1]
    rate = (end.start_value - begin.start_value) / (last.start - first.start)
    duration = np.mean([np.ptp(step.span(options.phase)) for step, _ in used])
    mean = _stack(curves, False, options.points).mean(axis=1)
    return bool(not is_flat(mean) and abs(rate) * duration > MOST_DRIFT * np.ptp(mean))


def _alternates(stack: Floats, odd: Bools) -> bool:
    """Tell whether every second step differs, as when both feet's strikes are taken for one's."""
    if min(odd.sum(), (~odd).sum()) < LEAST_STEPS:
        return False
    kinds = stack[:, odd], stack[:, ~odd]
    means = np.array([kind.mean(axis=1) for kind in kinds])
    if np.abs(means[0] - means[1]).max() <= MOST_APART * np.ptp(means):
        return False
    within, freedom = sum(kind.var(axis=1).sum() * kind.shape[1] for kind in kinds), len(odd) - 2
    between = stack.var(axis=1).sum() * len(odd) - within
    # As if a step were one value, which is the safe side for curves.
    return bool(within == 0 or fdtrc(1, freedom, between * freedom / within) < BY_CHANCE)


def summarised(
    steps: Sequence[Step],
    ours: Sequence[StepCurve],
    theirs: Sequence[StepCurve] | None,
    from_start: bool,
    options: CycleOptions,
    least: int,
) -> tuple[dict[str, object], dict[str, Floats] | None, Floats]:
    """Give a signal's row of the summary, its columns of the mean step, and its used steps.

    The curves are those of the `steps` that have no flag.
    """
    stack = _stack(ours, from_start, options.points)
    if stack.shape[1] < least:
        return {"cycles": stack.shape[1], "flag": "too_few_steps"}, None, stack
    row, sd = _repeatability(stack, options)
    percent, mean = np.linspace(0, 100, options.points), stack.mean(axis=1)
    curve = {"percent": percent, "mean": mean, "sd": sd, "rate_per_pct": np.gradient(mean, percent)}
    row |= {"range": np.ptp(mean), "from_start": int(from_start)}
    several = stack.shape[1] >= LEAST_STEPS
    flags = ["flat"] * (several and not row["icc_grade"])
    cut = [step for step in steps if not step.flag]
    numbers = np.flatnonzero([not step.flag for step in steps])[[not c.flag for c in ours]]
    if several and not flags:
        flags += ["drift"] * _drifts(cut, ours, options)
        flags += ["alternating"] * _alternates(stack, numbers % 2 == 1)
        row["icc_grade"] = "" if flags else row["icc_grade"]

    # Means of different steps would differ even if the two measured alike.
    both = [
        pair for pair in zip(ours, theirs or (), strict=False) if not (pair[0].flag or pair[1].flag)
    ]
    if len(both) >= least:
        shared, other = (
            _stack(side, from_start, options.points) for side in zip(*both, strict=True)
        )
        match = similarity(shared.mean(axis=1), other.mean(axis=1), from_start=from_start)
        verdict = "" if math.isnan(match.nmcc) else "yes" if match.nmcc >= SUFFICIENT_NMCC else "no"
        spread, other_sd = _repeatability(other, options)
        if several and _drifts(cut, theirs or (), options):
            flags, spread["icc_grade"] = [*flags, "reference_drift"], ""
        row |= {**asdict(match), "nmcc_sufficient": verdict}
        row |= {f"reference_{name}": value for name, value in spread.items()}
        curve |= {"reference_mean": other.mean(axis=1), "reference_sd": other_sd}
        flags += ["flat_reference"] * math.isnan(match.nrmse_pct) + ["inverted"] * (match.gain < 0)
    elif theirs is not None:
        flags.append("reference_gaps")
    return {**row, "flag": "+".join(flags)}, curve, stack


def step_rows(
    name: str, steps: Sequence[Step], curves: Sequence[StepCurve], clock: str
) -> list[dict[str, object]]:
    """Give each step's own values. `curves` are those of the steps that have no flag."""
    rows, remaining, unit = [], iter(curves), "s" if clock == "time_s" else "frame"
    for number, step in enumerate(steps, 1):
        cut = StepCurve(flag=step.flag) if step.flag else next(remaining)
        values = np.array([math.nan]) if cut.curve is None else cut.curve
        rows.append(
            {
                "signal": name,
                "step": number,
                f"start_{unit}": step.start,
                f"middle_{unit}": step.middle,
                f"end_{unit}": step.end,
                "start_value": cut.start_value,
                "minimum": values.min(),
                "maximum": values.max(),
                "range": np.ptp(values),
                f"peak_velocity_per_{unit}": cut.peak_velocity,
                "outliers": cut.outliers,
                "bridged_pct": cut.bridged_pct,
                "flag": cut.flag,
            }
        )
    return rows
