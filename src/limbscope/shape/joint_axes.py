"""The ankle's and the subtalar joint's axes, from the joint surfaces of each bone.

The ankle's is that of a cylinder on the trochlea. The subtalar axis joins the centres of spheres
on the talus's head and on its posterior facet.
"""

from collections.abc import Mapping

import numpy as np

from limbscope.core.arrays import Floats, Ints
from limbscope.core.mesh import Mesh, lengths, unit

#: The landmark at the centre of the sphere on each joint surface.
SPHERES = {
    "talar_head": "SUBTALAR_FRONT",
    "talar_facet": "SUBTALAR_BACK",
    "calcaneal_facet": "SUBTALAR_BACK",
}
#: Each joint's axis, by two landmarks on it.
AXES = {"ankle": ("ANKLE_MEDIAL", "ANKLE_LATERAL"), "subtalar": ("SUBTALAR_BACK", "SUBTALAR_FRONT")}
#: The landmarks that are found from each surface.
GIVES = {"trochlea": AXES["ankle"]} | {on: (name,) for on, name in SPHERES.items()}


def centre_of(points: Floats) -> Floats:
    """Fit a sphere to 3-D points, or a circle to 2-D ones, by least squares."""
    middle = points.mean(axis=0)
    points = points - middle
    rows = np.column_stack([2 * points, np.ones(len(points))])
    centre = np.linalg.lstsq(rows, (points**2).sum(axis=1))[0][:-1]
    # The linear fit makes the radius of a shallow patch too small, so go on by Gauss-Newton.
    for _ in range(12):
        radii, rays = lengths(points - centre), unit(points - centre)
        centre = centre + np.linalg.lstsq(rays - rays.mean(axis=0), radii - radii.mean())[0]
    return np.asarray(middle + centre)


def cylinder_axis(points: Floats, normals: Floats) -> tuple[Floats, Floats]:
    """Give a point of the axis beneath the middle of a patch, and the axis's direction.

    The trochlea's groove and ridges tilt its normals sideways, so the axis is the direction along
    which they vary least.
    """
    axes = np.linalg.eigh(normals.T @ normals)[1]
    along, across = axes[:, 0], axes[:, 1:]
    return across @ centre_of(points @ across) + along * (points @ along).mean(), along


def joint_points(
    bones: Mesh, surfaces: Mapping[str, Ints], usual: Mapping[str, Floats]
) -> dict[str, Floats]:
    """Find the axes' landmarks on a bone that has the model's vertices.

    `usual` has them where the mean bone's were carried to, which marks the ankle axis's ends.
    """
    vertices = bones.vertices
    found = {
        name: centre_of(vertices[surfaces[on]]) for on, name in SPHERES.items() if on in surfaces
    }
    if "trochlea" in surfaces:
        at, ends = surfaces["trochlea"], AXES["ankle"]
        centre, along = cylinder_axis(vertices[at], bones.vertex_normals()[at])
        found |= {name: centre + along * ((usual[name] - centre) @ along) for name in ends}
    return found
