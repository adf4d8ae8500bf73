"""False alarms of the curve test, and the time of a large study's statistics. All is synthetic.

python benchmarks/study_statistics.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from limbscope.stats.permutation import field_test
from limbscope.study.findings import Findings
from limbscope.study.plan import load_study
from limbscope.study.pool import Cell, Pool

RUNS = 3000
random = np.random.default_rng(0)


def curves(count, sd=1.0):
    """Give smooth curves of noise."""
    return sd * gaussian_filter1d(random.normal(size=(count, 101)), 6)


def false_alarms():
    """Compare levels that do not differ."""
    for a, b, sd, paired in (
        (9, 9, 1, True),
        (13, 13, 1, True),
        (5, 7, 1, False),
        (10, 10, 1, False),
        (6, 6, 2, False),
        (7, 5, 2, False),
    ):
        tests = (field_test(curves(a), curves(b, sd), paired=paired) for _ in range(RUNS))
        share = np.mean([test.differs.any() for test in tests])
        print(f"{a} and {b} people, SD ratio {sd}, paired {paired}: {share:.1%}")


def large_study():
    """Time the tables of 50 people at 5 speeds in 2 sessions, twice each, with 12 signals."""
    names = ["person", "speed", "session", "repeat"]
    sheet = pd.MultiIndex.from_product(map(range, (50, 5, 2, 2)), names=names).to_frame()
    with tempfile.TemporaryDirectory() as folder:
        sheet.assign(file=[f"{n}.mp4" for n in range(1000)]).to_csv(
            f"{folder}/trials.csv", index=False
        )
        (path := Path(folder, "study.toml")).write_text(
            'job="muscle"\nfactors=["speed"]\nretest="session"'
        )
        study = load_study(path)
        start_s, pool = time.process_time(), Pool(study)
    for trial, levels in zip(study.trials, pool.conditions.of_trials, strict=True):
        cell = Cell(trial.person, "", levels)
        pool.tallies[levels]["trials"] += 1
        for number, curve in enumerate(curves(12)):
            pool.curves[f"s{number}_mm", "whole"][cell].add(curve)
            pool.values[f"s{number}_mm"][cell].append(curve.mean())
            pool.values[f"s{number}_mm@range"][cell].append(np.ptp(curve))
    rows = {name: len(table) for name, table in Findings(pool).tables.items()}
    print(f"1,000 trials: {time.process_time() - start_s:.1f} CPU s for {rows}")


if __name__ == "__main__":
    large_study()
    false_alarms()
