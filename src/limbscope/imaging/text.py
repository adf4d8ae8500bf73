"""Burned-in text, which names patients and hospitals, and so may be in nothing that is written."""

from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Grey
from limbscope.imaging.networks import open_session

MODEL = Path(__file__).with_name("models") / "text.onnx"
#: The network answers for cells of so many pixels square.
STRIDE = 4
#: A patch is text where some cell of it is this likely to be, and reaches as far as the second.
SURE, POSSIBLE = 0.5, 0.1
#: It is widened by so many cells each way, across and down, to take in a word's faint ends.
MARGIN = 4, 1


@cache
def _session() -> Any:
    return open_session(MODEL.read_bytes())


def find_text(picture: Grey) -> Bools:
    """Mark all that may be text, of letters from 6 to 40 pixels high."""
    (scores,) = _session().run(None, {"pictures": picture[None, None].astype(np.float32) / 255})
    likely = 1 / (1 + np.exp(-scores[0, 0].clip(-30, 30)))
    _, patches = cv2.connectedComponents((likely > POSSIBLE).astype(np.uint8))
    cells = np.isin(patches, np.unique(patches[likely > SURE])).astype(np.uint8)
    wider = cv2.dilate(cells, np.ones((2 * MARGIN[1] + 1, 2 * MARGIN[0] + 1))).astype(bool)
    return wider.repeat(STRIDE, 0).repeat(STRIDE, 1)[: picture.shape[0], : picture.shape[1]]
