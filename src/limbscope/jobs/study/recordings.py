"""One recording of a study: measured, joined with signals, cut into steps, compared, exported."""

import json
from collections import Counter
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from limbscope.core.errors import InputError
from limbscope.core.progress import Progress
from limbscope.io.atomic import replacing
from limbscope.io.signals import names_no_recording
from limbscope.io.tables import read_table, write_table
from limbscope.jobs.batch import Outcome
from limbscope.jobs.inputs import Inputs, beside, gather
from limbscope.jobs.output import Destination, Output
from limbscope.jobs.runner import Failure, Work, attempt
from limbscope.jobs.study.plan import Trial
from limbscope.jobs.study.signals import signals_at
from limbscope.jobs.study.steps import Made, Steps, TrialOutcome, files_of

if TYPE_CHECKING:
    from limbscope.jobs.cycles.files import CycleTask
    from limbscope.jobs.muscle.tendon import MuscleTendon
    from limbscope.landmark.anatomy import Placement

#: The settings that only the steps after the measurement use.
LATER = ("events", "reference", "signals", "signal", "cycles")
#: A stated scale may be rounded by this share and still be the file's own.
SAME_SCALE = 0.01


@dataclass(frozen=True, slots=True)
class RecordingTask:
    """All that is done for one recording.

    `shared` are the tables, such as its labels, that other recordings are given too.
    """

    trial: Trial
    output: Output
    shared: tuple[Path, ...]
    sto: bool

    def inputs(self) -> Inputs:
        """Open the recording, with its labels and settings."""
        trial = self.trial
        return gather(
            trial.path,
            **self._opening(),
            labels_needed=trial.job == "landmark" and "landmark.model" not in trial.settings,
            shared_labels=trial.settings.get("labels") in self.shared,
        )

    def events(self) -> Path | None:
        """Find the file of its steps."""
        return self.trial.settings.get("events") or beside(self.trial.path, "events.csv")

    def muscle_tendon(self) -> "MuscleTendon | None":
        """Say where its muscle-tendon length is, if it has one."""
        from limbscope.jobs.muscle.tendon import MuscleTendon

        return MuscleTendon(**mtu) if "file" in (mtu := self.trial.section("mtu")) else None

    def placement(self) -> "Placement":
        """Say how the probe sat, as far as the study does."""
        from limbscope.landmark.anatomy import Placement

        return Placement(**{f.name: self.trial.settings.get(f.name) for f in fields(Placement)})

    def cycle_task(self) -> "CycleTask | None":
        """Say how it is cut into steps, if it is."""
        settings = self.trial.section("cycles")
        if not (settings.pop("detect", False) or self.events()):
            return None
        from limbscope.jobs.cycles.analysis import CycleOptions, EventSource
        from limbscope.jobs.cycles.files import CycleTask

        source = {f.name: settings.pop(f.name) for f in fields(EventSource) if f.name in settings}
        given, side = self.trial.settings.get("events"), self.trial.side or None
        return CycleTask(
            events=EventSource(file=given, side=side, **source),
            reference=self.trial.settings.get("reference"),
            signals=settings.pop("signals", ()),
            fps=None,
            options=CycleOptions(**settings),
            shared_events=given in self.shared,
        )

    def __call__(self, progress: Progress) -> TrialOutcome:
        """Do the steps that are not done yet. The measurement stands if a later one fails."""
        trial, inputs = self.trial, self.inputs()
        steps = Steps(place := self._place(trial.job))
        settings = {k: v for k, v in trial.settings.items() if k.partition(".")[0] not in LATER}
        # Its own labels stand for their file, so a correction to another trial's costs nothing.
        labels = settings.pop("labels", None)
        files = [file for file in inputs.files if file != labels]
        files += [value for value in settings.values() if isinstance(value, Path)]
        work = partial(self._measure, inputs, progress)
        steps.run("measure", files, [trial.job, settings, inputs.labels], work)

        table = place.path(f"{trial.job}.csv")
        later = attempt(Work(trial.path, partial(self._analyse, steps, table), 0), progress)
        if not isinstance(later, Failure):
            steps.finish()
        results = {
            "frames": self._joined_table() if "join" in steps.done else table,
            "cycles": place.path("cycles.csv"),
            "repeatability": place.path("summary.csv"),
            "agreement": place.path("compare.csv"),
            "page": place.page,
            "steps_page": self._place("cycles").page,
            "picture": place.path(f"{trial.job}.jpg"),
        }
        return steps.outcome(results, later.message if isinstance(later, Failure) else "")

    def _opening(self) -> dict[str, Any]:
        return {
            key: self.trial.settings.get(key) for key in ("labels", "mm_per_px", "fps", "region")
        }

    def _place(self, kind: str) -> Destination:
        return Destination(self.output, self.trial.stem, kind)

    def _joined_table(self) -> Path:
        return self._place("").path(f"joined.{self.trial.job}.csv")

    def _job(self, place: Destination, progress: Progress) -> Outcome:
        trial, shared = self.trial, self.trial.settings.get("labels") in self.shared
        options = self._opening() | trial.section(trial.job)
        options["overlay"] = trial.settings.get("overlay", False)
        if trial.job == "landmark":
            from limbscope.jobs.landmark.tracking import TrackOptions, track_file

            chosen = TrackOptions(**options, placement=self.placement())
            return track_file(chosen, shared, trial.path, place, progress)
        from limbscope.jobs.muscle.measuring import measure_and_write

        options |= {"shared_labels": shared, "muscle_tendon": self.muscle_tendon()}
        return measure_and_write(trial.path, place, progress, **options)

    def _measure(self, inputs: Inputs, progress: Progress) -> Made:
        place, spacing = self._place(self.trial.job), inputs.recording.info.spacing
        outcome = self._job(place, progress)
        record = json.loads(place.record.read_bytes())
        table = read_table(place.path(f"{place.kind}.csv"), ["frame"])
        flags, box = table.text("flag"), record["settings"]["field"]
        flagged_pct = round(100 * sum(map(bool, flags)) / len(flags), 1)
        codes = Counter(code for flag in flags if flag for code in flag.split("+"))
        doubts = [f"{flagged_pct:g}% of its rows are flagged: {', '.join(codes)}."] * bool(codes)
        trackers = record["settings"].get("points", {}).values()
        facts = {
            "frames": len(set(table.text("frame"))),
            "flagged_pct": flagged_pct,
            "mm_per_px": spacing and spacing.x_mm,
            "field_width_mm": spacing
            and box
            and round((box["right"] - box["left"]) * spacing.x_mm, 1),
            "region": inputs.region and str(inputs.region),
            "labelled_frames": len({label.frame for label in inputs.labels}),
            "trackers": sorted({point["tracker"] for point in trackers}),
            "sha256": record["inputs"][0]["sha256"],
        }
        return Made(
            files=files_of(outcome, place),
            summary=outcome.summary,
            notes=outcome.notes,
            doubts=[*self._other_scale(inputs), *inputs.recording.info.warnings, *doubts],
            facts=facts,
        )

    def _other_scale(self, inputs: Inputs) -> list[str]:
        """Point out a scale in the study that overrides another which the recording states."""
        used = inputs.recording.info.spacing
        if not (used and "mm_per_px" in self.trial.settings):
            return []
        try:
            info = gather(self.trial.path, labels=(), region=inputs.region).recording.info
        except InputError:
            return []
        if info.spacing is None or np.allclose(info.spacing.xy, used.xy, SAME_SCALE):
            return []
        return [
            f"The study's scale, {used.x_mm:.4g} mm a pixel, was used, but {info.spacing_source} "
            f"gives {info.spacing.x_mm:.4g}."
        ]

    def _analyse(self, steps: Steps, table: Path, progress: Progress) -> None:
        trial = self.trial
        if signals := trial.settings.get("signals"):
            settings = trial.section("signal"), self.shared
            steps.run("join", [table, *signals], settings, partial(self._join, table))
            table = self._joined_table()
        reference = trial.settings.get("reference")
        if task := self.cycle_task():
            inputs = filter(None, (table, self.events(), reference))
            steps.run("cycles", inputs, task, partial(self._cycles, task, table, progress))
        if reference:
            steps.run("compare", [table, reference], (), partial(self._compare, table, reference))
        if self.sto:
            steps.run("sto", [table], (), partial(self._sto, table))

    def _join(self, table: Path) -> Made:
        from limbscope.io.traces import TEXT_COLUMNS
        from limbscope.jobs.traces import NOT_SIGNALS, POSITION, load_traces

        rows = load_traces(table, "table").rows.drop(columns="group")
        signals, doubts = signals_at(self.trial, rows["time_s"].to_numpy(float))
        doubts += [
            f"{path.name} does not name its recording, and serves others too."
            for path in self.trial.settings["signals"]
            if path in self.shared and names_no_recording(path)
        ]
        for name, values in signals.items():
            taken = name in (*rows, *TEXT_COLUMNS, "time", "group")
            special = taken or NOT_SIGNALS.fullmatch(name) or POSITION.fullmatch(name)
            rows[f"signal_{name}" if special else name] = values
        # Its record names the recording, by which tables of events and references know it.
        place = Destination(self.output, f"{self.trial.stem}.joined", self.trial.job)
        inputs = [self.trial.path, table, *self.trial.settings["signals"]]
        with place.writing(inputs, self.trial.section("signal")) as files:
            write_table(files.new(f"{place.kind}.csv"), rows)
        return Made(files=[*files.written, place.record], doubts=doubts)

    def _cycles(self, task: "CycleTask", table: Path, progress: Progress) -> Made:
        outcome = task(table, place := self._place("cycles"), progress)
        warnings: Any = outcome.row["warnings"]
        return Made(
            files=files_of(outcome, place),
            summary=outcome.summary,
            notes=[note for note in outcome.notes if note not in warnings],
            doubts=warnings,
            facts={"steps_from": "events" if self.events() else "signal"},
        )

    def _compare(self, table: Path, reference: Path) -> Made:
        from limbscope.jobs.compare.analysis import compare

        result, place = compare(table, reference), self._place("compare")
        with place.writing([table, reference], {}) as files:
            write_table(files.new("compare.csv"), result.table)
            write_table(files.new("compare-pairs.csv"), result.pairs)
        return Made(files=[*files.written, place.record], notes=result.notes)

    def _sto(self, table: Path) -> Made:
        from limbscope.io.exports import write_sto
        from limbscope.jobs.trace_signals import signals_of
        from limbscope.jobs.traces import load_traces

        signals, clock = signals_of(load_traces(table, "table"))
        if clock != "time_s" or not signals:
            return Made(files=[], notes=["It has no measurement against time, so no .sto."])
        times_s, path = next(iter(signals.values())).times_s, self._place("").path("sto")
        # OpenSim refuses a time that repeats, as a scanner's last stamp may.
        rising = np.diff(times_s, prepend=-np.inf) > 0
        columns = {name: signal.values[rising] for name, signal in signals.items()}
        with replacing(path) as scratch:
            write_sto(scratch, self.trial.stem, times_s[rising], columns)
        return Made(files=[path])
