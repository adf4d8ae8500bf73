"""All that can be known to be wrong with a study before any picture is read."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from limbscope.core.errors import InputError, naming
from limbscope.core.progress import Progress, counted
from limbscope.io.events import EVENT_COLUMNS, c3d_events, table_events
from limbscope.io.recordings import open_recording
from limbscope.io.signals import read_signal
from limbscope.io.study import Problems
from limbscope.io.tables import read_table
from limbscope.jobs.inputs import Inputs, require_told_apart
from limbscope.jobs.study.bones import FitTask, cohorts
from limbscope.jobs.study.plan import MODELS, PER_TRIAL, RECORDING_JOBS, Study, Trial
from limbscope.jobs.study.recordings import RecordingTask
from limbscope.jobs.study.signals import signals_at

#: The settings whose file may hold the rows of several recordings.
TABLES = ("labels", "events", "reference", "signals")


def recording_tasks(study: Study, *, report: bool) -> dict[int, RecordingTask]:
    """Give the task of each recording, by its trial's place in the study."""
    users, output = _users(study.trials), study.trial_output(report=report)
    return {
        place: RecordingTask(
            trial,
            output,
            tuple(table for key, table in _tables(trial) if len(users[key, table]) > 1),
            "sto" in study.export,
        )
        for place, trial in enumerate(study.trials)
        if trial.job in RECORDING_JOBS
    }


def check(study: Study, results: Sequence[Path], progress: Progress) -> dict[int, str]:
    """Check a study, whose own files will be `results`; say which recordings will not open.

    Those fail alone, since no change to the study can mend a damaged file.

    Raises
    ------
    InputError
        With a list of everything else that is wrong.
    """
    problems, damaged = Problems(), {}
    tasks, built = recording_tasks(study, report=False), cohorts(study.trials)
    shared = _Shared(study, results)
    with problems.noting(study.path.name):
        shared.require_kept(study.path, study.sheet)
    trials = counted(enumerate(study.trials), "Checking", len(study.trials), progress)
    for place, trial in trials:
        with problems.noting(f"{study.sheet.name}: line {trial.line}"):
            for file in (trial.path, *trial.files()):
                _require_there(file)
                shared.require_kept(file)
            if trial.job == "fit":
                shared.check_fit(trial, built)
            elif place in tasks and (damage := _check_recording(tasks[place], shared)):
                damaged[place] = damage
    for (key, table), recordings in _users(study.trials).items():
        with problems.noting(key):
            if len(recordings) > 1 and table.is_file():
                require_told_apart(table, list(recordings))
                if key == "reference":
                    _require_named(table, len(recordings))
    for name, places in built.items():
        with problems.noting(f"the model '{name}'"):
            _check_cohort([study.trials[place] for place in places])
    problems.raise_any(study.path)
    return damaged


def _tables(trial: Trial) -> Iterator[tuple[str, Path]]:
    for key in TABLES:
        given = trial.settings.get(key, ())
        yield from ((key, table) for table in (given if isinstance(given, tuple) else [given]))


def _users(trials: Sequence[Trial]) -> dict[tuple[str, Path], dict[Path, None]]:
    """List the recordings that each table is given to."""
    users: dict[tuple[str, Path], dict[Path, None]] = {}
    for trial in trials:
        for entry in _tables(trial):
            users.setdefault(entry, {})[trial.path] = None
    return users


def _require_there(file: Path) -> None:
    try:
        file.stat()
    except (OSError, ValueError) as error:
        raise InputError(
            f"{file}: there is no such file. Paths start from the folder of the file that they "
            "are written in."
        ) from error


def _require_named(reference: Path, count: int) -> None:
    from limbscope.io.traces import read_traces

    if "file" not in read_traces(reference, lambda: None):
        raise InputError(
            f"{reference} is given to {count} recordings, and does not say whose each row is. "
            "Add a file column, or give each trial its own."
        )


class _Shared:
    """The checks of what many trials have in common, each made once."""

    def __init__(self, study: Study, results: Sequence[Path]) -> None:
        self._study, self._seen = study, set[object]()
        self._results = {path.resolve() for path in results}
        self._folders = [(study.folder / name).resolve() for name in (PER_TRIAL, MODELS)]

    def is_new(self, *thing: object) -> bool:
        """Tell whether this has not been asked about before."""
        new = thing not in self._seen
        self._seen.add(thing)
        return new

    def require_kept(self, *files: Path) -> None:
        """Refuse an input that the run would write over."""
        for file in files:
            real = file.resolve()
            if real in self._results or any(map(real.is_relative_to, self._folders)):
                raise InputError(
                    f"{file} lies where the results are written. Move it, or choose another "
                    "folder for them."
                )

    def check_fit(self, trial: Trial, built: Mapping[str, object]) -> None:
        """Load a fit's model and marker map."""
        from limbscope.jobs.shape.inputs import read_marker_map

        if (model := trial.settings.get("fit.model")) is None:
            raise InputError(
                'a fit needs a model. Under [fit], write model = "talus", a file, or the name of '
                "a model that this study builds."
            )
        if trial.path.is_dir():
            raise InputError(f"{trial.path} is a folder. Give each bone a row.")
        if self.is_new("fit", repr(options := trial.section("fit"))):
            read_marker_map(options.get("marker_map"))
            if model not in built:
                run = FitTask(trial, self._study.trial_output(report=False), model).fit_run()
                run.loaded().fitter.freedom(options.get("modes"))


def _check_recording(task: RecordingTask, shared: _Shared) -> str:
    """Raise what is wrong with a recording's settings; return why it will not open, if so."""
    trial = task.trial
    try:
        open_recording(trial.path)
    except (InputError, OSError) as error:
        return str(error)
    with naming(trial.path):
        inputs = task.inputs()
        (_check_muscle if trial.job == "muscle" else _check_landmark)(task, inputs, shared)
        if trial.settings.get("signals"):
            signals_at(trial, inputs.recording.info.times_s)
        _check_events(task)
        if (reference := trial.settings.get("reference")) and shared.is_new(reference):
            from limbscope.io.traces import read_traces

            read_traces(reference, lambda: inputs.recording.info.times_s)
    return ""


def _check_muscle(task: RecordingTask, inputs: Inputs, shared: _Shared) -> None:
    info = inputs.recording.info
    if info.spacing is None:
        raise InputError("it states no pixel size. Give its mm_per_px, in the sheet or the study.")
    if task.trial.section("mtu") and (muscle_tendon := task.muscle_tendon()):
        if shared.is_new(muscle_tendon, task.trial.path) and not shared.is_new(muscle_tendon):
            raise InputError("its muscle-tendon length is another recording's too. Give its own.")
        muscle_tendon.lengths_mm(info, range(info.n_frames))


def _check_landmark(task: RecordingTask, inputs: Inputs, shared: _Shared) -> None:
    from limbscope.io.tracker_model import read_model
    from limbscope.jobs.landmark.tracking import labels_by_point, placement_of

    model = task.trial.settings.get("landmark.model")
    if not (model or labels_by_point(inputs.labels)):
        raise InputError("it has no labelled landmark. Give its labels, or a landmark.model.")
    if model and shared.is_new(model):
        read_model(model)
    placement_of(inputs, task.placement())


def _check_events(task: RecordingTask) -> None:
    if not ((cycles := task.cycle_task()) and (path := task.events())):
        return
    source = cycles.events
    for channel in filter(None, (*source.force, source.trigger)):
        read_signal(path, channel)
    with naming(path):
        if source.force:
            return
        if path.suffix.lower() == ".c3d":
            c3d_events(path, source.side)
        elif table := read_table(path, EVENT_COLUMNS).rows_for(task.trial.path):
            table_events(table, source.side, prefer_frames=False)
        else:
            raise InputError(f"it has no events for {task.trial.file}. Check its file column.")


def _check_cohort(trials: Sequence[Trial]) -> None:
    first = trials[0]
    if len({trial.path.resolve() for trial in trials}) < max(len(trials), 2):
        raise InputError("it needs two or more bones, each on one row. Check their build.name.")
    for trial in trials:
        if trial.path.is_dir():
            raise InputError(f"{trial.path} is a folder. Give each bone a row.")
        if trial.section("build") | {"name": ""} != first.section("build") | {"name": ""}:
            raise InputError(
                f"lines {first.line} and {trial.line} differ in its settings. Make them the same."
            )
        if bool(trial.person) != bool(first.person):
            raise InputError(
                f"only one of lines {first.line} and {trial.line} has a person. Give every bone "
                "its person, or none."
            )
