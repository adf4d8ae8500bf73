"""Names for the kinds of array that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
#: A picture of shape (height, width), from 0 (black) to 255.
Grey = NDArray[np.uint8]
#: A picture on its way through OpenCV, whose stubs do not keep the element type.
Image = NDArray[Any]
