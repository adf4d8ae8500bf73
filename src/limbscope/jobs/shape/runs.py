"""`shape build` and `shape fit` as runs: their files, their tables and their reports."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from limbscope.core.errors import InputError
from limbscope.core.mesh import Mesh
from limbscope.core.progress import Progress, silent
from limbscope.io.atomic import replacing
from limbscope.io.meshes import MESH_SUFFIXES, is_marked_ras, write_mesh
from limbscope.io.points import LANDMARK_COLUMNS
from limbscope.io.shape_models import find_model, write_model
from limbscope.io.tables import read_table, write_table
from limbscope.jobs.batch import Batch, Outcome, run_batch
from limbscope.jobs.output import Destination, Output, StagedFiles, write_report
from limbscope.jobs.shape.fitted import FittedBone, flag_of, landmark_columns
from limbscope.jobs.shape.inputs import files_in, read_marker_map
from limbscope.jobs.shape.model import BoneModel, build_shape_model, load_shape_model
from limbscope.jobs.shape.targets import Fitted
from limbscope.shape.distances import rms
from limbscope.shape.judging import Finding, UnusableBoneError
from limbscope.shape.landmarks import Points

if TYPE_CHECKING:
    from limbscope.jobs.shape.opensim import Placement

FITS_COLUMNS = (
    "file",
    "side",
    "rmse_mm",
    "flag",
    "sd_mm",
    "target",
    "mirrored",
    "model",
    "result",
    "path",
)


def option_files(options: Mapping[str, Any]) -> list[Path]:
    """List the files among a run's options, for its record."""
    return [value for value in options.values() if isinstance(value, Path) and value.exists()]


def left_out_outcomes(
    left_out: Mapping[str, Finding], files: Mapping[str, Path | None]
) -> list[Outcome]:
    """Report each bone that was left out of a cohort as an input that failed."""
    sources = {name: files[name] or Path(name) for name in left_out}
    return [
        Outcome(source=sources[name], summary=f"{sources[name]}: Left out. {why.note}", failed=True)
        for name, why in left_out.items()
    ]


def run_build(
    bones: Sequence[Path] | Mapping[str, Path],
    output: Output,
    progress: Progress = silent,
    **options: Any,
) -> Batch:
    """Build a model and write its files. `options` are those of `build_shape_model`."""
    destination = Destination(output, "model", "")
    destination.claim(None, "npz", "bones.csv", "mean.ply", "mean.csv", "registered", "aligned")
    built = build_shape_model(bones, jobs=output.jobs, progress=progress, **options)
    model, cohort, gathered = built.statistics, built.cohort, built.gathered
    assert cohort is not None and gathered is not None
    sources = [file for done in cohort.bones if (file := gathered.files[done.bone.name])]
    earlier = _earlier(destination)
    with destination.writing([*sources, *option_files(options)], options) as files:
        write_model(files.new("npz"), model)
        write_table(files.new("bones.csv"), built.bone_columns())
        write_mesh(files.new("mean.ply"), model.mean)
        write_table(files.new("mean.csv"), landmark_columns(model.landmark_places))
        for done, source in zip(cohort.bones, sources, strict=True):
            name, aligned = done.bone.name, Mesh(done.pose(done.vertices), model.mean.faces)
            write_mesh(files.new(f"aligned/{name}.ply"), aligned)
            own = done.pose.inverse().move(aligned)
            write_mesh(files.new(f"registered/{name}.ply"), own, ras=is_marked_ras(source))
    _remove_stale(destination, earlier, files)
    notes = (*built.notes_on_kept_bones, *_set_points_aside(destination))

    errors = [done.rmse_mm for done in cohort.bones]
    summary = (
        f"{model.n_bones} bones, registered to {sum(errors) / len(errors):.3f} mm RMSE; "
        f"{model.modes_for(0.8)} of {len(model.modes_mm)} modes hold 80% of the variance"
    )
    if flagged := sum(bool(done.findings) for done in cohort.bones):
        summary += f"; {flagged} flagged"
    section = None
    if output.report:
        from limbscope.report.shape import model_section

        section = model_section(cohort, built.table, summary, built.notes)
    outcome = Outcome(
        source=destination.path("npz"),
        summary=summary,
        notes=notes,
        files=tuple(files.written),
        section=section,
    )
    report = write_report(output, "Shape model", [section] if section else [])
    return Batch((*left_out_outcomes(cohort.left_out, gathered.files), outcome), report)


def _set_points_aside(destination: Destination) -> list[str]:
    """Keep, but out of use, the points that were placed on the mean bone of a replaced model."""
    points = destination.path("points.csv")
    if not points.exists():
        return []
    aside = next(p for n in count(1) if not (p := destination.path(f"points.old{n}.csv")).exists())
    points.rename(aside)
    return [f"{points.name} was of the old mean bone, and is now {aside.name}. Place them again."]


@dataclass(frozen=True, kw_only=True)
class FitRun:
    """One run of `shape fit`. `options` are those of `BoneModel.fit`.

    `points` are further landmarks on the mean bone, `leg` those that define the ankle frame,
    `formats` further mesh formats, and `osim` an OpenSim model to put the bones on.
    """

    model: str | Path
    options: Mapping[str, Any] = field(default_factory=dict)
    points: Path | None = None
    leg: Path | None = None
    formats: Sequence[str] = ()
    osim: Path | None = None

    def points_file(self) -> Path | None:
        """Give `points`, or else the points that the review page saved beside the model."""
        saved = find_model(self.model).with_suffix(".points.csv")
        usable = not self.points and saved.is_file() and len(read_table(saved, LANDMARK_COLUMNS))
        return saved if usable else self.points

    def loaded(self) -> BoneModel:
        """Load the model, once for each process and state of its files."""
        files = (find_model(self.model), self.points_file())
        return _load(*files, tuple(f.stat().st_mtime_ns for f in files if f and f.exists()))

    def __call__(self, source: Path, destination: Destination, progress: Progress) -> Outcome:
        """Fit to one target and write its files."""
        osim = self.osim or (source if source.suffix.lower() == ".osim" else None)
        meshes = [f"{stem}.{kind}" for stem in ("fit", "isb") for kind in ("ply", *self.formats)]
        in_opensim = ("fit.osim", "osim.stl", "osim.csv") if osim else ()
        destination.claim(source, *meshes, "fit.csv", "isb.csv", *in_opensim)
        model = self.loaded()
        row = {"file": source.name, "model": str(self.model), "path": str(source.resolve())}
        try:
            bone = model.fit(source, **self.options)
            aligned = bone.in_ankle_frame(self.leg)
            placement = bone.on_body(osim) if osim and "other_bone" not in bone.flag else None
        except InputError as error:
            refusal = error if isinstance(error, UnusableBoneError) else error.__cause__
            flag = refusal.flag if isinstance(refusal, UnusableBoneError) else "failed"
            message = f"{source}: {str(error).removeprefix(f'{source}: ')}"
            return Outcome(source=source, summary=message, failed=True, row=row | {"flag": flag})
        written = self._write(source, destination, bone, aligned, placement)

        findings, notes = bone.fitted.fit.findings, list(bone.notes)
        if (saved := self.points_file()) != self.points:
            notes.append(f"Added the points of {saved}.")
        if aligned:
            notes.append(f"{destination.path('isb.ply').name} is in the ISB ankle frame.")
        if placement:
            findings += placement.findings
            notes += [placement.note, *(finding.note for finding in placement.findings)]
        outcome = _outcome(source, destination, bone, flag_of(findings), tuple(notes))
        return replace(outcome, files=written, row={**row, **outcome.row})

    def _write(
        self,
        source: Path,
        destination: Destination,
        bone: FittedBone,
        aligned: tuple[Mesh, Points] | None,
        placement: "Placement | None",
    ) -> tuple[Path, ...]:
        earlier = _earlier(destination)
        settings = asdict(self) | {"side": bone.side, "landmarks": list(bone.landmarks)}
        if not destination.output.overwrite:
            _refuse_other_bone(destination, earlier, settings, bone.fitted)
        found = {"model": find_model(self.model), "points": self.points_file()}
        given = option_files({**vars(self), **self.options, **found})
        ras = source.suffix.lower() in MESH_SUFFIXES and is_marked_ras(source)
        with destination.writing([source, *given], settings) as files:
            self._write_bone(files, "fit", bone, bone.mesh, bone.landmarks, ras=ras)
            if aligned:
                self._write_bone(files, "isb", bone, *aligned, ras=False)
            if placement:
                mesh_name = destination.path("osim.stl").name
                placement.write(files.new("fit.osim"), files.new("osim.stl"), mesh_name)
                bodies = {"body": [placement.body] * len(placement.points)}
                write_table(files.new("osim.csv"), landmark_columns(placement.points) | bodies)
        _remove_stale(destination, earlier, files)
        return tuple(files.written)

    def _write_bone(
        self,
        files: StagedFiles,
        stem: str,
        bone: FittedBone,
        mesh: Mesh,
        points: Points,
        *,
        ras: bool,
    ) -> None:
        for kind in dict.fromkeys(("ply", *self.formats)):
            write_mesh(files.new(f"{stem}.{kind}"), mesh, per_vertex={"sd_mm": bone.sd_mm}, ras=ras)
        write_table(files.new(f"{stem}.csv"), landmark_columns(points))


def _outcome(
    source: Path, destination: Destination, bone: FittedBone, flag: str, notes: tuple[str, ...]
) -> Outcome:
    """Say how a fit went: on the terminal, in `fits.csv` and in the report."""
    fitted, model = bone.fitted, bone.fitter.model
    row = {
        "side": bone.side,
        "rmse_mm": bone.rmse_mm,
        "flag": flag,
        "sd_mm": rms(bone.sd_mm),
        "target": fitted.kind,
        "mirrored": fitted.fit.mirrored,
        "result": destination.path("fit.ply").name,
    }
    summary = f"{bone.side or 'side unknown'}, {bone.rmse_mm:.2f} mm RMSE from the {fitted.kind}"
    if fitted.kind != "surface":
        summary += f"; the bone is uncertain by {row['sd_mm']:.1f} mm (SD)"
    if flag:
        summary += f"; flagged {flag}"
    section = None
    if destination.output.report:
        from limbscope.report.shape import fit_section

        seen = {s.label: s.place for s in fitted.sightings if s.landmark in model.own_landmarks}
        section = fit_section(destination.stem, model, fitted.fit, seen, summary)
        section = replace(section, notes=notes, verdict="check" if flag else "good")
    return Outcome(source=source, summary=summary, notes=notes, section=section, row=row)


@lru_cache(1)
def _load(path: Path, points: Path | None, changed: tuple[int, ...]) -> BoneModel:
    model = load_shape_model(path)
    return model.with_points(points) if points else model


def run_fit(
    run: FitRun, targets: Sequence[Path], output: Output, progress: Progress = silent
) -> Batch:
    """Fit a model to each target, and bring `fits.csv` up to date."""
    # What is wrong with the model or the options is said once, before any work.
    run.loaded().fitter.freedom(run.options.get("modes"))
    read_marker_map(run.options.get("marker_map"))
    table = output.folder / "fits.csv"
    _earlier_rows(table, output)
    batch = run_batch(
        run, files_in(targets), kind="fit", title="Shape fits", output=output, progress=progress
    )
    new = [outcome.row for outcome in batch.outcomes if outcome.row]
    paths, results = ({row.get(key) for row in new} - {None} for key in ("path", "result"))
    rows = [
        *(
            row
            for row in _earlier_rows(table, output)
            if row["path"] not in paths and row["result"] not in results
        ),
        *new,
    ]
    with replacing(table) as scratch:
        write_table(scratch, {name: [row.get(name) for row in rows] for name in FITS_COLUMNS})
    return batch


def _earlier_rows(path: Path, output: Output) -> list[Mapping[str, object]]:
    """Read the rows of the other targets in this folder."""
    if not path.exists():
        return []
    try:
        table = read_table(path, FITS_COLUMNS)
        columns = [
            table.numbers(name).tolist() if name.endswith("_mm") else table.text(name)
            for name in FITS_COLUMNS
        ]
    except InputError as error:
        if output.overwrite:
            return []
        raise InputError(
            f"{path} is not a table of fits. Choose another folder with --out, or pass --overwrite."
        ) from error
    return [dict(zip(FITS_COLUMNS, cells, strict=True)) for cells in zip(*columns, strict=True)]


def _earlier(destination: Destination) -> dict[str, Any]:
    """Read the record of the result that is about to be replaced, if there is one."""
    try:
        return dict(json.loads(destination.record.read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return {}


def _refuse_other_bone(
    destination: Destination,
    earlier: Mapping[str, Any],
    settings: Mapping[str, Any],
    fitted: Fitted,
) -> None:
    """One trial or label map holds several bones, whose results would all have its name."""
    was = earlier.get("settings", settings)
    other_labels = set(was["options"].get("labels", ())) != set(
        settings["options"].get("labels", ())
    )
    other_model = fitted.points and not set(was["landmarks"]) <= set(settings["landmarks"])
    if other_labels or other_model or (fitted.both_feet and was["side"] != settings["side"]):
        raise InputError(
            f"{destination.path('fit.ply')} is another bone from the same file ({was['model']}, "
            f"{was['side']}). Choose another folder with --out, or pass --overwrite."
        )


def _remove_stale(destination: Destination, earlier: Mapping[str, Any], files: StagedFiles) -> None:
    """Remove what only the replaced run wrote, which would pass for a part of this result."""
    keep = {path.resolve() for path in (*files.written, *files.inputs)}
    for ending in ("registered", "aligned", ""):
        folder = destination.path(ending) if ending else destination.output.folder
        for name in earlier.get("results", ()):
            path = folder / Path(name).name
            ours = ending or path.name.startswith(f"{destination.stem}.")
            if ours and path.is_file() and path.resolve() not in keep:
                path.unlink()
