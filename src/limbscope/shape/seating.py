"""Seating a bone that was not seen on the joint surfaces of the bones around it."""

import numpy as np
from scipy.spatial import KDTree

from limbscope.core.arrays import Bools, Floats
from limbscope.core.mesh import Mesh, dot
from limbscope.shape.distances import Locator
from limbscope.shape.estimate import jacobian
from limbscope.shape.model import ShapeModel
from limbscope.shape.poses import align

#: A bone's facets are where the mean foot has another bone this near, and its neighbours'
#: surfaces within the second distance show roughly where it lies.
FACET_MM, AROUND_MM = 3.0, 10.0
#: The standard deviations of its shift in mm, its turn in radians and its size, about that.
SEAT_SD = (3.0, 3.0, 3.0, 0.1, 0.1, 0.1, 0.05)
#: All its facets together give the joint space as well as one reading with this error.
JOINT_SPACE_SD_MM = 0.22
#: The share of the whole foot's prediction in where the seating starts.
FOOT_SHARE = 0.5
ROUNDS = 6


def can_be_seated(foot: ShapeModel, number: int, whole: Bools) -> bool:
    """Tell whether this is a talus whose neighbours were all seen whole.

    Its facets wrap it. Those of the other bones say less than the rest of the foot does.
    """
    around = [sum(pair) - number for pair in foot.skeleton.joints if number in pair]
    return foot.bone_names[number] == "talus" and len(around) > 1 and bool(whole[around].all())


def seated(
    foot: ShapeModel, bone: ShapeModel, number: int, fitted: Floats, scan: Mesh, *, mirrored: bool
) -> Floats:
    """Give the vertices of one `bone` of a foot, so that its joint spaces are the usual ones.

    `fitted` are the whole foot's vertices on the `scan`, which lacks that bone.
    """
    at, mean = foot.skeleton.members[number], foot.mean.vertices
    away = KDTree(mean[at]).query(mean, distance_upper_bound=AROUND_MM)[0]
    around = np.isfinite(away) & (foot.template.vertex_piece != number)
    to_mean = align(fitted[around], mean[around], scale=True, mirrored=mirrored)
    usual = (
        Locator(Mesh(mean, foot.mean.faces[foot.piece != number])).nearest(mean[at])[0] - mean[at]
    )
    facet = np.flatnonzero(dot(usual, usual) < FACET_MM**2)
    start = mean[at] + FOOT_SHARE * (to_mean(fitted[at]) - mean[at])
    if not len(facet):
        return fitted[at]
    arms, normals, others = bone.mean.vertices, bone.normals[facet], Locator(to_mean.move(scan))
    spreads = np.append(SEAT_SD, np.ones(len(bone.modes_mm)))
    moves = np.stack(
        [
            jacobian(arms, np.tile(axis, (len(at), 1)), bone.modes_mm) * spreads
            for axis in np.eye(3)
        ],
        axis=1,
    )
    rows = np.einsum("ndk,nd->nk", moves[facet], normals)
    weighted, weights = rows.T / (len(facet) * JOINT_SPACE_SD_MM**2), np.zeros(len(spreads))
    for _ in range(ROUNDS):
        points = start[facet] + moves[facet] @ weights
        gaps = dot(others.nearest(points)[0] - points - usual[facet], normals)
        weights += np.linalg.solve(
            weighted @ rows + np.eye(len(weights)), weighted @ gaps - weights
        )
    return to_mean.inverse()(start + moves @ weights)
