"""Stage 3: KAZE points, followed by KLT with the forward-backward check, and an MSAC affine fit."""

import math

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Floats, Grey
from limbscope.core.picture import PixelSpacing
from limbscope.muscle.paper.settings import DistortionSettings

#: An octave needs a region this many pixels across, once halved down to it.
OCTAVE_SIDE_PX = 48
#: The response that a point needs, as a share of full scale; MATLAB's default.
KAZE_THRESHOLD = 1e-4


def kaze_points(picture: Grey, corners: Floats, settings: DistortionSettings) -> Floats:
    """Find (x, y) interest points in the rectangle between two opposite corners."""
    height, width = picture.shape
    left, top = np.clip(corners.min(0), 0, (width, height)).astype(int)
    right, bottom = np.clip(corners.max(0), 0, (width, height)).astype(int)
    side = min(right - left, bottom - top)
    if side < 16:
        return np.zeros((0, 2), np.float32)
    detector = cv2.xfeatures2d.KAZE.create(
        threshold=KAZE_THRESHOLD,
        nOctaves=int(np.clip(math.log2(side / OCTAVE_SIDE_PX), 1, settings.octaves)),
        nOctaveLayers=settings.scale_levels,
        diffusivity=cv2.xfeatures2d.KAZE_DIFF_WEICKERT,
    )
    found = sorted(detector.detect(picture[top:bottom, left:right]), key=lambda p: -p.response)
    points = np.array([point.pt for point in found[: settings.most_points]], np.float32)
    return points.reshape(-1, 2) + np.array([left, top], np.float32)


def follow_points(
    before: Grey, after: Grey, points: Floats, spacing: PixelSpacing, settings: DistortionSettings
) -> tuple[Floats, Bools]:
    """Give where the points went, and which of them come back to their start when followed back."""
    if not len(points):
        return points, np.zeros(0, bool)
    block = [max(5, round(settings.block_mm / size)) | 1 for size in spacing.xy]

    def flow(first: Grey, second: Grey, starts: Floats) -> tuple[Floats, Bools]:
        ends, found, _ = cv2.calcOpticalFlowPyrLK(
            first,
            second,
            starts,
            starts.copy(),
            winSize=block,
            maxLevel=settings.pyramid_levels - 1,
            criteria=(
                cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS,
                settings.flow_iterations,
                0.01,
            ),
            minEigThreshold=1e-6,
        )
        return ends.astype(np.float32), found.ravel() > 0

    ends, arrived = flow(before, after, points.astype(np.float32))
    back, returned = flow(after, before, ends)
    error_mm = np.hypot(*((back - points) * spacing.xy).T)
    return ends, arrived & returned & (error_mm <= settings.return_error_mm)


def msac_affine(starts: Floats, ends: Floats, settings: DistortionSettings) -> Floats | None:
    """Fit the (2, 3) affine map to matched points by MSAC, then to all its inliers."""
    if len(starts) < 6:
        return None
    options = cv2.UsacParams()
    options.score, options.loMethod = cv2.SCORE_METHOD_MSAC, cv2.LOCAL_OPTIM_NULL
    options.threshold, options.maxIterations = settings.inlier_px, settings.trials
    options.confidence, options.randomGeneratorState = 0.99, settings.seed
    affine, inliers = cv2.estimateAffine2D(starts, ends, options)
    if affine is None or (kept := inliers.ravel() > 0).sum() < 6:
        return None
    design = np.column_stack([starts[kept], np.ones(kept.sum())])
    return np.asarray(np.linalg.lstsq(design, ends[kept].astype(float))[0].T)
