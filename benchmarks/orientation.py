"""How often the probe's end of a scan is found, doubted or mistaken: as saved, and turned over.

python benchmarks/orientation.py DATA
"""

import argparse
from pathlib import Path

import pandas as pd

import limbscope
from limbscope.landmark.evidence import gather_evidence
from limbscope.landmark.orientation import orientation_of

#: Each set's files, and whether its probe is at the bottom.
SETS = {
    "landmark/crests/*.png": False,
    "landmark/fibula/*.mp4": False,
    "landmark/hyoid/*.avi": True,
    "muscle/stills/*.*g": False,
    "muscle/videos/*.mp4": False,
}


def main() -> None:
    """Judge each file's first frame both ways up."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, rows = parser.parse_args().data, []
    for pattern, at_bottom in SETS.items():
        for path in sorted(data.glob(pattern)):
            frame = next(limbscope.open_recording(path).frames(0, 1))
            for turned in (False, True):
                recording = limbscope.open_recording(frame[:: -1 if turned else 1])
                found = orientation_of(gather_evidence(recording))
                right = found.upside_down == (at_bottom != turned)
                verdict = ("right" if right else "wrong") if found.sure else "flagged"
                rows.append((pattern, "turned" if turned else "as saved", verdict))
    table = pd.DataFrame(rows, columns=["set", "way", "verdict"])
    print(table.value_counts().unstack(fill_value=0).to_string())


if __name__ == "__main__":
    main()
