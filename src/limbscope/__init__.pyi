from .core.errors import InputError as InputError
from .core.labels import Label as Label
from .core.picture import Box as Box
from .core.picture import PixelSpacing as PixelSpacing
from .core.recording import Recording as Recording
from .io.recordings import open_recording as open_recording
from .jobs.compare import compare as compare
from .jobs.cycles import analyse_cycles as analyse_cycles
from .jobs.info import describe as describe
from .jobs.landmark import track_landmarks as track_landmarks
from .jobs.muscle import measure_muscle as measure_muscle
from .jobs.output import Output as Output
from .jobs.shape import build_shape_model as build_shape_model
from .jobs.shape import load_shape_model as load_shape_model
from .jobs.shape_validation import validate_shape_model as validate_shape_model

__version__: str
