"""A bone's size and shape in numbers, which can be compared between bones of one model."""

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.mesh import Mesh, dot
from limbscope.shape.model import ShapeModel

SIZES = ("volume_mm3", "area_mm2", "length_mm", "width_mm", "depth_mm")


def principal_axes(model: ShapeModel) -> Floats:
    """Give the mean bone's axes as rows, from that of its greatest spread to that of its least."""
    centred = model.mean.vertices - model.shares @ model.mean.vertices
    axes = np.linalg.eigh((centred.T * model.shares) @ centred)[1].T[::-1]
    return np.asarray(axes * np.sign(np.linalg.det(axes)))


def bone_measures(model: ShapeModel, vertices: Floats, *, mirrored: bool) -> dict[str, float]:
    """Give the `SIZES` of a bone that has the model's vertices, and then its mode scores.

    The three lengths are its extents along the mean bone's principal axes, once it lies on the
    mean. So they are the same directions in every bone, whatever its pose and side.
    """
    scores, pose = model.project(vertices, mirrored=mirrored)
    bone = Mesh(pose(vertices) / pose.scale, model.mean.faces)
    extents = np.ptp(bone.vertices @ principal_axes(model).T, axis=0).tolist()
    sizes = dict(zip(SIZES, (bone.volume_mm3, bone.area_mm2, *extents), strict=True))
    return sizes | {f"mode_{n}_sd": score for n, score in enumerate(scores.tolist(), 1)}


def outward_mm(model: ShapeModel, vertices: Floats, *, mirrored: bool) -> Floats:
    """Give how far each vertex lies outside the mean bone, once the bone lies on that."""
    pose = model.project(vertices, mirrored=mirrored)[1]
    return dot(pose(vertices) - model.mean.vertices, model.normals)
