"""A signal's steps, summed up: the mean step, its repeatability and its match to a reference."""

import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.stats.cycles import CycleOptions, StepCurve, is_flat
from limbscope.stats.reliability import icc
from limbscope.stats.similarity import SUFFICIENT_NMCC, similarity
from limbscope.stats.steps import Step

#: An SD and an ICC need at least this many steps.
LEAST_STEPS = 2


def _stack(curves: Sequence[StepCurve], from_start: bool, points: int) -> Floats:
    usable = [c.curve - c.start_value * from_start for c in curves if c.curve is not None]
    return np.reshape(usable, (-1, points)).T


def _repeatability(stack: Floats, options: CycleOptions) -> tuple[dict[str, object], Floats]:
    alone = stack.shape[1] < LEAST_STEPS
    sd = stack[:, 0] * math.nan if alone else stack.std(axis=1, ddof=int(options.sample_sd))
    moving = not all(map(is_flat, stack.T))
    found = icc(stack * moving, model=options.icc_model, mean_of_k=not options.icc_single)
    q1, q3 = np.percentile(sd, [25, 75])
    spread = {"cycles": stack.shape[1], "sd_mean": sd.mean(), "sd_q1": q1, "sd_q3": q3}
    reliability = {"icc": found.value, "icc_low": found.low, "icc_high": found.high}
    return {**spread, **reliability, "icc_grade": found.grade}, sd


def summarised(
    ours: Sequence[StepCurve],
    theirs: Sequence[StepCurve] | None,
    from_start: bool,
    options: CycleOptions,
    least: int,
) -> tuple[dict[str, object], dict[str, Floats] | None, Floats]:
    """Give a signal's row of the summary, its columns of the mean step, and its used steps."""
    stack = _stack(ours, from_start, options.points)
    if stack.shape[1] < least:
        return {"cycles": stack.shape[1], "flag": "too_few_steps"}, None, stack
    row, sd = _repeatability(stack, options)
    percent, mean = np.linspace(0, 100, options.points), stack.mean(axis=1)
    curve = {"percent": percent, "mean": mean, "sd": sd, "rate_per_pct": np.gradient(mean, percent)}
    row |= {"range": np.ptp(mean), "from_start": int(from_start)}
    flags = ["flat"] * (not row["icc_grade"] and stack.shape[1] >= LEAST_STEPS)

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
