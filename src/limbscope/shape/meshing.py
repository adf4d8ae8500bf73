"""From labelled voxels to a smooth surface."""

import igl
import numpy as np
from scipy import ndimage

from limbscope.core.arrays import Bools, Floats
from limbscope.core.errors import InputError
from limbscope.core.mesh import Mesh

#: The blur that removes the steps: so many of the longest side of a voxel, and of the shortest.
BLUR_VOXELS = (0.65, 0.5)
#: A blur of width σ moves a curved surface inward in proportion to σ. Adding this much of its
#: difference from a blur of √2 σ cancels that.
RESTORE = 1 / (np.sqrt(2) - 1)
#: The mesh is made on a grid no finer than this, which is finer than a model's triangles.
FINEST_MM = 0.6


def mesh_voxels(mask: Bools, affine: Floats) -> Mesh:
    """Mesh a mask without stair steps. `affine` (4, 4) takes voxel indices to mm.

    A blur alone would shrink every ridge, so the shrinkage is restored and the volume kept.
    """
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    step_mm = max(FINEST_MM, spacing.min())
    sigma = np.dot(BLUR_VOXELS, (max(spacing.max(), step_mm), step_mm)) / spacing
    box = ndimage.find_objects(mask.view(np.uint8))[0]
    margin = np.ceil(3 * sigma).astype(int)
    field = np.pad(mask[box], np.column_stack([margin, margin])).astype(np.float32)
    blurred = ndimage.gaussian_filter(field, sigma, mode="constant")
    field = blurred + RESTORE * (blurred - ndimage.gaussian_filter(blurred, sigma, mode="constant"))

    step = step_mm / spacing
    shape = tuple(int(n) for n in (np.array(field.shape) - 1) / step + 1)
    field = ndimage.affine_transform(field, step, output_shape=shape)
    grid = np.indices(shape, dtype=float).reshape(3, -1, order="F").T
    vertices, faces, _ = igl.marching_cubes(field.ravel("F").astype(float), grid, *shape, 0.5)
    if not len(faces):
        raise InputError("it is too thin for its voxels to give a surface.")
    indices = vertices * step + [axis.start for axis in box] - margin
    mesh = Mesh(indices @ affine[:3, :3].T + affine[:3, 3], faces)
    return mesh if mesh.volume_mm3 > 0 else Mesh(mesh.vertices, mesh.faces[:, ::-1])
