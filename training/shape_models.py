"""Remake the talus and calcaneus models that ship.

    python training/shape_models.py DATA [--out src/limbscope/models]

DATA holds `shape/talus` and `shape/calcaneus`; docs/shape-models.md names their public sources.
The landmarks are model-labelled: the places below were read off pictures of the mean bones, and
no anatomist has checked them.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from limbscope import BoneModel
from limbscope.analyses.base import Context
from limbscope.analyses.shape_build import BuildOptions, ShapeBuild
from limbscope.core.mesh import lengths, unit
from limbscope.report.bones import VIEWS, Tile, draw_tiles
from limbscope.shape.distances import Locator
from limbscope.shape.joint_axes import centre_of, cylinder_axis
from limbscope.shape.landmarks import Landmarks
from limbscope.shape.model import ShapeModel
from limbscope.shape.poses import Pose

# All places are in mm from the mean right bone's centre, in the scanners' mean axes (see
# `upright`). A patch is (its middle, its radius).
TALAR_HEAD = ((25, -9, -9), 13)
TALAR_FACET = ((-14, -5, 6), 12)
TALAR_DOME = ((-5, 17, 4), 14)
TALUS_POINTS = {"DOME": (-4, 17, 4), "HEAD": (28, -6, -6), "LATERAL_PROCESS": (-5, -9, 24.5)}
CALCANEAL_FACET = ((12, 19, 4), 11)
CALCANEUS_POINTS = {
    "CA": (-36, 12, -13),
    "ST": (23, 13, -21.5),
    "PT": (9, -7, 22),
    "ACHILLES": (-39.5, 4, -12),
    "PLANTAR": (-22, -24, -13),
}
#: The calcanei were stored with their soles level and turned out. These turns, about the vertical
#: and then about the left-to-right axis, give them the usual standing pitch of about 20 degrees.
CALCANEUS_TURNS_DEG = (11, 17)
#: OpenSim's gait models have the calcaneus's origin this far in front of its back and above its
#: sole, and this far lateral to the heel's middle.
CALCANEUS_ORIGIN_MM = (10, 10, 4)


def talus_files(data: Path) -> list[Path]:
    """List the tali."""
    return sorted((data / "shape/talus").rglob("*.ply"))


def calcaneus_files(data: Path) -> list[Path]:
    """List the calcanei that were not operated on."""
    people = pd.read_csv(data / "shape/calcaneus/people.csv")
    return [data / "shape/calcaneus" / name for name in people.file[people.operated == "no"]]


def built(name: str, files: list[Path], **options: Path) -> BoneModel:
    """Build a model that borrows nothing from those that ship now."""
    return ShapeBuild(files, BuildOptions(**options)).built(name, Context(), anatomy=False)


def upright(built: BoneModel) -> ShapeModel:
    """Turn a model so that x is forward and y up, as its bones stood on average (in LPS)."""
    turn = np.mean([done.pose.turn for done in built.cohort.bones], axis=0)
    up = unit(turn @ (0, 0, 1))
    right = unit(np.cross(turn @ (0, -1, 0), up))
    return built.statistics.moved(Pose(np.array([np.cross(up, right), up, right]), np.zeros(3)), "")


def patch(model: ShapeModel, middle: tuple[float, ...], radius: float) -> np.ndarray:
    """Choose the vertices near a place that face roughly as the surface there does."""
    away = lengths(model.mean.vertices - middle)
    return np.flatnonzero((away < radius) & (model.normals @ model.normals[away.argmin()] > 0.6))


def on_surface(model: ShapeModel, points: dict[str, tuple[float, ...]]) -> dict[str, np.ndarray]:
    """Move each place to the nearest point of the mean bone."""
    found = Locator(model.mean).nearest(np.array(list(points.values()), float))[0]
    return dict(zip(points, found, strict=True))


def ankle_axis(model: ShapeModel) -> dict[str, np.ndarray]:
    """Fit a cylinder to the trochlea, and give the points where its axis leaves the bone."""
    vertices = model.mean.vertices
    dome = model.joint_surfaces["trochlea"]
    centre, along = cylinder_axis(vertices[dome], model.normals[dome])
    along = along * np.sign(along[2])
    near = (vertices[lengths(np.cross(vertices - centre, along)) < 1] - centre) @ along
    return {
        "ANKLE_MEDIAL": centre + near.min() * along,
        "ANKLE_LATERAL": centre + near.max() * along,
    }


def finished(model: ShapeModel, points: dict[str, np.ndarray], to_body: Pose) -> ShapeModel:
    """Attach the landmarks, and move the model into the frame of its OpenSim body."""
    return replace(model, landmarks=Landmarks.on(model.mean, points)).moved(to_body, "opensim")


def make_talus(data: Path) -> ShapeModel:
    """Build the talus, with its origin on the ankle's axis."""
    model = upright(built("talus", talus_files(data)))
    dome = patch(model, *TALAR_DOME)
    surfaces = {
        "trochlea": dome[np.abs(model.normals[dome, 2]) < 0.25],
        "talar_head": patch(model, *TALAR_HEAD),
        "talar_facet": patch(model, *TALAR_FACET),
    }
    model = replace(model, joint_surfaces=surfaces)
    points = on_surface(model, TALUS_POINTS) | ankle_axis(model)
    points["SUBTALAR_FRONT"] = centre_of(model.mean.vertices[surfaces["talar_head"]])
    points["SUBTALAR_BACK"] = centre_of(model.mean.vertices[surfaces["talar_facet"]])
    origin = (points["ANKLE_MEDIAL"] + points["ANKLE_LATERAL"]) / 2
    return finished(model, points, Pose(np.eye(3), -origin))


def make_calcaneus(data: Path) -> ShapeModel:
    """Build the calcaneus, with its origin in the heel."""
    people = data / "shape/calcaneus/people.csv"
    model = upright(built("calcaneus", calcaneus_files(data), people=people))
    points = on_surface(model, CALCANEUS_POINTS)
    facet = patch(model, *CALCANEAL_FACET)
    model = replace(model, joint_surfaces={"calcaneal_facet": facet})
    points["SUBTALAR_BACK"] = centre_of(model.mean.vertices[facet])
    turn = Rotation.from_euler("yz", CALCANEUS_TURNS_DEG, degrees=True).as_matrix()
    standing = model.mean.vertices @ turn.T
    back, sole, _ = standing.min(axis=0)
    middle = standing[standing[:, 0] < back + 20, 2].mean()
    return finished(model, points, Pose(turn, -np.add((back, sole, middle), CALCANEUS_ORIGIN_MM)))


def main() -> None:
    """Write both models, and the pictures for their cards."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--out", type=Path, default=Path(__file__).parents[1] / "src/limbscope/models"
    )
    parser.add_argument("--pictures", type=Path, default=Path(__file__).parents[1] / "docs/images")
    arguments = parser.parse_args()
    for model in (make_talus(arguments.data), make_calcaneus(arguments.data)):
        path = arguments.out / f"{model.name}.npz"
        BoneModel(model).save(path, overwrite=True)
        tiles = [
            Tile(model.mean, view, name, points=model.landmark_places)
            for name, view in VIEWS.items()
        ]
        picture = draw_tiles([tiles[:2], tiles[2:]], width=900)
        cv2.imwrite(str(arguments.pictures / f"shape-{model.name}.jpg"), picture)
        print(f"{path}: {model.n_bones} bones, {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
