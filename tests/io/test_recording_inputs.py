import json

import numpy as np
import pytest
from PIL import Image

from limbscope.core.errors import InputError
from limbscope.core.labels import Label
from limbscope.core.options import Scan
from limbscope.core.picture import Box
from limbscope.io.recording_inputs import gather
from limbscope.io.tables import require_told_apart

SETTINGS = """format = 1
mm_per_px = [0.1, 0.2]
fps = 60
region = [1, 2, 30, 20]
side = "Left"
probe = "anterior"
marker = "right"
socket_edge_px = [[0, 3], [39, 4.5]]
"""


@pytest.fixture
def scan(tmp_path):
    Image.fromarray(np.full((30, 40), 90, np.uint8)).save(tmp_path / "scan.png")
    return tmp_path / "scan.png"


def test_files_beside_a_recording_are_used_and_named(scan):
    scan.with_suffix(".limbscope.toml").write_text(SETTINGS, encoding="utf-8-sig")
    scan.with_suffix(".labels.csv").write_text("frame,point,x_px,y_px\n0,a,1,2\n")
    inputs = gather(scan, Scan())
    info, settings = inputs.recording.info, inputs.settings
    assert (info.spacing.xy, info.spacing_source) == ((0.1, 0.2), "scan.limbscope.toml")
    assert (inputs.region, inputs.labels) == (Box(1, 2, 30, 20), (Label(0, "a", 1, 2),))
    assert (settings.side, settings.socket_edge_px) == ("left", ((0, 3), (39, 4.5)))
    assert all(
        file.name in note for file, note in zip(inputs.side_files, inputs.notes, strict=True)
    )

    told = gather(scan, Scan(mm_per_px=0.3, region=Box(0, 0, 9, 9)), [Label(0, "b", 3, 4)])
    assert told.recording.info.spacing.xy == (0.3, 0.3)
    assert (told.region.right, told.labels[0].point) == (9, "b")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("mm_per_pixel = 0.1", "Did you mean 'mm_per_px'"),
        ("mm_per_px = 0,1", "not valid TOML"),
        ('mm_per_px = "wide"', "plain number"),
        ("fps = 0", "greater than 0"),
        ('side = "lef"', "Did you mean 'left'"),
        ('probe = "top"', "Use one of: anterior"),
        ("region = [1, 2, 3]", "left, top, right and bottom"),
        ("region = [0, 0, 99, 9]", "outside the picture"),
        ("socket_edge_px = [[1, 2]]", "two or more"),
        ("upside_down = 2", "true or false"),
        ("format = 2", "Update limbscope"),
    ],
)
def test_bad_settings_get_a_message(line, words, scan):
    scan.with_suffix(".limbscope.toml").write_text(line)
    with pytest.raises(InputError, match=words):
        gather(scan, Scan())


def test_labels_for_several_recordings_must_name_them(scan, tmp_path):
    (tmp_path / "a.csv").write_text("frame,point,x_px,y_px\n0,a,1,2\n")
    with pytest.raises(InputError, match="Add a file column"):
        gather(scan, Scan(), tmp_path / "a.csv", shared=True)
    (tmp_path / "a.csv").write_text("file,frame,point,x_px,y_px\nother.png,0,a,1,2\n")
    inputs = gather(scan, Scan(), tmp_path / "a.csv", shared=True)
    assert not inputs.labels
    assert "no labels for this recording" in inputs.notes[0]


def test_info_describes_each_file_though_one_fails(scan, tmp_path, cli):
    (tmp_path / "a.csv").write_text("landmark,x_mm,y_mm,z_mm\nheel,1,2,3\n")
    (tmp_path / "a.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 2 0\nf 1 2 3\n")
    done = cli(
        "info", scan, "gone.mp4", "a.csv", "a.obj", "--json", "--mm-per-px", "0.1", cwd=tmp_path
    )
    picture, gone, landmarks, mesh = json.loads(done.stdout)
    assert done.returncode == 1
    facts = [picture[name] for name in ("frames", "width", "mm_per_px", "times_s", "mean_grey")]
    assert facts == [1, 40, [0.1, 0.1], None, 90]
    assert "no such file" in gone["error"]
    assert (landmarks["first_seen_mm"], mesh["faces"]) == ({"heel": [1, 2, 3]}, 1)


def test_one_name_does_not_serve_two_recordings(tmp_path):
    table, walks = tmp_path / "a.csv", [tmp_path / person / "walk.mp4" for person in ("p1", "p2")]
    table.write_text("file,frame\np1/walk.mp4,0\np2/walk.mp4,0\n")
    require_told_apart(table, walks)
    table.write_text("file,frame\nwalk.mp4,0\n")
    with pytest.raises(InputError, match=r"'walk\.mp4' could be .*p1.* or .*p2"):
        require_told_apart(table, walks)
