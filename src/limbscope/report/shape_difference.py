"""Where two groups' mean bones differ, on the model's mean bone."""

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize

from limbscope.core.arrays import Bools, Floats
from limbscope.core.mesh import Mesh, unit
from limbscope.report.bones import VIEWS
from limbscope.report.charts import PAGE_INCHES, Figure, plain

UNCOLOURED = 0.95


def difference_figure(
    mean: Mesh, difference_mm: Floats, differs: Bools | None, title: str, *, anatomical: bool
) -> Figure:
    """Colour four views by the difference and, under them, only where it is beyond chance.

    The colours rise steadily in lightness, so that they keep their order in grey.
    """
    reach = float(np.abs(difference_mm).max()) or 1.0
    scale, rows = ScalarMappable(Normalize(-reach, reach), "viridis"), 1 + (differs is not None)
    figure = Figure((PAGE_INCHES, 0.3 + 2.1 * rows), layout="constrained")
    axes = figure.subplots(rows, len(VIEWS), squeeze=False)
    centred = mean.vertices - (mean.vertices.min(axis=0) + mean.vertices.max(axis=0)) / 2
    half = 1.05 * np.abs(centred).max()
    for column, (name, view) in enumerate(VIEWS.items()):
        seen = Mesh(centred @ view.T, mean.faces)
        facing = unit(seen.area_vectors())[:, 2]
        front = np.flatnonzero(facing > 0)
        front = front[np.argsort(seen.corners()[:, front, 2].sum(axis=0))]
        faces = mean.faces[front]
        for row, axis in enumerate(axes[:, column]):
            colours = scale.to_rgba(difference_mm[faces].mean(axis=1))[:, :3]
            if row and differs is not None:
                colours[differs[faces].sum(axis=1) < 2] = UNCOLOURED
            colours *= 0.8 + 0.2 * facing[front, None]
            corners = list(seen.vertices[faces, :2])
            axis.add_collection(PolyCollection(corners, color=colours, lw=0.3, rasterized=True))
            axis.set(xlim=(-half, half), ylim=(-half, half), aspect="equal", xticks=[], yticks=[])
            axis.set_frame_on(False)
        axes[0, column].set_title(name if anatomical else f"view {column + 1}", fontsize=9)
    for axis, words in zip(axes[:, 0], ("difference", "where p ≤ 0.05"), strict=False):
        axis.set_ylabel(words, fontsize=9)
    axes[-1, 0].plot([-half, 10 - half], [-0.97 * half] * 2, color="black", linewidth=2)
    axes[-1, 0].text(-half, -0.92 * half, "10 mm", fontsize=8)
    bar = figure.colorbar(scale, ax=axes, shrink=0.85)
    bar.set_label(f"{plain(title)}, outward (mm)", fontsize=9)
    bar.ax.tick_params(labelsize=8)
    return figure
