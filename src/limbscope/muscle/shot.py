"""One frame's picture in each form that is needed, worked out once for all the muscles in it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Grey
from limbscope.muscle.marks import find_marks
from limbscope.muscle.view import View


@dataclass(frozen=True)
class Shot:
    """A `frame`, counted from the clip's start, cropped to the view's box."""

    frame: int
    crop: Grey
    view: View

    @cached_property
    def sketch(self) -> Grey:
        """Its rough resampling, for motion."""
        return self.view.sketch(self.crop)

    @cached_property
    def spread(self) -> float:
        """The standard deviation of the field's grey levels."""
        return float(cv2.meanStdDev(self.sketch, mask=self.view.mask.view(np.uint8))[1].item())

    @cached_property
    def picture(self) -> Grey:
        """Its fine resampling, for edges and texture."""
        return self.view.resample(self.crop)

    @cached_property
    def marks(self) -> Bools | None:
        """Where calipers and text are drawn, if anywhere."""
        return find_marks(self.crop, self.view)
