"""Mesh files. Their numbers are kept as they are: no merging, no guess of a unit."""

import io
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError, naming
from limbscope.core.mesh import Mesh, join_meshes
from limbscope.io.limits import check_limit, require_file
from limbscope.io.vtk_meshes import VTK_SUFFIXES, read_vtk, vtk_space

WRITTEN_SUFFIXES = (".stl", ".ply", ".obj")
MESH_SUFFIXES = (*WRITTEN_SUFFIXES, *VTK_SUFFIXES)
#: Fifty times what a bone needs; such a mesh takes about 2 GB to mend.
MAX_FACES = 5_000_000
#: About so many triangles as text, whose count no header states.
MAX_MESH_BYTES = 500_000_000

#: 3D Slicer takes a mesh to be in LPS unless these words are in its header.
RAS_MARK = "SPACE=RAS"
_HEADER_BYTES = 4096


def read_mesh(path: Path) -> Mesh:
    """Read a surface, or a point cloud where the file has no faces.

    Polygons become triangles, and the objects of one file become the pieces of one mesh.
    """
    import trimesh

    if path.suffix.lower() not in MESH_SUFFIXES:
        raise InputError(f"{path}: this is not an STL, PLY, OBJ or VTK file. Export it as one.")
    require_file(path)
    with naming(path):
        check_limit("bytes", path.stat().st_size, MAX_MESH_BYTES, "Decimate the mesh.")
        check_limit("faces", _declared_faces(path), MAX_FACES, "Decimate the mesh.")
        if path.suffix.lower() in VTK_SUFFIXES:
            return read_vtk(path)
    kind = path.suffix[1:].lower()
    remedy = f"It may be cut short or of another format: export it again as {kind.upper()}."
    with io.BytesIO(_in_utf_8(path)) as file:
        try:
            scene = trimesh.load_scene(
                file, file_type=kind, process=False, skip_materials=True, fix_texture=False
            )
        except Exception as error:  # Its parsers raise whatever a damaged file leads them to.
            raise InputError(f"{path}: this cannot be read as a mesh. {remedy}") from error
    parts = [part for part in scene.geometry.values() if len(getattr(part, "vertices", ()))]
    if not parts:
        raise InputError(f"{path}: this holds no mesh. {remedy}")
    with naming(path):
        return join_meshes(
            [Mesh(part.vertices, np.reshape(getattr(part, "faces", ()), (-1, 3))) for part in parts]
        )


def _in_utf_8(path: Path) -> bytes:
    """Give a file with its names and comments in valid UTF-8. Whatever they say is not used."""
    data, suffix = path.read_bytes(), path.suffix.lower()
    if suffix == ".stl" and _declared_faces(path):
        return bytes(80) + data[80:]
    end = max(data.find(b"end_header"), 0) if suffix == ".ply" else len(data)
    return data[:end].decode("utf-8-sig", "backslashreplace").encode() + data[end:]


def _declared_faces(path: Path) -> int:
    """Give the count in the header of a PLY or a binary STL file; 0 for any other."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    if found := re.search(rb"^element face (\d+)", header, re.MULTILINE):
        return int(found[1])
    count = int.from_bytes(header[80:84], "little")
    return count if path.stat().st_size == 84 + 50 * count else 0


def is_marked_ras(path: Path) -> bool:
    """Tell whether a file is a mesh that says that it is in RAS."""
    if path.suffix.lower() not in MESH_SUFFIXES or path.is_dir():
        return False
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    in_a_field = path.suffix.lower() in VTK_SUFFIXES and vtk_space(path) == "RAS"
    return in_a_field or RAS_MARK.encode() in header


def write_mesh(
    path: Path, mesh: Mesh, *, per_vertex: Mapping[str, Floats] | None = None, ras: bool = False
) -> None:
    """Write the format that the path's ending names. Only PLY keeps the `per_vertex` values."""
    import trimesh

    if path.suffix.lower() not in WRITTEN_SUFFIXES:
        raise InputError(f"a mesh cannot be written as '{path.suffix}'. Choose .stl, .ply or .obj.")
    kind = path.suffix[1:].lower()
    values: dict[str, ArrayLike] = {
        name: np.asarray(column, np.float32) for name, column in (per_vertex or {}).items()
    }
    surface = trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_attributes=values, process=False)
    exported = surface.export(file_type=kind)
    data = exported.encode() if isinstance(exported, str) else bytes(exported)
    if ras:
        mark = RAS_MARK.encode()
        data = {
            "stl": mark + data[len(mark) :],
            "ply": data.replace(b"element vertex", b"comment %b\nelement vertex" % mark, 1),
            "obj": b"# %b\n" % mark + data,
        }[kind]
    path.write_bytes(data)
