"""Which layer of tissue each part of a scan is, by committees of small networks.

They only say which two lines bound the muscle. Their places are then measured
from the picture itself. `training/muscle_layers` remakes them.
"""

from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Floats, Image
from limbscope.imaging.networks import open_session

#: The first places the lines of an ordinary scan best. The second is the first trained on with
#: stacks: it knows tapering and faint layers, but may take a bright fascicle for an aponeurosis.
COMMITTEES = ORDINARY, STACKED = "layers", "stacks"
#: Each has so many members, from different seeds. One alone is sure even when it is wrong.
MEMBERS = 4
MODELS = Path(__file__).with_name("models")
#: The size of a pixel of a network's input.
PIXEL_MM = 0.25
#: One cell of its output covers this many (rows, columns) of the input.
CELL = (2, 4)
#: The input's (rows, columns) must be multiples of these.
BLOCK = (16, 32)


class Layer(IntEnum):
    """The network's classes, from the skin down."""

    FAT = 0
    SUPERFICIAL = 1
    MUSCLE = 2
    DEEP = 3
    BELOW = 4
    #: A scan of something other than a muscle between two aponeuroses.
    OTHER = 5


def standardise(picture: Image, mask: Bools) -> Floats:
    """Give the field zero mean and unit spread, so that gain is of no account."""
    mean, spread = cv2.meanStdDev(picture, mask=mask.view(np.uint8))
    scaled = (picture.astype(np.float32) - np.float32(mean.item())) / max(spread.item(), 1e-3)
    return np.where(mask, scaled, np.float32(0))


def classify(picture: Image, mask: Bools, committee: str, *, quick: bool = False) -> Floats:
    """Give each cell's probability of each `Layer`, of shape (layers, rows, columns).

    The picture and its mirror image both vote, so a mirrored scan gets the mirrored answer.
    Cells start at the picture's top; they are centred across it (see `cell_centres`).
    If `quick`, only one member is asked; always the same, so that like pictures get like answers.
    """
    height, width = picture.shape
    spare = -width % BLOCK[1]
    batch = np.zeros((2, 1, height - height % -BLOCK[0], width + spare), np.float32)
    batch[0, 0, :height, spare // 2 : spare // 2 + width] = standardise(picture, mask)
    batch[1] = batch[0, :, :, ::-1]
    asked = [_network(committee, seed) for seed in range(MEMBERS)[-1 if quick else 0 :]]
    plain, mirrored = np.mean([net.run(None, {"scan": batch})[0] for net in asked], 0)
    votes: Floats = (plain + mirrored[:, :, ::-1]) / 2
    return votes[:, : height // CELL[0]]


def cell_centres(width: int, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Give the rows and the columns of a picture `width` wide at the centres of its cells."""
    rows = (np.arange(shape[-2]) + 0.5) * CELL[0] - 0.5
    columns = (np.arange(shape[-1]) + 0.5) * CELL[1] - 0.5 - (-width % BLOCK[1]) // 2
    return rows, columns


@cache
def _network(committee: str, seed: int) -> Any:
    return open_session((MODELS / f"{committee}_{seed}.onnx").read_bytes())
