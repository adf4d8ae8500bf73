import cv2
import numpy as np
import pytest

from limbscope.core.errors import InputError
from limbscope.review.catalogue import find_catalogue


def names(path, out, **options):
    return [entry.name for entry in find_catalogue(path, out, {}, **options).recordings]


def test_a_folder_lists_its_recordings_in_natural_order(folder, out):
    (folder / "p1").mkdir()
    for name in ("t10.MP4", "t2.avi", "p1/t2.avi", ".t3.mp4", "t2.muscle.mp4", "notes.txt", "IM2"):
        (folder / name).write_bytes(b"x")
    (folder / "IM1").write_bytes(bytes(128) + b"DICM")
    assert names(folder, out) == ["IM1", "t2.avi", "t10.MP4", "p1/t2.avi"]
    stems = [entry.stem for entry in find_catalogue(folder, out, {}).recordings]
    assert stems == ["IM1", "scans_t2", "t10", "p1_t2"]


def test_pictures_are_stills_unless_they_are_said_to_be_frames(folder, out):
    (folder / "walk").mkdir()
    for number in (1, 2):
        cv2.imwrite(str(folder / "walk" / f"{number}.png"), np.zeros((8, 8), np.uint8))
    assert names(folder, out) == ["walk/1.png", "walk/2.png"]
    assert names(folder, out, sequences=True) == ["walk"]
    (folder / "walk.limbscope.toml").write_text("fps = 30\n")
    assert names(folder, out) == names(folder / "walk", out) == ["walk"]


def test_a_model_that_ships_keeps_its_landmarks_with_the_results(tmp_path, out, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (model,) = find_catalogue(tmp_path.joinpath("talus").relative_to(tmp_path), out, {}).models
    assert (model.path.name, model.points) == ("talus.npz", out / "talus.points.csv")


def test_nothing_to_review_is_said_in_words(cli, folder, out):
    with pytest.raises(InputError, match="holds no recording"):
        find_catalogue(folder, out, {})
    done = cli("review", folder / "missing.mp4", "--no-browser")
    assert (done.returncode, "no such file or folder" in done.stderr) == (1, True)
