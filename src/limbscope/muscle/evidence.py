"""One pass over the frames, gathering all that the solver needs.

Three things are measured, each as seldom as the movement allows. Every frame gets the band's
motion. A *detection* measures the edges and the fascicles' direction afresh. A *look* first
asks the network which lines bound the muscle.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np

from limbscope.core.arrays import Bools, Floats, Grey
from limbscope.imaging.jumps import BLANK_GREY, Jump
from limbscope.muscle import curves
from limbscope.muscle.edges import measure_edge
from limbscope.muscle.marks import find_marks, painted_over
from limbscope.muscle.motion import UNKNOWN_STEP, Step, grid_points, measure_step
from limbscope.muscle.pairs import JUMP_MM, Candidates, apart_mm, find_candidates
from limbscope.muscle.texture import Grain, measure_texture
from limbscope.muscle.view import PX_PER_MM, View

#: The longest time, and the most shear or stretch, between detections and between looks.
DETECT_EVERY_S, DETECT_EVERY_STRAIN = 0.1, 0.08
LOOK_EVERY_S, LOOK_EVERY_STRAIN = 1.0, 0.6
#: One network may check a pair only while it, and the committee last, give it this much support.
SETTLED_SUPPORT = 0.9
#: A frame that differs from the last by less than this share of its spread is the same picture.
SAME_CHANGE = 0.001
#: A change of this share, and this many times the recent ones, may be a cut.
JOLT_CHANGE, JOLT_RATIO = 0.12, 2.2
#: Flow whose points stray further than this from one motion has not followed the tissue.
UNSURE_STRAY_MM, LOST_STRAY_MM = 0.25, 0.8
#: An edge whose strength changes by this factor may be another edge, or gone.
FADE_RATIO = 2.0
#: Aponeuroses and skin make up less than this share of the picture down to the muscle's foot.
#: Where more is white, the tissue beside them is too, and their edges cannot be seen.
SATURATED_GREY, SATURATED_SHARE = 250, 0.1
#: How much is left in view above a lower muscle: its own aponeurosis, and a stand-in for fat.
ROOF_MM = 2.5


@dataclass(frozen=True, slots=True)
class Detection:
    """One frame's edges, their strengths, the band's grain, and whether white hides them."""

    pair: Floats
    strengths: Floats
    grain: Grain | None
    saturated: bool


@dataclass(frozen=True, slots=True)
class Look:
    """One frame's possible lines, and the pair that was followed from there."""

    candidates: tuple[Candidates, Candidates]
    followed: Floats


@dataclass
class Evidence:
    """What was seen in each frame. Steps, and `change`, lead from the frame before."""

    blank: Bools
    change: Floats
    motion: Floats
    stray_mm: Floats
    travel_mm: Floats
    detections: dict[int, Detection] = field(default_factory=dict)
    looks: dict[int, Look] = field(default_factory=dict)
    jumps: list[Jump] = field(default_factory=list)

    @classmethod
    def of_nothing(cls, count: int) -> "Evidence":
        """Start with `count` frames that have not been seen."""
        unknown = np.full(count, UNKNOWN_STEP.stray_mm)
        motion = np.zeros((count, 2, 3))
        return cls(np.ones(count, bool), np.ones(count), motion, unknown, np.zeros(count))

    def copy(self) -> "Evidence":
        """Give evidence that can be gathered again in part without changing this."""
        return Evidence(**{name: value.copy() for name, value in vars(self).items()})


@dataclass
class _Since:
    """The time of an event, and the deformation since."""

    time_s: float = -np.inf
    strain: Floats = field(default_factory=lambda: np.zeros((2, 2)))

    def exceeds(self, now_s: float, seconds: float, strain: float) -> bool:
        return now_s - self.time_s >= seconds * 0.99 or np.abs(self.strain).max() > strain


class Follower:
    """Fills `evidence` from consecutive frames.

    Parameters
    ----------
    clock_s
        Each frame's time.
    roof
        For a lower muscle, each frame's deep edge of the muscle above; NaN where unknown.
    alone
        Look at every frame by itself.
    """

    def __init__(
        self,
        evidence: Evidence,
        view: View,
        clock_s: Floats,
        roof: Floats | None = None,
        *,
        alone: bool = False,
    ) -> None:
        self._evidence, self._view, self._clock_s = evidence, view, clock_s
        self._roof, self._alone = roof, alone
        #: The last frame taken: its crop, and its sketch.
        self._before: tuple[Grey, Grey] | None = None
        self._marks: Bools | None = None
        self._pair: Floats = np.zeros((2, curves.STATIONS))
        self._points: Floats = np.zeros((0, 2))
        self._strengths: Floats = np.ones(2)
        self._usual_change = JOLT_CHANGE
        self._detected, self._looked = _Since(), _Since()
        self._guided = self._settled = False

    def take(self, frame: int, crop: Grey, picture: Grey) -> None:
        """Take the next frame, cropped to the view's box, and the view's sketch of it."""
        evidence = self._evidence
        spread = cv2.meanStdDev(picture, mask=self._view.mask.view(np.uint8))[1].item()
        if spread < BLANK_GREY or (self._roof is not None and np.isnan(self._roof[frame]).any()):
            self.finish(frame - 1)
            self._before = None
            return
        evidence.blank[frame] = False
        if self._before is None:
            self._before = crop, picture
            self._look(frame, crop)
            return
        before = self._before[1]
        change = cv2.norm(picture, before, cv2.NORM_L1) / picture.size / spread
        evidence.change[frame] = change
        if change < SAME_CHANGE and not self._alone:
            evidence.stray_mm[frame] = 0
            return

        step = measure_step(self._clean(before), self._clean(picture), self._points)
        jolt = change > max(JOLT_CHANGE, JOLT_RATIO * self._usual_change)
        self._usual_change += (change - self._usual_change) / 2
        unsure = jolt or step.stray_mm > UNSURE_STRAY_MM
        if unsure:
            self.finish(frame - 1)
        self._before = crop, picture
        self._move(frame, step)

        now = self._clock_s[frame]
        due = self._looked.exceeds(now, LOOK_EVERY_S, LOOK_EVERY_STRAIN)
        afresh = self._alone or jolt or step.stray_mm > LOST_STRAY_MM
        if (afresh or due) and not self._guided:
            self._look(frame, crop, routine=not afresh)
        elif unsure or self._detected.exceeds(now, DETECT_EVERY_S, DETECT_EVERY_STRAIN):
            strengths = self._detect(frame, self._view.resample(crop)).strengths
            fading = np.abs(np.log(strengths / self._strengths))
            if fading.max() > np.log(FADE_RATIO) and not self._guided:
                self._look(frame, crop)

    def restart(self, frame: int, crop: Grey, pair: Floats) -> None:
        """Follow `pair` from this frame on, with no more looks."""
        self._guided, self._before = True, (crop, self._view.sketch(crop))
        self._settle(frame, crop, self._view.resample(crop), pair)

    def finish(self, frame: int) -> None:
        """Detect in the last frame taken, so that no stretch ends on flow alone."""
        if self._before is not None and frame not in self._evidence.detections:
            self._detect(frame, self._view.resample(self._before[0]))

    def _move(self, frame: int, step: Step) -> None:
        evidence = self._evidence
        evidence.stray_mm[frame], evidence.travel_mm[frame] = step.stray_mm, step.travel_mm
        evidence.motion[frame] = step.motion if step.stray_mm < LOST_STRAY_MM else 0
        self._pair = curves.carried(self._pair, evidence.motion[frame], self._view.width)
        self._detected.strain += evidence.motion[frame, :, :2]
        self._looked.strain += evidence.motion[frame, :, :2]

    def _clean(self, picture: Grey) -> Grey:
        return picture if self._marks is None else painted_over(picture, self._marks)

    def _look(self, frame: int, crop: Grey, *, routine: bool = False) -> None:
        picture, mask, top = self._view.resample(crop), self._view.mask, 0
        marks = find_marks(crop, self._view)
        picture_seen = picture if marks is None else painted_over(picture, marks)
        if self._roof is not None:
            roof = curves.profile(self._roof[frame], self._view.width) - ROOF_MM * PX_PER_MM
            mask = mask & (np.arange(len(mask))[:, None] >= roof)
            top = int(np.clip(roof.min(), 0, len(mask) - 8))

        for quick in (True, False) if routine and self._settled else (False,):
            seen = find_candidates(picture_seen[top:], mask[top:], quick=quick)
            found = [Candidates(lines.curves + top, lines.support) for lines in seen]
            pair = np.array([lines.curves[0] for lines in found])
            self._settled = min(lines.support[0] for lines in found) > SETTLED_SUPPORT
            # One member's word is not enough to leave the pair that is being followed.
            if same := self._settled and apart_mm(pair, self._pair).max() < JUMP_MM / 2:
                break
        carried = self._pair if routine else pair
        upper, lower = (lines.beside(curve) for lines, curve in zip(found, carried, strict=True))
        self._evidence.looks[frame] = Look((upper, lower), pair)
        # Tissue that has hardly moved keeps its edges, so that they do not twitch at each look.
        resting = routine and same and np.abs(self._looked.strain).max() < DETECT_EVERY_STRAIN
        self._looked = _Since(self._clock_s[frame])
        self._settle(frame, crop, picture, self._pair if resting else pair, marks)

    def _settle(
        self, frame: int, crop: Grey, picture: Grey, pair: Floats, marks: Bools | None = None
    ) -> None:
        """Start afresh from `pair`. Only marks between its curves need painting over."""
        marks = find_marks(crop, self._view) if self._guided else marks
        if marks is not None:
            rows = np.arange(len(marks))[:, None]
            marks = marks & (rows > pair[0].min()) & (rows < pair[1].max())
        self._marks = marks if marks is not None and marks.any() else None
        self._pair = pair
        self._strengths = self._detect(frame, picture, traced=True).strengths

    def _detect(self, frame: int, picture: Grey, *, traced: bool = False) -> Detection:
        """Measure near the pair, which flow has carried here or the network has `traced`."""
        pixels, mask = self._clean(picture).astype(np.float32), self._view.mask
        edges = [
            measure_edge(pixels, mask, curve, inwards)
            for curve, inwards in zip(self._pair, curves.INWARDS, strict=True)
        ]
        pair = np.array([curve for curve, _ in edges])
        if traced:
            # The superficial sheet's innermost layers come and go along it. The network follows
            # the whole sheet, so its shape is kept, and the picture only says how deep it lies.
            pair[0] = self._pair[0] + np.median(pair[0] - self._pair[0])
        self._pair = pair
        self._points = grid_points(pair, mask)
        self._detected = _Since(self._clock_s[frame])
        above = picture[: max(1, int(pair[1].mean()))]
        texture = measure_texture(pixels, mask, pair)
        detection = self._evidence.detections[frame] = Detection(
            pair,
            np.array([strength for _, strength in edges]) + 1e-3,
            Grain.of(texture) if texture else None,
            bool(np.count_nonzero(above >= SATURATED_GREY) > SATURATED_SHARE * above.size),
        )
        return detection
