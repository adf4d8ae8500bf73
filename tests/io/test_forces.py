"""Force plates of each type, written and read back by ezc3d as an independent check."""

import numpy as np
import pandas as pd
import pytest

from limbscope.core.errors import InputError
from limbscope.io.forces import channel_force, plate_force

ezc3d = pytest.importorskip("ezc3d")

TIMES_S = np.arange(3000) / 500
#: A stance of 0.6 s from 0.2 s past each second, in which the load rolls from heel to toe.
ROLL = ((TIMES_S - 0.2) % 1 / 0.6).clip(0, 1)
LOAD_N = -700.0 * ((ROLL > 0) & (ROLL < 1))
TOE = (2 * ROLL).clip(0, 1)
SIX = ["Fx", "Fy", "Fz", "Mx", "My", "Mz"]
KISTLER = ["Fx12", "Fx34", "Fy14", "Fy23", "Fz1", "Fz2", "Fz3", "Fz4"]


def write_trial(path, kind):
    """Write two plates whose channels follow a trigger's; the second carries the foot."""
    random = np.random.default_rng(kind)
    values = np.outer([0.1, 0.2, 1, 30, 20, 5], LOAD_N)
    matrices = np.stack([400 * np.eye(6) + random.normal(0, 60, (6, 6)) for _ in range(2)], -1)
    if kind == 3:
        values = np.array([*[0.05 + 0 * TOE] * 4, 1 - TOE, 1 - TOE, TOE, TOE]) * LOAD_N / 2
    if kind == 4:
        values = np.linalg.solve(matrices[..., 1], values)
    names, count = KISTLER if kind == 3 else SIX, len(values)
    file = ezc3d.c3d()
    file["parameters"]["POINT"]["RATE"]["value"] = [100]
    file["parameters"]["POINT"]["LABELS"]["value"] = ["heel"]
    file["parameters"]["POINT"]["UNITS"]["value"] = ["mm"]
    file["parameters"]["ANALOG"]["RATE"]["value"] = [500]
    file["parameters"]["ANALOG"]["LABELS"]["value"] = ["sync", *(f"a{n}" for n in names), *names]
    file["data"]["points"] = np.ones((4, 1, 600))
    file["data"]["analogs"] = np.vstack([0 * TOE, 0 * values, values])[None]
    corners = np.array([[200.0, -200, -200, 200], [300, 300, -300, -300], [0, 0, 0, 0]])
    group = file["parameters"]["FORCE_PLATFORM"]
    group["USED"]["value"], group["TYPE"]["value"] = np.array([2]), np.array([kind, kind])
    group["CHANNEL"]["value"] = 2 + np.arange(2 * count).reshape(2, count).T
    group["CORNERS"]["value"] = np.dstack([corners, corners])
    group["ORIGIN"]["value"] = np.array([[120.0, 120], [200, 200], [-40, -40]])
    if kind == 4:
        group["CAL_MATRIX"]["value"] = matrices
    file.write(str(path))
    return path


def theirs(path, plate):
    return ezc3d.c3d(str(path), extract_forceplat_data=True)["data"]["platform"][plate - 1]["force"]


@pytest.mark.parametrize("kind", [1, 2, 3, 4])
def test_each_type_gives_the_whole_vertical_force(kind, tmp_path):
    path = write_trial(tmp_path / "lab.c3d", kind)
    force = plate_force(path, ["2"]).values
    assert force == pytest.approx(LOAD_N, abs=0.01)
    assert force == pytest.approx(theirs(path, 2)[2], abs=0.01)
    assert not plate_force(path, ["1"]).values.any()
    assert plate_force(path, ["1", "2", "2"]).values == pytest.approx(force)


@pytest.mark.parametrize("name", ["Qualisys.c3d", "walking5.c3d"])
def test_laboratories_plates_match_ezc3d(name, reference_data):
    path = reference_data / "formats" / "c3d" / name
    for plate in (1, 2):
        # ezc3d turns the force into the laboratory's axes, in which these plates lie almost flat.
        wanted = theirs(path, plate)
        up = np.abs(wanted[np.abs(wanted).max(axis=1).argmax()])
        assert np.abs(plate_force(path, [str(plate)]).values) == pytest.approx(up, abs=2)


@pytest.mark.parametrize(
    ("kind", "names", "words"),
    [
        (3, ["Fz1"], "'Fz1' is one corner of force plate 2.*`plate` 2"),
        (3, ["Fz1", "Fz2"], "one corner"),
        (2, ["Fy"], "'Fy' is not the vertical force"),
        (2, ["Fz", "Mx"], "'Mx' is not the vertical force"),
        (4, ["Fz"], "uncalibrated"),
        (6, ["Fz"], "one sensor"),
    ],
)
def test_part_of_a_plate_does_not_pass_for_its_force(kind, names, words, tmp_path):
    with pytest.raises(InputError, match=words):
        channel_force(write_trial(tmp_path / "lab.c3d", kind), names)


def test_whole_channels_still_serve(tmp_path):
    for kind, names in {2: ["Fz"], 3: KISTLER[4:]}.items():
        path = write_trial(tmp_path / "lab.c3d", kind)
        assert channel_force(path, names).values == pytest.approx(LOAD_N, abs=0.01)
    with pytest.raises(InputError, match=r"no force plate '3'\. Give `plate` 1 or 2"):
        plate_force(path, ["3"])


def test_a_corner_is_known_in_a_table_by_kistlers_names(tmp_path):
    path = tmp_path / "lab.csv"
    pd.DataFrame({"time": TIMES_S} | dict.fromkeys(KISTLER, LOAD_N / 4)).to_csv(path, index=False)
    with pytest.raises(InputError, match="one corner of a Kistler plate"):
        channel_force(path, ["Fz1"])
    assert channel_force(path, KISTLER[4:]).values == pytest.approx(LOAD_N)


def test_the_command_cuts_at_a_kistler_plates_contacts(tmp_path, cli):
    write_trial(tmp_path / "lab.c3d", 3)
    table = pd.DataFrame({"time_s": TIMES_S[::10], "y_mm": np.sin(2 * np.pi * TIMES_S[::10])})
    table.to_csv(tmp_path / "walk.csv", index=False)
    words = "cycles", "walk.csv", "--events", "lab.c3d", "--no-report", "--out", "out"
    refused = cli(*words, "--force", "Fz1", cwd=tmp_path)
    assert refused.returncode == 1
    assert "--plate 2" in refused.stderr
    assert cli(*words, "--plate", 2, cwd=tmp_path).returncode == 0
    steps = pd.read_csv(tmp_path / "out" / "walk.steps.csv")
    assert steps["start_s"].tolist() == pytest.approx(np.arange(5) + 0.2, abs=0.003)
    assert steps["middle_s"].tolist() == pytest.approx(np.arange(5) + 0.8, abs=0.003)
