"""Keeping the bones of a fitted foot out of each other."""

from itertools import permutations

import numpy as np

from limbscope.core.arrays import Bools, Floats
from limbscope.core.mesh import Mesh, dot, lengths, unit
from limbscope.shape.distances import Locator
from limbscope.shape.template import Template

#: Vertices are kept this far from other bones, so that the edges between them are clear too.
CLEARANCE_MM = 0.1
#: Each round's smoothing of the pushes: first a dent as wide as a facet, at last single vertices.
SMOOTHING = (12, 12, 6, 6, 3, 3, 1, 1, 0, 0, 0, 0)


def separated(template: Template, vertices: Floats, firm: Bools, *, mirrored: bool) -> Floats:
    """Press bones back where they run into each other.

    Each gives way by half, but a `firm` bone, which was seen, does not yield to a predicted one.
    """
    faces = template.faces[:, ::-1] if mirrored else template.faces
    piece = template.vertex_piece
    members = [np.flatnonzero(piece == n) for n in range(len(firm))]
    own_faces = [
        np.searchsorted(at, faces[template.surface.piece == n]) for n, at in enumerate(members)
    ]
    pairs = [(a, b) for a, b in permutations(range(len(firm)), 2)]
    near = {pair: members[pair[0]] for pair in pairs}
    for steps in SMOOTHING:
        normals = Mesh(vertices, faces).vertex_normals()
        bones = [Mesh(vertices[at], own) for at, own in zip(members, own_faces, strict=True)]
        locators: dict[int, Locator] = {}
        pushes, still_near = np.zeros_like(vertices), {}
        for (a, b), at in near.items():
            low, high = bones[b].vertices.min(axis=0) - 1, bones[b].vertices.max(axis=0) + 1
            if not len(at := at[((vertices[at] > low) & (vertices[at] < high)).all(axis=1)]):
                continue
            if b not in locators:
                locators[b] = Locator(bones[b])
            corners, weights = locators[b].anchors(vertices[at])
            corners = members[b][corners]
            found, outward = (
                np.einsum("nk,nkd->nd", weights, of[corners]) for of in (vertices, normals)
            )
            apart = vertices[at] - found
            height = lengths(apart) * np.sign(dot(apart, outward))
            inside = height < CLEARANCE_MM
            if (height < 1).any():
                still_near[a, b] = at[height < 2]
            push = unit(outward[inside]) * (1.5 * CLEARANCE_MM - height[inside, None])
            if firm[a] and not firm[b]:
                # The edge of a seen bone pokes between the other's vertices, which must yield.
                pushes[corners[inside]] = -push[:, None]
            else:
                pushes[at[inside]] += push * (0.6 if firm[a] == firm[b] else 1.0)
        if not pushes.any():
            break
        vertices, near = vertices + template.smooth(pushes, steps), still_near
    return vertices
