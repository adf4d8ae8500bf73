"""A model of a whole foot: shape apart from posture, and what a fit of it may change."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.mesh import Mesh, dot
from limbscope.shape.articulation import Skeleton
from limbscope.shape.estimate import Freedom
from limbscope.shape.landmarks import Landmarks
from limbscope.shape.model import LEAST_MODE_MM, ShapeModel, learn_model, procrustes_mean
from limbscope.shape.template import Template

#: A few feet tie the bones' shapes together by chance, so this share of each bone's variance is
#: taken to be its own, in its first so many modes.
OWN_SHARE, OWN_MODES = 0.5, 8
#: A foot is longer, wider or higher than the modes allow by about this share.
STRETCH_SD = 0.03
#: The most modes of posture that are kept.
POSTURE_MODES = 12


def learn_foot(
    shapes: Sequence[Floats],
    template: Template,
    people: Sequence[str],
    bone_names: tuple[str, ...],
    *,
    name: str,
    size_separate: bool,
) -> ShapeModel:
    """Take the principal components of feet in one posture, and those of their postures."""
    skeleton = Skeleton(procrustes_mean(shapes, template.faces, scale=True), template.vertex_piece)
    neutral = [skeleton.neutral(shape) for shape in shapes]
    model = learn_model(neutral, template, people, name=name, size_separate=size_separate)
    skeleton = model.skeleton
    postures = np.array([skeleton.posture(skeleton.neutral(shape), shape) for shape in shapes])
    postures -= postures.mean(axis=0)
    moves = skeleton.movements(postures, template.probe_corners[0]).reshape(len(shapes), -1)
    mixes = np.linalg.eigh(moves @ moves.T)[1][:, :0:-1][:, :POSTURE_MODES]
    postures = np.tensordot(mixes.T, postures, 1) / np.sqrt(len(shapes) - 1)
    return replace(model, bone_names=bone_names, postures=postures)


def bone_model(foot: ShapeModel, number: int) -> ShapeModel:
    """Give one bone of a foot as a model of its own, with its own principal components."""
    at = foot.skeleton.members[number]
    mean = foot.mean.with_faces(np.flatnonzero(foot.piece == number))
    shares = foot.shares[at] / foot.shares[at].sum()
    modes = foot.modes_mm[:, at] - (shares @ foot.modes_mm[:, at])[:, None]
    flat = modes.reshape(len(modes), -1)
    values, vectors = np.linalg.eigh((flat * np.repeat(shares, 3)) @ flat.T)
    mean = Mesh(mean.vertices - shares @ mean.vertices, mean.faces)
    return replace(
        foot,
        name=foot.bone_names[number],
        mean=mean,
        piece=np.zeros(len(mean.faces), np.int64),
        modes_mm=np.tensordot(vectors[:, values > LEAST_MODE_MM**2][:, ::-1].T, modes, 1),
        residual_mm=foot.residual_mm[at],
        landmarks=Landmarks.on(mean, {}),
        bone_names=(),
        joint_surfaces={},
    )


def foot_freedom(model: ShapeModel, modes: int | None) -> Freedom:
    """Allow a change of posture beside that of shape. The postures come last."""
    freedom, skeleton = Freedom.of(model, modes), model.skeleton
    shapes = [freedom.modes_mm]
    if modes is None:
        shapes = [np.sqrt(1 - OWN_SHARE) * freedom.modes_mm]
        for at in skeleton.members:
            own = np.zeros_like(freedom.modes_mm[:OWN_MODES])
            own[:, at] = freedom.modes_mm[:OWN_MODES, at]
            own[:, at] -= own[:, at].mean(axis=1, keepdims=True)
            shapes.append(np.sqrt(OWN_SHARE) * own)
        arms = model.mean.vertices - model.shares @ model.mean.vertices
        axes = np.linalg.eigh((arms.T * model.shares) @ arms)[1].T
        shapes.append(np.array([STRETCH_SD * np.outer(dot(arms, axis), axis) for axis in axes]))
    postures = skeleton.movements(np.concatenate([model.postures, skeleton.joint_play]))
    return replace(freedom, modes_mm=np.concatenate([*shapes, postures]), postures=len(postures))
