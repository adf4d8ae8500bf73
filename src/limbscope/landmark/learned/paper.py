"""The tibia paper's way in to its network and out of it: cropped clips, and centres of mass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from limbscope.core.arrays import Floats, Grey, Image, Ints
from limbscope.core.picture import Box
from limbscope.core.progress import Progress, counted
from limbscope.core.recording import Recording
from limbscope.landmark.learned.examples import Examples
from limbscope.landmark.learned.judge import Prediction
from limbscope.landmark.learned.model import Card, TrackerModel

CLIP_FRAMES = 8
#: The radius of a target disc, in the recording's pixels, and the least in the network's.
DISC_RADIUS_PX, LEAST_RADIUS = 5.0, 1.5
#: The crop reaches this share of the scan field beyond every label, for people not yet seen.
CROP_MARGIN = 0.2


def crop_around(shares: Floats) -> tuple[float, float, float, float]:
    """Choose the crop for (n, 2) labelled places, which are shares of their scan fields."""
    left, top = (np.nanmin(shares, axis=0) - CROP_MARGIN).clip(0, 1).tolist()
    right, bottom = (np.nanmax(shares, axis=0) + CROP_MARGIN).clip(0, 1).tolist()
    return left, top, right, bottom


@dataclass(frozen=True)
class Crop:
    """A box of one recording, resized to the network's (width, height)."""

    box: Box
    size: tuple[int, int]

    @classmethod
    def of(cls, card: Card, field: Box) -> "Crop":
        """Place a model's crop in a scan field."""
        corners = np.reshape(card.crop, (2, 2)) * (field.width, field.height)
        (left, top), (right, bottom) = corners + (field.left, field.top)
        return cls(Box(int(left), int(top), int(np.ceil(right)), int(np.ceil(bottom))), card.size)

    @property
    def zoom(self) -> Floats:
        """The network's pixels in one of the recording's, across and down."""
        return np.asarray(np.array(self.size) / (self.box.width, self.box.height))

    def pictures(self, recording: Recording) -> Iterator[Grey]:
        """Yield every frame's crop."""
        for frame in recording.frames(box=self.box):
            yield cv2.resize(frame, self.size, interpolation=cv2.INTER_AREA)  # type: ignore[misc]


def clip_examples(recording: Recording, crop: Crop, points_px: Floats, frames: Ints) -> Examples:
    """Cut the clip that lies about each of `frames`."""
    starts = (frames - CLIP_FRAMES // 2).clip(0, max(len(points_px) - CLIP_FRAMES, 0))
    clips = (starts[:, None] + np.arange(CLIP_FRAMES)).clip(max=len(points_px) - 1)
    wanted = set(clips.ravel().tolist())
    kept = {n: picture for n, picture in enumerate(crop.pictures(recording)) if n in wanted}
    places = (points_px[clips] - (crop.box.left, crop.box.top) + 0.5) * crop.zoom - 0.5
    return Examples(np.array([[kept[n] for n in clip] for clip in clips]), places)


def predict(
    model: TrackerModel, recording: Recording, field: Box, progress: Progress
) -> list[Prediction]:
    """Segment a recording clip by clip, and take each point's centre of mass."""
    crop, rows = Crop.of(model.card, field), []
    pictures = counted(crop.pictures(recording), "Predicting", recording.info.n_frames, progress)
    while clip := list(islice(pictures, CLIP_FRAMES)):
        rows.append(centres(model, clip))
    return [
        Prediction((own[:, :2] + 0.5) / crop.zoom - 0.5 + (crop.box.left, crop.box.top), own[:, 2])
        for own in np.concatenate(rows).swapaxes(0, 1)
    ]


def centres(model: TrackerModel, clip: Sequence[Grey]) -> Floats:
    """Give (frames, points, 3): x, y and certainty. A short clip is filled with its last frame."""
    filled = np.array([*clip, *[clip[-1]] * (CLIP_FRAMES - len(clip))])
    logits = model.scores(filled[None] / 255)[0, :, : len(clip)].swapaxes(0, 1)
    chances = (1 + np.tanh(logits / 2)) / 2
    return np.array([[centre_of_mass(chance) for chance in points] for points in chances])


def centre_of_mass(chance: Image) -> tuple[float, float, float]:
    """Threshold a map by Otsu's method, and weigh its heaviest piece (equations 8 and 9).

    The certainty is that piece's highest probability, times its share of all that passed.
    """
    grey = (chance * (255 / (chance.max() + 1e-12))).round().astype(np.uint8)
    _, passed = cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    _, pieces = cv2.connectedComponents(passed)
    masses = np.bincount(pieces.ravel(), (chance * passed).ravel())
    piece = chance * (pieces == masses.argmax()) + 1e-12
    sums = cv2.moments(piece)
    certainty = piece.max() * masses.max() / (masses.sum() + 1e-12)
    return sums["m10"] / sums["m00"], sums["m01"] / sums["m00"], float(certainty)
