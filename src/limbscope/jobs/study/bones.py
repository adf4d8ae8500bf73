"""The bones of a study: the models that are built from some, and the fits to others."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from limbscope.core.errors import InputError
from limbscope.core.progress import Progress
from limbscope.io.damage import parsing
from limbscope.io.tables import read_table
from limbscope.jobs.batch import Batch
from limbscope.jobs.output import Destination, Output, distinct_stems
from limbscope.jobs.runner import Failure, Work, attempt
from limbscope.jobs.study.plan import MODELS, Trial
from limbscope.jobs.study.steps import Made, Steps, TrialOutcome, files_of

if TYPE_CHECKING:
    from limbscope.jobs.shape.runs import FitRun

DEFAULT_MODEL = "model"


def cohorts(trials: Sequence[Trial]) -> dict[str, list[int]]:
    """List the places of the trials that each model is built from, by the model's name."""
    found: dict[str, list[int]] = {}
    for place, trial in enumerate(trials):
        if trial.job == "build":
            found.setdefault(trial.settings.get("build.name", DEFAULT_MODEL), []).append(place)
    return found


def model_folder(results: Path, name: str) -> Path:
    """Give the place of a model that the study builds."""
    return results / MODELS / name


def _with_voxels(path: Path) -> list[Path]:
    """Add to a detached NRRD header the file that holds its voxels."""
    if path.suffix.lower() != ".nhdr":
        return [path]
    import nrrd

    # A damaged header is reported when its bone is read, where it fails alone.
    with suppress(InputError), parsing("a label map"):
        header = nrrd.read_header(str(path))
        if (voxels := path.parent / header.get("data file", header.get("datafile"))).is_file():
            return [path, voxels]
    return [path]


@dataclass(frozen=True, slots=True)
class FitTask:
    """One target's fit. `model` is a file, or the name of a model that ships."""

    trial: Trial
    output: Output
    model: str | Path

    def fit_run(self) -> "FitRun":
        """Say how it is fitted."""
        from limbscope.jobs.shape.runs import FitRun

        options = self.trial.section("fit") | {"side": self.trial.side or None}
        run: dict[str, Any] = {
            key: options.pop(key) for key in ("points", "leg", "formats", "osim") if key in options
        }
        del options["model"]
        return FitRun(model=self.model, options=options, **run)

    def __call__(self, progress: Progress) -> TrialOutcome:
        """Fit the model, unless that is done."""
        from limbscope.io.shape_models import find_model

        trial, run = self.trial, self.fit_run()
        steps = Steps(place := Destination(self.output, trial.stem, "fit"))

        def work() -> Made:
            outcome = run(trial.path, place, progress)
            files, flag = files_of(outcome, place), outcome.row["flag"]
            return Made(
                files=files,
                summary=outcome.summary,
                notes=outcome.notes,
                doubts=[f"It is flagged {flag}."] * bool(flag),
                facts={key: outcome.row[key] for key in ("side", "rmse_mm", "flag", "target")},
            )

        given = [file for file in (*trial.files(), run.points_file()) if file and file.is_file()]
        steps.run("fit", [*_with_voxels(trial.path), find_model(self.model), *given], run, work)
        steps.finish()
        return steps.outcome({"landmarks": place.path("fit.csv"), "page": place.page})


@dataclass(frozen=True, slots=True)
class BuildTask:
    """One model, from the bones of several trials. `output` is the model's own folder."""

    name: str
    trials: Sequence[Trial]
    output: Output

    def __call__(self, progress: Progress) -> list[TrialOutcome]:
        """Build the model and validate it if asked, unless that is done; give each bone's part."""
        bones, options = [trial.path for trial in self.trials], self.trials[0].section("build")
        options.pop("name", None)
        validate = options.pop("validate", False)
        if all(trial.person for trial in self.trials):
            people = [trial.person for trial in self.trials]
            options["people"] = dict(zip(distinct_stems(bones), people, strict=True))
        inputs = [*(file for bone in bones for file in _with_voxels(bone)), *self.trials[0].files()]

        steps = Steps(Destination(self.output, "model", ""))
        built = steps.run("build", inputs, options, partial(self._build, bones, options, progress))
        facts, error = dict(built.facts["model"]), ""
        if validate:
            work = partial(self._validate, bones, options, progress)
            tried = Work(
                self.output.folder, lambda _: steps.run("validate", inputs, options, work), 0
            )
            if isinstance(validated := attempt(tried, progress), Failure):
                error = validated.message
            else:
                facts["validation"] = validated.summary
        if not error:
            steps.finish()
        folder = f"{MODELS}/{self.name}"
        files = {"bones": f"{folder}/model.bones.csv"}
        files |= {"page": f"{folder}/report.html"} if built.with_report else {}
        shared = TrialOutcome(error=error, reused=steps.reused, files=files, facts=facts)
        names, outcomes = distinct_stems(bones), []
        for trial, name, bone in zip(self.trials, names, built.facts["bones"], strict=True):
            others = tuple(f"{other}: " for other in names if other != name)
            notes = tuple(note for note in built.notes if not note.startswith(others))
            outcomes.append(self._bone(trial, bone, replace(shared, notes=notes)))
        return outcomes

    def _build(self, bones: list[Path], options: Mapping[str, Any], progress: Progress) -> Made:
        from limbscope.jobs.shape.runs import run_build

        batch = run_build(bones, self.output, progress, name=self.name, **options)
        left_out = {done.source: done.summary for done in batch.outcomes if done.failed}
        table = read_table(self.output.folder / "model.bones.csv", ["file"])
        columns = table.text("side"), table.numbers("rmse_mm").tolist(), table.text("flag")
        each = [
            {"error": left_out[bone]}
            if bone in left_out
            else {"side": side, "rmse_mm": rmse_mm, "flag": flag, "row": row}
            for row, (bone, side, rmse_mm, flag) in enumerate(zip(bones, *columns, strict=True))
        ]
        model = {"model": self.name, "model_summary": batch.outcomes[-1].summary}
        files = [*_files(batch), self.output.folder / "model.json"]
        notes = batch.outcomes[-1].notes
        return Made(files=files, notes=notes, facts={"bones": each, "model": model})

    def _validate(self, bones: list[Path], options: Mapping[str, Any], progress: Progress) -> Made:
        from limbscope.jobs.shape.validation import run_validate

        output = replace(self.output, folder=self.output.folder / "validation")
        batch = run_validate(bones, output, progress, **options)
        return Made(files=_files(batch), summary=batch.outcomes[-1].summary)

    def _bone(self, trial: Trial, bone: Mapping[str, Any], shared: TrialOutcome) -> TrialOutcome:
        if "error" in bone:
            return TrialOutcome(error=bone["error"])
        doubts = [f"It is flagged {bone['flag']}."] * bool(bone["flag"])
        if trial.side and bone["side"] and trial.side != bone["side"]:
            doubts.append(f"The sheet says {trial.side}, but it was taken to be {bone['side']}.")
        summary = f"in the model '{self.name}', registered to {bone['rmse_mm']:.3f} mm RMSE"
        return replace(
            shared, summary=summary, doubts=tuple(doubts), facts={**shared.facts, **bone}
        )


def _files(batch: Batch) -> list[Path]:
    return [*batch.outcomes[-1].files, *filter(None, [batch.report])]
