"""`model.npz`: plain arrays, and one JSON text of the rest. Nothing in it is pickled."""

import json
import zipfile
from pathlib import Path

import numpy as np

from limbscope.core.errors import InputError, naming
from limbscope.core.mesh import Mesh
from limbscope.io.damage import parsing
from limbscope.io.limits import check_limit, require_file
from limbscope.shape.landmarks import Landmarks
from limbscope.shape.model import ShapeModel

MODEL_FORMAT = 1
#: Unpacked; two thousand modes of the largest template take about as much.
MAX_MODEL_BYTES = 1_000_000_000
SHIPPED = Path(__file__).parents[1] / "models"

_FACTS = {
    "name": str,
    "size_sd": float,
    "size_separate": bool,
    "n_bones": int,
    "n_people": int,
    "axes": str,
    "flat_share": float,
}


def find_model(source: str | Path) -> Path:
    """Give a model's file from its path, its folder, or the name of one that ships."""
    path = Path(source)
    shipped = {file.stem: file for file in sorted(SHIPPED.glob("*.npz"))}
    # A folder of tali is often called "talus", so a folder counts only if it holds a model.
    for candidate in (path, path / "model.npz"):
        if candidate.is_file():
            return candidate
    if str(source) in shipped:
        return shipped[str(source)]
    raise InputError(
        f"{source}: there is no such model. Give a model.npz from `limbscope shape build`, or "
        f"one of those that ship: {', '.join(shipped)}."
    )


def write_model(path: Path, model: ShapeModel) -> None:
    """Write the mean, the modes and the landmarks. No bone of the cohort, nor its name, is kept."""
    facts = {name: getattr(model, name) for name in (*_FACTS, "side")}
    facts |= {"format": MODEL_FORMAT, "landmarks": model.landmarks.names}
    with path.open("wb") as file:
        np.savez(
            file,
            facts=np.array(json.dumps(facts)),
            mean_mm=model.mean.vertices.astype(np.float32),
            faces=model.mean.faces.astype(np.int32),
            piece=model.piece.astype(np.int16),
            modes_mm=model.modes_mm.astype(np.float32),
            residual_mm=model.residual_mm.astype(np.float32),
            landmark_corners=model.landmarks.corners,
            landmark_weights=model.landmarks.weights,
            landmark_offsets_mm=model.landmarks.offsets_mm,
            landmark_scatter_mm=model.landmarks.scatter_mm,
        )


def read_model(path: Path) -> ShapeModel:
    """Read a model, and check that its arrays belong together."""
    require_file(path)
    with naming(path):
        if not zipfile.is_zipfile(path):
            raise InputError(
                "this is not a shape model. Give the model.npz from `limbscope shape build` "
                "first, and then the bones to fit."
            )
        with parsing("a shape model"), np.load(path, allow_pickle=False) as stored:
            unpacked = sum(member.file_size for member in stored.zip.infolist())
            check_limit("bytes unpacked", unpacked, MAX_MODEL_BYTES, "Build it from fewer bones.")
            facts = json.loads(str(stored["facts"]))
            if facts["format"] != MODEL_FORMAT:
                raise InputError(
                    f"it is of format {facts['format']}, and this limbscope reads {MODEL_FORMAT}. "
                    "Upgrade limbscope, or build the model again."
                )
            model = ShapeModel(
                mean=Mesh(stored["mean_mm"], stored["faces"]),
                piece=stored["piece"].astype(np.int64),
                modes_mm=stored["modes_mm"].astype(float),
                residual_mm=stored["residual_mm"].astype(float),
                landmarks=Landmarks(
                    tuple(map(str, facts["landmarks"])),
                    stored["landmark_corners"].astype(np.int64),
                    stored["landmark_weights"],
                    stored["landmark_offsets_mm"],
                    stored["landmark_scatter_mm"],
                ),
                side="right" if facts["side"] else None,
                **{name: kind(facts[name]) for name, kind in _FACTS.items()},
            )
            _check_whole(model)
            return model


def _check_whole(model: ShapeModel) -> None:
    vertices, landmarks = model.mean.vertices, model.landmarks
    numbers = (model.modes_mm, model.residual_mm, landmarks.places(vertices), landmarks.scatter_mm)
    if (
        model.modes_mm.shape[1:] != vertices.shape
        or model.residual_mm.shape != (len(vertices),)
        or model.piece.shape != (len(model.mean.faces),)
        or {len(numbers[2]), len(numbers[3])} != {len(landmarks.names)}
        or not all(np.isfinite(values).all() for values in numbers)
    ):
        raise ValueError("its arrays do not belong together")
