"""The ISB frame of the ankle."""

from collections.abc import Mapping

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError
from limbscope.core.mesh import Side, unit
from limbscope.shape.poses import Pose

#: Ways to find the centre of the knee, best first: the point between the tibial condyles, the
#: two condyles, and the two femoral epicondyles, which are nearly over them in a straight leg.
KNEE_POINTS = (("IC",), ("MC", "LC"), ("ME", "LE"))
#: The landmarks of the leg that define the frame. They are not on any bone of the foot.
LEG_POINTS = frozenset({"MM", "LM"}.union(*KNEE_POINTS))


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
