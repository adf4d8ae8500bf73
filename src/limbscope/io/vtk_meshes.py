"""VTK's meshes, `.vtk` and `.vtp`, as ShapeWorks, OpenSim and 3D Slicer save them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from limbscope.core.errors import InputError
from limbscope.core.mesh import Mesh

VTK_SUFFIXES = (".vtk", ".vtp")


def read_vtk(path: Path) -> Mesh:
    """Read a surface, the outside of a mesh of solid cells, or a cloud of points."""
    data = _data_set(path)
    from vtkmodules.util import numpy_support
    from vtkmodules.vtkFiltersCore import vtkTriangleFilter
    from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter

    as_array: Any = numpy_support.vtk_to_numpy
    vertices = as_array(data.GetPoints().GetData())
    kinds = [data.GetPolys(), data.GetStrips()] if data.IsA("vtkPolyData") else [data.GetCells()]
    # VTK's filters trust these numbers, and crash on one that is out of range.
    for corners in (as_array(cells.GetConnectivityArray()) for cells in kinds if cells):
        if ((corners < 0) | (corners >= len(vertices))).any():
            raise InputError("some faces name vertices that are not there. Export it again.")
    steps: list[Any] = [] if data.IsA("vtkPolyData") else [vtkGeometryFilter()]
    for step in (*steps, vtkTriangleFilter()):
        step.SetInputData(data)
        step.Update()
        data = step.GetOutput()
    if not data.GetNumberOfPolys():
        return Mesh.of_points(np.array(vertices))
    faces = as_array(data.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    return Mesh(np.array(as_array(data.GetPoints().GetData())), np.array(faces))


def vtk_space(path: Path) -> str:
    """Give the coordinate system that 3D Slicer keeps in the field `SPACE`, if it is there."""
    field = _data_set(path).GetFieldData().GetAbstractArray("SPACE")
    return str(field.GetValue(0)) if field and field.GetNumberOfValues() else ""


def _data_set(path: Path) -> Any:
    if not find_spec("vtkmodules"):
        raise InputError("a VTK mesh needs the vtk library: pip install 'limbscope[vtk]'.")
    from vtkmodules.vtkIOLegacy import vtkDataSetReader
    from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

    reader: Any = vtkXMLPolyDataReader() if path.suffix.lower() == ".vtp" else vtkDataSetReader()
    reader.SetFileName(bytes(path))
    with _complaints() as heard:
        reader.Update()
    data = reader.GetOutput()
    if heard.GetOutput() or data is None or _lacks_points(path):
        raise InputError(
            "this cannot be read as a mesh. It may be cut short or of another format: export it "
            "again."
        )
    if not (data.IsA("vtkPolyData") or data.IsA("vtkUnstructuredGrid")):
        raise InputError("it holds voxels or a grid, not a mesh. Save labels as NIfTI or NRRD.")
    if not data.GetNumberOfPoints():
        raise InputError("this holds no mesh. Export it again.")
    return data


def _lacks_points(path: Path) -> bool:
    """Tell a `.vtk` of text that ends among its points, where VTK silently makes up the rest."""
    pattern = rb"(?im)^ASCII\s+DATASET.*?^POINTS\s+(\d+)\s+\w+"
    found = re.search(pattern, data := path.read_bytes(), re.DOTALL)
    return bool(found and len(data[found.end() :].split()) < 3 * int(found[1]))


@contextmanager
def _complaints() -> Iterator[Any]:
    """Collect VTK's messages. On damage it raises nothing, and gives whatever it had read."""
    from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow

    window, before = vtkStringOutputWindow(), vtkOutputWindow.GetInstance()
    verbosity = vtkLogger.GetCurrentVerbosityCutoff()
    vtkOutputWindow.SetInstance(window)
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    try:
        yield window
    finally:
        vtkOutputWindow.SetInstance(before)
        vtkLogger.SetStderrVerbosity(verbosity)
