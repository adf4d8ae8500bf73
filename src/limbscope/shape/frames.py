"""The ISB frame of the ankle."""

from collections.abc import Mapping

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError
from limbscope.core.mesh import Mesh, Side, lengths, unit
from limbscope.core.points import LPS_RAS_SIGNS
from limbscope.shape.poses import Pose

#: Ways to find the centre of the knee, best first: the point between the tibial condyles, the
#: two condyles, and the two femoral epicondyles, which are nearly over them in a straight leg.
KNEE_POINTS = (("IC",), ("MC", "LC"), ("ME", "LE"))
#: The landmarks of the leg that define the frame. They are not on any bone of the foot.
LEG_POINTS = frozenset({"MM", "LM"}.union(*KNEE_POINTS))
#: How far each segment's surface may lie from the middle of the malleoli, with room to spare.
ANKLE_REACH_MM = {"talus": 40.0, "calcaneus": 60.0, "midfoot": 90.0, "first_metatarsal": 140.0}
#: The same for a model of no known segment: as far as the toes, or a femur above a long shank.
LIMB_REACH_MM = 550.0


def check_at_ankle(points: Mapping[str, Floats], bone: Mesh, segment: str) -> None:
    """Refuse a leg that cannot be this bone's, and say why it may be elsewhere."""

    def away_mm(place: Floats) -> float:
        return float(lengths(bone.vertices - place).min())

    ankle = (points["MM"] + points["LM"]) / 2
    turned_mm = away_mm(ankle * LPS_RAS_SIGNS)
    # An unknown bone may be far from the ankle, but hardly lies in the turned one by chance.
    suspect = turned_mm <= ANKLE_REACH_MM["calcaneus"]
    reach_mm = ANKLE_REACH_MM.get(segment, ANKLE_REACH_MM["midfoot"] if suspect else LIMB_REACH_MM)
    if away_mm(ankle) <= reach_mm:
        return
    cause = "Check that they are this bone's, in mm and in its coordinates."
    if turned_mm <= reach_mm:
        cause = (
            "They would be at it with x and y negated, so one file is in RAS and the other in "
            "LPS, and does not say so: export both in the same system."
        )
    raise InputError(f"the malleoli in `leg` lie {away_mm(ankle):.0f} mm from the bone. {cause}")


def ankle_frame(points: Mapping[str, Floats], side: Side) -> Pose | None:
    """Give the pose into the ISB tibia/fibula frame, or None where the landmarks lack for it.

    The origin is midway between the malleoli MM and LM. Z runs through both, to the body's
    right. X points forward, at right angles to the plane through them and the knee's centre.
    Y points up.
    """
    knee = next((names for names in KNEE_POINTS if all(name in points for name in names)), None)
    if knee is None or "MM" not in points or "LM" not in points:
        return None
    origin = (points["MM"] + points["LM"]) / 2
    right = unit(points["LM"] - points["MM"]) * (1 if side == "right" else -1)
    forward = np.cross(unit(np.mean([points[name] for name in knee], axis=0) - origin), right)
    if np.linalg.norm(forward) < 0.5:
        raise InputError(
            f"MM, LM and {' and '.join(knee)} lie nearly in a line, so they define no ankle frame. "
            "Check their names."
        )
    turn = np.array([unit(forward), np.cross(right, unit(forward)), right])
    return Pose(turn, -turn @ origin)
