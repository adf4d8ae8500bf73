"""What each part of the trackers is worth: the errors with that part switched off.

python benchmarks/landmark_ablation.py DATA
"""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from landmark_accuracy import Clip, load
from landmark_finding import moving_crests

from limbscope import PixelSpacing
from limbscope.phantoms.socket import SHORT_TRIAL

#: The constant that switches each part off, and its value then.
PARTS = {
    "momentum": ("follow.MOMENTUM", 0),
    "last patch": ("follow.STEP_ODDS", 0),
    "last patch over time": ("follow.LAST_S", 1e-6),
    "look, on tissue": ("follow.LOOK_ODDS", 0),
    "look, on bone": ("follow.BONE_LOOK_ODDS", 0),
    "crest": ("follow.CREST_ODDS", 0),
    "nearer crest": ("bone.NEARER_BONUS", 0),
    "miss at next label": ("path.FAIR_MISS_CELLS", 1e9),
    "settling": ("polish.CREST_ODDS", 0),
    "fast bone": ("polish.FAST_MM_PER_S", 1e6),
    "polish": ("polish.MATCH_ODDS", 0),
    "second polish": ("solve.TWICE_POLISHED_PICTURES", 0),
    "likeness": ("polish.LIKENESS_ODDS", 0),
    "own neighbours": ("polish.OWN_S", 0),
    "error by wear": ("anchor.WEAR_VARIANCE", 0),
    "error by look": ("anchor.LOOK_VARIANCE", 0),
    "click's error": ("anchor.CLICK_VARIANCE", 0),
    "lasting offset": ("solve.CREST_OFFSET_VARIANCE", 0),
    "fading offset": ("solve.CREST_OFFSET_VARIANCE", 100),
}


def errors(cases):
    """Give each case's mean error on each of its clips."""
    for clips, _, _ in cases.values():
        for clip in clips:
            clip.solver._runs.clear()
    return {
        (name, number): np.mean([clip.track(one, target)[1]["error"].mean() for one in given(clip)])
        for name, (clips, target, given) in cases.items()
        for number, clip in enumerate(clips)
    }


def main():
    """Print each part's cost in percent, and what choosing among them is worth on a new clip."""
    folder, trial = Path(sys.argv[1]) / "landmark", SHORT_TRIAL
    fibula, hyoid = list(load(folder / "fibula")), list(load(folder / "hyoid"))
    scale, numbers = np.full(2, trial.wearer.scanner.mm_per_px), np.arange(len(trial.times_s))
    pixels, spacing = np.array(list(trial.frames())), PixelSpacing(*scale)
    socket = Clip(pixels, trial.times_s, numbers, trial.crest_px, spacing, scale)
    cases = {
        "fibula 1": (fibula, "bone", lambda clip: [[n] for n in clip.at(0, 0.5, 1)]),
        "fibula 100": (fibula, "bone", lambda clip: [clip.every(100)]),
        "hyoid 1": (hyoid, "tissue", lambda _: [[0]]),
        "hyoid 4": (hyoid, "tissue", lambda clip: [clip.every(4)]),
        "crests": (list(moving_crests(folder / "crests", 4)), "bone", lambda _: [[0]]),
        "socket": ([socket], "bone", lambda _: [[0]]),
    }
    rows = {"whole": errors(cases)}
    for part, (name, value) in PARTS.items():
        with patch(f"limbscope.landmark.{name}", value):
            rows[part] = errors(cases)
    table = pd.DataFrame(rows)
    means = table.groupby(level=0, sort=False).mean().T
    print((100 * (means / means.loc["whole"] - 1)).round(0).to_string())
    for name, own in table.groupby(level=0, sort=False):
        if len(own) > 1:
            left_out = [own.loc[clip, own.drop(clip).mean().idxmin()] for clip in own.index]
            print(f"{name}: {own['whole'].mean():.3f}; best of the others {np.mean(left_out):.3f}")


if __name__ == "__main__":
    main()
