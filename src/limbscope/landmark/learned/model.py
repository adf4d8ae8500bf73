"""A trained tracker: an ONNX graph, and the card that says how to use it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from limbscope.core.arrays import Image
from limbscope.imaging.networks import open_session

Network = Literal["compact", "unet3d-lstm"]


@dataclass(frozen=True, kw_only=True)
class Card:
    """What a model file states beside its graph.

    Attributes
    ----------
    points
        The names of the network's outputs, in order.
    pixel_mm
        For `compact`, the size of the view's pixels; None if it was trained with no scale.
    crop, size
        For `unet3d-lstm`, its (left, top, right, bottom) as shares of the scan field, and the
        (width, height) to which that is resized.
    usual_certainty
        Each point's median certainty on the validation recordings.
    """

    network: Network
    points: tuple[str, ...]
    pixel_mm: float | None = None
    crop: tuple[float, float, float, float] = (0, 0, 1, 1)
    size: tuple[int, int] = (0, 0)
    usual_certainty: tuple[float, ...] = ()


@dataclass(frozen=True)
class TrackerModel:
    """A network, serialised as ONNX, with its card."""

    graph: bytes
    card: Card

    def scores(self, pictures: Image) -> Image:
        """Run the network on a batch that has no axis for channels."""
        inputs = {"pictures": pictures[:, None].astype(np.float32)}
        return np.asarray(self._session.run(None, inputs)[0])

    @cached_property
    def _session(self) -> Any:
        return open_session(self.graph)
