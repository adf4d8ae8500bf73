"""Call one peer with its own defaults. `peers.py` runs this in the peers' environment.

It is given a pickled (function, arguments), and writes back (result, CPU seconds). Each function
does its imports and gives the work, so that only the work is timed.
"""

import pickle
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np

#: The side of the box that OpenCV's trackers follow, in pixels.
BOX_PX = 64


def dustrack_flow(video, labels, count):
    """Track forwards from one label; between several, both ways with the sigmoid correction."""
    from dustrack import lucas_kanade, lucas_kanade_rstc

    def work():
        path = np.full((count, 2), np.nan)
        for (start, here), (stop, there) in pairwise(labels.items()):
            path[start : stop + 1] = lucas_kanade_rstc(video, start, stop, [here], [there])[:, 0]
        if len(labels) == 1:
            ((start, here),) = labels.items()
            path[start:] = lucas_kanade(video, start, count - 1, [here])[:, 0]
        return path.tolist()

    return work


def opencv_tracker(video, labels, count, kind):
    """Track forwards, starting afresh at each label."""
    import cv2

    def work():
        path, tracker, frames = np.full((count, 2), np.nan), None, cv2.VideoCapture(video)
        for number in range(count):
            picture = frames.read()[1]
            if number in labels:
                tracker, path[number] = getattr(cv2, f"Tracker{kind}").create(), labels[number]
                tracker.init(
                    picture, (*(round(c - BOX_PX / 2) for c in path[number]), BOX_PX, BOX_PX)
                )
            elif tracker:
                found, (x, y, width, height) = tracker.update(picture)
                path[number] = (x + width / 2, y + height / 2) if found else path[number - 1]
        return path.tolist()

    return work


def gias_register(template, bones):
    """Make both passes of `gias-rbfreg` from a template's vertices to each bone's."""
    from gias3.applications.giasrbfreg import DEFAULT_PARAMS, register

    def work():
        done = []
        for bone in bones:
            points = np.array(template)
            for settings in DEFAULT_PARAMS:
                points = register(points, np.array(bone), np.zeros(3), True, **settings)[0]
            done.append(points.tolist())
        return done

    return work


def gias_fit(registered, bones, modes):
    """Learn a model from registered bones; the work is `gias-pcreg` to each further bone."""
    from gias3.applications.giaspcreg import register
    from gias3.learning.PCA import PCA

    analysis = PCA()
    analysis.setData(np.reshape(registered, (len(registered), -1)).T)
    analysis.svd_decompose()
    fixed = {"init_rot": np.zeros(3), "fit_mode": "st", "fit_comps": range(modes), "mw": 0.1}
    return lambda: [
        register(None, analysis.PC, np.array(bone), **fixed, pts_only=True)[0].tolist()
        for bone in bones
    ]


if __name__ == "__main__":
    exchange = Path(sys.argv[1])
    name, arguments = pickle.loads(exchange.read_bytes())
    work, start = globals()[name](*arguments), time.process_time()
    result = work()
    exchange.write_bytes(pickle.dumps((result, time.process_time() - start)))
