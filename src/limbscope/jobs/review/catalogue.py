"""What `limbscope review PATH` opens: the recordings, shape models and bones under a path."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from limbscope.core.errors import InputError
from limbscope.io.suffixes import DICOM_SUFFIXES, PLUS_SUFFIXES, STILL_SUFFIXES, VIDEO_SUFFIXES
from limbscope.jobs.output import Destination, Output, distinct_stems

RECORDING_SUFFIXES = (*VIDEO_SUFFIXES, *STILL_SUFFIXES, *DICOM_SUFFIXES, *PLUS_SUFFIXES)
OVERLAYS = (".muscle.mp4", ".landmark.mp4", ".muscle.jpg", ".landmark.jpg")
#: More files than this are likely a whole disk, given by mistake.
MOST_FILES = 50_000


@dataclass(frozen=True, kw_only=True)
class RecordingEntry:
    """A recording, the files that its edits go to, and the place of its results.

    Attributes
    ----------
    given
        Gives the settings of an option or a study, which win over the `settings` file.
    job, options, cycles
        A study's job for it, and the options of that job and of `cycles`.
    unlike
        The study's options that the page does not have.
    """

    name: str
    path: Path
    labels: Path
    events: Path
    settings: Path
    output: Output
    stem: str
    given: Callable[[], Mapping[str, Any]] = dict
    shared_labels: bool = False
    job: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    cycles: Mapping[str, Any] = field(default_factory=dict)
    unlike: tuple[str, ...] = ()

    def destination(self, kind: str) -> Destination:
        """Say where the command line puts its result of this kind."""
        return Destination(self.output, self.stem, kind)


@dataclass(frozen=True, kw_only=True)
class ModelEntry:
    """A shape model, and the file that its placed landmarks go to."""

    name: str
    path: Path
    points: Path


@dataclass(frozen=True, kw_only=True)
class Catalogue:
    """All that the page may open. `files` are the others under `root`, some of them bones."""

    title: str
    root: Path
    recordings: tuple[RecordingEntry, ...] = ()
    models: tuple[ModelEntry, ...] = ()
    files: tuple[Path, ...] = ()


def find_catalogue(
    path: Path, out: Path, given: Mapping[str, Any], *, sequences: bool = False
) -> Catalogue:
    """List a recording, a folder or a shape model. No picture is read.

    `given` are settings for every recording. With `sequences`, a folder of pictures is one
    recording and not many stills.
    """
    if not path.exists() or path.suffix.lower() == ".npz":
        if not (model := named_model(path, out)):
            raise InputError(f"{path}: there is no such file or folder. Check the path.")
        return Catalogue(title=model.name, root=model.points.parent, models=(model,))
    path = Path(os.path.abspath(path))  # noqa: PTH100 - links keep the name that users see
    if path.is_file() or _is_sequence(path, sequences):
        root, found, files = path.parent, [path], []
    else:
        root, files = path, list(walk_folder(path, path.resolve(), sequences))
        found = [file for file in files if is_recording(file)]
    entries = [
        recording_entry(file, file.relative_to(root).as_posix(), Output(out, report=False), stem)
        for file, stem in zip(found, distinct_stems(found), strict=True)
    ]
    models = [model_entry(file, root) for file in files if file.name.lower().endswith("model.npz")]
    if not entries and not models:
        raise InputError(
            f"{path}: this folder holds no recording and no model.npz. Give the folder of your "
            "videos, DICOM files or stills."
        )
    return Catalogue(
        title=path.name,
        root=root,
        recordings=tuple(replace(entry, given=lambda: given) for entry in entries),
        models=tuple(models),
        files=tuple(sorted(set(files) - set(found))),
    )


def require_inside(path: Path, root: Path) -> None:
    """Refuse a link that leads out of the folder that was opened."""
    if path.is_symlink() and not path.resolve().is_relative_to(root.resolve()):
        raise InputError(
            f"{path} is a link to a file outside {root}, so it is not opened. Put the file itself "
            "there, or review a folder that holds both."
        )


def named_model(path: Path, out: Path) -> ModelEntry | None:
    """Find a model's file, or one that ships by its name, whose landmarks then go to `out`."""
    from limbscope.io.shape_models import SHIPPED

    if path.is_file():
        return model_entry(path.absolute(), path.absolute().parent)
    if len(path.parts) == 1 and (shipped := SHIPPED / f"{path}.npz").is_file():
        return ModelEntry(name=str(path), path=shipped, points=out / f"{path}.points.csv")
    return None


def model_entry(file: Path, root: Path) -> ModelEntry:
    """Describe a model, by its path from `root`."""
    name = file.relative_to(root).as_posix()
    return ModelEntry(name=name, path=file, points=file.with_suffix(".points.csv"))


def recording_entry(path: Path, name: str, output: Output, stem: str) -> RecordingEntry:
    """Describe a recording whose labels, events and settings lie beside it."""
    labels, events, settings = _sidecars(path)
    return RecordingEntry(
        name=name,
        path=path,
        labels=labels,
        events=events,
        settings=settings,
        output=output,
        stem=stem,
    )


def _sidecars(path: Path) -> list[Path]:
    stem = path.name if path.is_dir() else path.stem
    return [path.parent / f"{stem}.{end}" for end in ("labels.csv", "events.csv", "limbscope.toml")]


def _is_sequence(folder: Path, asked: bool) -> bool:
    """Take a folder for one recording if asked to, or if it has been treated as one before."""
    if not (asked or any(file.exists() for file in _sidecars(folder))):
        return False
    return any(file.suffix.lower() in STILL_SUFFIXES for file in folder.iterdir())


def is_recording(path: Path) -> bool:
    """Tell whether something that `walk_folder` found is a recording, and no overlay."""
    name = path.name.lower()
    if path.is_dir() or name.endswith(RECORDING_SUFFIXES):
        return not name.endswith((*OVERLAYS, ".seg.nrrd"))
    # Scanners name DICOM files with no ending, or with a dotted number.
    if path.suffix[1:2].isalpha() or not os.access(path, os.R_OK):
        return False
    from pydicom.misc import is_dicom

    return name != "dicomdir" and is_dicom(path)


def walk_folder(top: Path, root: Path, sequences: bool) -> Iterator[Path]:
    """Yield files, and folders of frames, in natural order. No link leads out of `root`."""
    waiting, count = [top], 0
    while waiting:
        folder, below = waiting.pop(), []
        for path in sorted(folder.iterdir(), key=_natural):
            if path.name[0] == "." or (path.is_symlink() and root not in path.resolve().parents):
                continue
            if path.is_file() or (path.is_dir() and _is_sequence(path, sequences)):
                if (count := count + 1) > MOST_FILES:
                    raise InputError(f"{top}: it holds over {count - 1:,} files. Open a subfolder.")
                yield path
            elif path.is_dir() and not path.is_symlink() and os.access(path, os.R_OK):
                below.append(path)
        waiting += below[::-1]


def _natural(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.name.casefold())
