"""How often the 95% intervals of `compare` and `cycles` hold the truth, in synthetic data.

Usage: python benchmarks/interval_coverage.py [RUNS]

Each is set beside the interval that takes frames, or a step's points, as independent.
"""

import sys

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter
from scipy.special import ndtr

from limbscope.stats.agreement import LIMITS_SD, agreement
from limbscope.stats.comparison import statistics
from limbscope.stats.reliability import curve_icc, icc

BIAS_MM, POINTS = 1.0, 201
#: People, recordings of each, frames of each, the correlation of neighbouring frames' errors,
#: and the SD in mm of a person's and a recording's own error. A frame's own is 1 mm.
DESIGNS = {
    "1 recording, 10 rated frames": (1, 1, [10], 0, 0, 0),
    "1 recording, 600 frames, r 0.9": (1, 1, [600], 0.9, 0, 0),
    "1 recording, 600 frames, r 0.98": (1, 1, [600], 0.98, 0, 0),
    "1 recording, 100 frames, r 0.98": (1, 1, [100], 0.98, 0, 0),
    "1 person, 6 recordings": (1, 6, [100], 0.9, 0, 1),
    "3 people, 2 recordings each": (3, 2, [100], 0.9, 1.5, 0.5),
    "8 people, 3 recordings each": (8, 3, [100], 0.9, 1.5, 0.5),
    "8 people, 10 to 400 frames": (8, 1, [10, 30, 100, 400], 0.9, 1.5, 0.5),
    "20 people, 10 rated frames": (20, 1, [10], 0, 1.5, 0.5),
}


def serial(random, shape, correlation):
    """Draw noise of SD 1 in which neighbours along the last axis are correlated."""
    noise = random.normal(size=shape)
    noise[..., 1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], noise)


def compare_once(random, people, recordings, lengths, correlation, person_mm, recording_mm):
    """Simulate one validation study, and say which intervals hold the truth."""
    parts, size_mm = [], 6.0 * (people > 1)
    for person in range(people):
        size, own = random.normal(60, size_mm), random.normal(BIAS_MM, person_mm)
        for recording in range(recordings):
            n = lengths[person % len(lengths)]
            true = size + 3 * serial(random, n, correlation)
            error = own + random.normal(0, recording_mm) + serial(random, n, correlation)
            names = {"person": person, "file": f"{person}-{recording}", "frame": range(n)}
            parts.append(pd.DataFrame({**names, "reference": true, "measured": true + error}))
    pairs = pd.concat(parts).assign(signal="length_mm", time_s=np.nan, left_out="")
    found = statistics(pairs, ["signal"]).iloc[0]
    naive = agreement(pairs["measured"], pairs["reference"])
    sd, shared = np.sqrt(person_mm**2 + recording_mm**2 + 1), size_mm**2 + 9
    true_icc = 2 * shared / (2 * shared + sd**2 + BIAS_MM**2)
    return {
        "bias": found.bias_low <= BIAS_MM <= found.bias_high,
        "bias, by frames": naive.bias_low <= BIAS_MM <= naive.bias_high,
        "ICC": found.icc_low <= true_icc <= found.icc_high,
        "ICC, by frames": naive.icc.low <= true_icc <= naive.icc.high,
        "new differences inside limits": ndtr((found.loa_high - BIAS_MM) / sd)
        - ndtr((found.loa_low - BIAS_MM) / sd),
        "true limits inside outer": found.loa_outer_low <= BIAS_MM - LIMITS_SD * sd
        and found.loa_outer_high >= BIAS_MM + LIMITS_SD * sd,
        "flagged": bool(found.flag),
    }


def steps(random, count, kind):
    """Draw steps of two swings, which vary in size, in timing, or by smooth or white noise."""
    phase = np.linspace(0, 1, POINTS)[:, None]
    if kind == "timing":
        phase = phase + random.normal(0, 0.04, count)
    shape = 4 * np.exp(-(((phase - 0.3) / 0.08) ** 2)) + 3 * np.exp(-(((phase - 0.7) / 0.07) ** 2))
    if kind.startswith("size"):
        shape = shape * (1 + 0.3 * serial(random, count, 0.3 * (kind != "size")))
    noise = random.normal(size=(POINTS, count))
    if kind == "smooth noise":
        return shape + 5 * gaussian_filter1d(noise, 15, axis=0, mode="wrap")
    return shape + (1 if kind == "white noise" else 0.05) * noise


def cycles_coverage(random, count, kind, runs):
    """Give the share of trials whose interval holds the ICC of a great many such steps."""
    single = icc(steps(random, 20_000, kind), mean_of_k=False).value
    true = count * single / (1 + (count - 1) * single)
    trials = [steps(random, count, kind) for _ in range(runs)]
    return {
        name: np.mean([found.low <= true <= found.high for found in map(method, trials)])
        for name, method in {"ICC": curve_icc, "ICC, by points": icc}.items()
    }


def main(runs):
    """Print both tables, in percent."""
    random = np.random.default_rng(0)
    compared = {
        name: pd.DataFrame([compare_once(random, *design) for _ in range(runs)]).mean()
        for name, design in DESIGNS.items()
    }
    kinds = "size", "size, r 0.3 between steps", "timing", "smooth noise", "white noise"
    cycled = {
        f"{kind}, {count} steps": cycles_coverage(random, count, kind, runs)
        for kind in kinds
        for count in (3, 5, 8, 20)
    }
    for table in (compared, cycled):
        print((100 * pd.DataFrame(table).T).round().astype(int).to_string(), end="\n\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
