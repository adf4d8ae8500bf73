"""Feet whose bones come by name: a folder with a file a bone, or a label map's segments."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from limbscope.core.errors import InputError
from limbscope.core.mesh import Mesh, join_meshes
from limbscope.io.label_maps import is_label_map
from limbscope.io.meshes import MESH_SUFFIXES
from limbscope.shape.bone_names import NamedBones, bone_in_name


def is_bone_file(path: Path) -> bool:
    """Tell a mesh or a label map by its name."""
    return path.suffix.lower() in MESH_SUFFIXES or is_label_map(path)


def bone_files(folder: Path) -> list[Path]:
    """List a folder's meshes and label maps."""
    return [path for path in sorted(folder.iterdir()) if is_bone_file(path) and path.name[0] != "."]


def is_foot(path: Path) -> bool:
    """Tell whether this is a folder with a file for each of several of the foot's bones."""
    found = bones_among([file.name for file in bone_files(path)]) if path.is_dir() else {}
    # A cohort of tali with one stray calcaneus is no foot.
    return len(found) > 2 or [len(files) for files in found.values()] == [1, 1]


def bones_among(names: Sequence[str]) -> dict[str, list[int]]:
    """Give, for each of the foot's bones that is named, the places of the names that mean it."""
    found: dict[str, list[int]] = {}
    for number, name in enumerate(names):
        if bone := bone_in_name(name):
            found.setdefault(bone, []).append(number)
    return found


def one_of_each(names: Sequence[str]) -> tuple[dict[str, int], tuple[str, ...]]:
    """Give the place of each bone's name, and a note on the names that are of no such bone."""
    found = bones_among(names)
    for bone, numbers in found.items():
        if len(numbers) > 1:
            both = " and ".join(names[number] for number in numbers[:2])
            raise InputError(
                f"{both} are both a {bone.replace('_', ' ')}. Give each foot a folder of its own, "
                "or choose one foot's segments with `labels`."
            )
    others = [name for name in names if not bone_in_name(name)]
    note = f"Not used, as they name no tarsal or metatarsal bone: {', '.join(others)}."
    return {bone: numbers[0] for bone, numbers in found.items()}, (note,) * bool(others)


def named_bones(bones: Mapping[str, Mesh], notes: tuple[str, ...]) -> NamedBones:
    """Join bones in one mesh, which keeps their names."""
    joined = join_meshes(list(bones.values()))
    numbers = np.repeat(np.arange(len(bones)), [len(bone.faces) for bone in bones.values()])
    return NamedBones(joined.vertices, joined.faces, tuple(bones), numbers, notes)
