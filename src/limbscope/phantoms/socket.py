"""A tibia inside a prosthetic socket, scanned across its shaft while its wearer steps.

The probe is fixed in the socket's front wall, with the picture's right-hand edge towards the
wearer's left. The wall stands still, the bone moves and turns as a rigid body, and the tissue
between them deforms. The speckle also renews itself, as tissue passes through the plane.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from limbscope.core.arrays import Floats, Grey, Ints
from limbscope.phantoms.speckle import Scanner, scatter

WALL_MM = 2.5
#: The speckle forgets itself in this time, even at rest.
RENEWAL_S = 0.8
#: The bone turns by this much for each mm that it moves across.
TURN_DEG_PER_MM = 0.3
#: The scanner shows the mean of this many scans.
AVERAGED = 4
#: Each task's two swings, as shares of the wearer's reach: (anterior, lateral) of each.
TASKS = {
    "weight_shift": ((0.25, 0.3), (-0.3, -0.25)),
    "sideways": ((0.45, 1.0), (-0.5, -0.7)),
    "other_side": ((-0.35, -0.6), (0.3, 0.5)),
    "forward": ((0.55, -0.5), (-1.0, 0.6)),
    "backward": ((-1.0, 0.7), (0.5, 0.9)),
}


@dataclass(frozen=True, kw_only=True)
class Wearer:
    """A person and their scanner's settings.

    Attributes
    ----------
    crest_mm
        The crest's (x, y) at rest.
    radius_mm, slopes
        The crest's radius, and how steeply the bone falls away to its left and its right.
    reach_mm
        The largest swing.
    """

    name: str
    side: str
    scanner: Scanner
    crest_mm: tuple[float, float]
    radius_mm: float
    slopes: tuple[float, float]
    reach_mm: float
    seed: int


WEARERS = (
    Wearer(
        name="one",
        side="left",
        scanner=Scanner(width_mm=40, depth_mm=36, mm_per_px=45 / 350, gain_db=-3),
        crest_mm=(21, 14),
        radius_mm=4.0,
        slopes=(1.5, 0.8),
        reach_mm=5,
        seed=1,
    ),
    Wearer(
        name="two",
        side="right",
        scanner=Scanner(width_mm=40, depth_mm=40, mm_per_px=0.1, gain_db=2, range_db=58),
        crest_mm=(20, 18),
        radius_mm=7.0,
        slopes=(0.9, 1.6),
        reach_mm=10,
        seed=2,
    ),
    Wearer(
        name="three",
        side="right",
        scanner=Scanner(width_mm=36, depth_mm=28, mm_per_px=0.1, gain_db=-6, range_db=45),
        crest_mm=(16, 10),
        radius_mm=3.0,
        slopes=(1.0, 1.2),
        reach_mm=4,
        seed=3,
    ),
)


@dataclass(frozen=True)
class SocketTrial:
    """One recording: `steps` steps of one task, each of a length within `step_frames`."""

    wearer: Wearer
    task: str
    steps: int = 10
    step_frames: tuple[int, int] = (101, 196)
    rate_hz: float = 60.0

    @cached_property
    def starts(self) -> Ints:
        """The frame on which each step starts, and then the one on which the last ends."""
        lengths = self._random(0).integers(*self.step_frames, self.steps, endpoint=True) - 1
        return np.append(0, lengths.cumsum())

    @property
    def times_s(self) -> Floats:
        """Each frame's time."""
        return np.arange(self.starts[-1] + 1) / self.rate_hz

    @property
    def motion_mm(self) -> Floats:
        """The true (anterior, lateral) displacement, at the centre of each frame's scans."""
        return self._motion(np.arange(len(self.times_s)))

    @property
    def crest_px(self) -> Floats:
        """The crest's true (x, y) on each frame."""
        return (self.wearer.crest_mm + self._shift(self.motion_mm)) / self.wearer.scanner.mm_per_px

    @property
    def socket_edge_px(self) -> list[tuple[float, float]]:
        """The two ends of the socket's inner wall."""
        scanner = self.wearer.scanner
        return [(x, WALL_MM / scanner.mm_per_px) for x in (0.0, scanner.shape[1] - 1.0)]

    def frames(self) -> Iterator[Grey]:
        """Scan the trial."""
        wearer, scanner, random = self.wearer, self.wearer.scanner, self._random(2)
        room = wearer.reach_mm
        spans = (-0.4 * room, scanner.width_mm + 0.4 * room), (0, scanner.depth_mm + 0.6 * room)
        rest, waves = scatter(random, *spans)
        rest, waves = rest.astype(np.float32), waves.astype(np.float32)
        strength, follows = self._tissue(rest)
        in_wall = rest[:, 1] < WALL_MM
        kept = np.where(in_wall, 1, np.exp(-1 / (RENEWAL_S * self.rate_hz))).astype(np.float32)
        along = random.uniform(-12, 12, 1500)
        surface = np.column_stack([along, self._sag(along) + np.abs(random.normal(0, 0.2, 1500))])
        facing = 1 / (1 + ((self._sag(along + 0.5) - self._sag(along - 0.5)) / 0.7) ** 2)
        surface_waves = random.standard_normal(1500)

        scans: deque[Floats] = deque(maxlen=AVERAGED)
        moments = np.arange(len(self.times_s) + AVERAGED - 1) - (AVERAGED - 1) / 2
        for shift in self._shift(self._motion(moments)):
            waves = kept * waves + np.sqrt(1 - kept**2) * random.standard_normal(len(waves), "f4")
            surface_waves = 0.995 * surface_waves + 0.1 * random.standard_normal(1500)
            crest, turn = wearer.crest_mm + shift, np.radians(TURN_DEG_PER_MM * shift[0])
            tissue = rest + follows * shift.astype(np.float32)
            across, down = (tissue - crest.astype(np.float32)).T
            behind = down - self._sag(across) - float(turn) * across
            cover = 1 / (1 + (across / 11) ** 8)
            lit = np.where(behind > 0, 1 - 0.92 * cover, 1)
            bone = crest + surface @ [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]
            echoes = np.concatenate([waves * strength * lit, surface_waves * 0.8 * facing])
            scan = scanner.picture(np.concatenate([tissue, bone]), echoes, random)
            scans.append(scan.astype(np.float32))
            if len(scans) == AVERAGED:
                yield (np.mean(scans, axis=0) + 0.5).astype(np.uint8)

    def _random(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.wearer.seed, list(TASKS).index(self.task), purpose])

    def _motion(self, moments: Floats | Ints) -> Floats:
        """Give the (anterior, lateral) displacement at moments that are counted in frames."""
        random = self._random(1)
        sizes = random.uniform(0.8, 1, (self.steps, 2, 2)) * TASKS[self.task] * self.wearer.reach_mm
        peaks = np.array([[0.25, 0.29], [0.72, 0.68]]) + random.uniform(-0.02, 0.02, sizes.shape)
        progress = np.interp(moments, self.starts, np.arange(self.steps + 1))
        step = np.minimum(progress.astype(int), self.steps - 1)
        into_swing = ((progress - step)[:, None, None] - peaks[step]) / 0.17
        return np.asarray((sizes[step] * np.cos(np.pi / 2 * into_swing.clip(-1, 1)) ** 2).sum(1))

    def _shift(self, motion_mm: Floats) -> Floats:
        """Turn (anterior, lateral) into the picture's (x, y)."""
        return motion_mm[:, ::-1] * (1 if self.wearer.side == "left" else -1, -1)

    def _sag(self, across_mm: Floats) -> Floats:
        """Give the depth of the bone's surface below its crest: a hyperbola on each side."""
        left, right = np.array(self.wearer.slopes, np.float32)
        slope = np.where(across_mm < 0, left, right)
        corner = self.wearer.radius_mm * slope
        return np.asarray(slope * (np.sqrt(corner**2 + across_mm**2) - corner))

    def _tissue(self, rest: Floats) -> tuple[Floats, Floats]:
        """Give each scatterer's strength, and the share of the bone's (x, y) that it follows."""
        x, y = rest.T
        (crest_x, crest_y), random = self.wearer.crest_mm, np.random.default_rng(self.wearer.seed)
        strength = 0.12 * np.exp(-y / 45)
        for depth_mm, echo in ((1.0, 0.8), (WALL_MM, 1.0)):
            strength += echo * np.exp(-0.5 * ((y - depth_mm) / 0.15) ** 2)
        strength *= np.where(np.abs(y - 1.75) < 0.45, 0.2, 1)
        for share in (0.3, 0.65, 1.15, 1.5):
            phase, echo = random.uniform(0, 2 * np.pi), random.uniform(0.2, 0.5)
            fascia = WALL_MM + share * (crest_y - WALL_MM) + 0.8 * np.sin(x / 6 + phase)
            strength += echo * np.exp(-0.5 * ((y - fascia) / 0.2) ** 2)
        depth = ((y - WALL_MM) / (crest_y - WALL_MM)).clip(0, 1)
        near = 0.5 + 0.5 * np.exp(-0.5 * ((x - crest_x) / 12) ** 2)
        # The bone slides under the tissue, which follows it only part of the way across.
        follows = (depth * near)[:, None] * np.array([0.7, 1], np.float32)
        return strength.astype(np.float32), follows


#: A trial that takes a second or two to scan.
SHORT_TRIAL = SocketTrial(
    Wearer(
        name="short",
        side="left",
        scanner=Scanner(width_mm=30, depth_mm=24, mm_per_px=0.125),
        crest_mm=(15, 9),
        radius_mm=4.0,
        slopes=(1.3, 0.9),
        reach_mm=4,
        seed=4,
    ),
    "forward",
    steps=5,
    step_frames=(68, 84),
    rate_hz=40,
)
