"""In a browser: a shape model's modes, landmarks and fits."""

import io
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
import trimesh
from playwright.sync_api import expect

from limbscope import load_shape_model
from limbscope.core.mesh import Mesh
from limbscope.io.meshes import write_mesh
from limbscope.io.shape_models import find_model

DRAWN = "name => [...document.querySelector('.scene').data[0][name]]"
AXES = ["x_mm", "y_mm", "z_mm"]


@pytest.fixture
def model(folder):
    return shutil.copy(find_model("talus"), folder / "model.npz")


def drawn(tab):
    tab.page.evaluate("new Promise(requestAnimationFrame)")
    return np.column_stack([tab.page.evaluate(DRAWN, axis) for axis in "xyz"])


def test_modes_landmarks_and_a_fit(serve, visit, cli, model, folder, tmp_path):
    statistics, untouched = load_shape_model(model).statistics, model.read_bytes()
    mean = statistics.mean
    bump = 1.5 * np.exp(-((mean.vertices - mean.vertices[0]) ** 2).sum(1) / 30)[:, None]
    target = Mesh(
        statistics.shape(np.array([1.0, -1])) + bump * statistics.normals + 40, mean.faces
    )
    write_mesh(folder / "new_R.ply", target)
    tab = visit(serve(folder))
    page, scene = tab.page, tab.page.locator(".scene")

    page.get_by_label("Mode 2", exact=True).fill("-2")
    shape = statistics.shape(np.array([0, -2.0]))
    np.testing.assert_allclose(drawn(tab), shape, atol=1e-3)

    tab.push("Landmarks", "tab")
    name, box = "<b>=top</b>", scene.bounding_box()
    centre = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
    page.get_by_label("New landmark's name").fill(name)
    tab.press("Enter")
    eye = "Object.values(document.querySelector('.scene').layout.scene.camera.eye)"
    before = page.evaluate(eye)
    tab.drag(centre, centre + (90, 20))
    expect(page.get_by_text(f"Click on the bone to place {name}")).to_be_visible()
    page.mouse.move(5, 5)
    page.wait_for_function(f"() => {eye}[0] !== {before[0]}")
    assert not (folder / "model.points.csv").exists()
    page.mouse.click(*centre)
    expect(scene.locator(".annotation-text").last).to_have_text(name)
    (placed,) = pd.read_csv(folder / "model.points.csv")[AXES].to_numpy()
    away = np.linalg.norm(mean.vertices - placed, axis=1)
    assert away.min() < 1e-3
    # The middle of the view looks from the eye to the middle of the bone's box.
    offset = shape[away.argmin()] - (mean.vertices.min(0) + mean.vertices.max(0)) / 2
    towards_eye = np.array(page.evaluate(eye)) / np.linalg.norm(page.evaluate(eye))
    assert np.linalg.norm(np.cross(offset, towards_eye)) < 2.5
    assert offset @ towards_eye > 0

    tab.push("Fit", "tab")
    page.get_by_label("Target", exact=True).select_option(label="new_R.ply")
    expect(scene).to_contain_text("Distance from the target")
    words = ["shape", "fit", model, folder / "new_R.ply"]
    assert cli(*words, "--no-report", "--out", tmp_path / "cli").returncode == 0
    fitted = trimesh.load(tmp_path / "cli" / "new_R.fit.ply", process=False)
    np.testing.assert_allclose(drawn(tab), fitted.vertices, atol=1e-3)
    assert tab.readings()[0] == f"{pd.read_csv(tmp_path / 'cli' / 'fits.csv').rmse_mm[0]:.2f} mm"
    error_mm = np.array(page.evaluate(DRAWN, "intensity"))
    assert np.linalg.norm(mean.vertices[error_mm.argmax()] - mean.vertices[0]) < 5
    worst_mm = pd.read_csv(tmp_path / "cli" / "fits.csv").hausdorff_mm[0]
    assert (tab.readings()[1], error_mm.max()) == (
        f"{worst_mm:.2f} mm",
        pytest.approx(worst_mm, 1e-3),
    )
    page.get_by_label("Colour by").select_option("sd")
    expect(scene).to_contain_text("Uncertainty")
    with page.expect_download() as started:
        tab.push("Download")
    with zipfile.ZipFile(started.value.path()) as archive:
        landmarks = archive.read("new_R.fit.csv")
    assert landmarks == (tmp_path / "cli" / "new_R.fit.csv").read_bytes()
    assert name in pd.read_csv(io.BytesIO(landmarks)).landmark.tolist()

    points = {"name": "marks.csv", "mimeType": "text/csv", "buffer": landmarks}
    page.locator("input[type=file]").set_input_files(points)
    expect(page.locator(".notice")).to_contain_text("marks.csv: points do not show which side")
    page.get_by_label("Side").select_option("right")
    expect(page.get_by_text("Fitted to")).to_be_visible()
    assert np.linalg.norm(drawn(tab) - fitted.vertices, axis=1).mean() < 2

    tab.press("Control+z")
    expect(page.get_by_label("Redo")).to_be_enabled()
    assert not (folder / "model.points.csv").exists()
    assert model.read_bytes() == untouched


def test_a_file_that_the_page_sends_stays_in_the_temporary_folder(serve, model, tmp_path):
    client = serve(model)
    client.post("api/models/0/targets", params={"name": "../../bone.stl"}, content=b"no bone")
    answer = client.post("api/models/0/fit", json={"target": 0})
    assert answer.json()["detail"].startswith("bone.stl: ")
    assert client.post("api/models/0/fit", json={"target": 1}).status_code == 404
    assert not list(tmp_path.rglob("bone.stl"))
