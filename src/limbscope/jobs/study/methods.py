"""The methods paragraph: what a study really ran, with the sources of the methods."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from limbscope.core.version import VERSION
from limbscope.jobs.study.plan import Trial
from limbscope.jobs.study.steps import TrialOutcome

Done = Sequence[tuple[Trial, TrialOutcome]]

SOURCES = {
    "Donse": "Donse D. A deep learning approach to (semi-) automatically track bone movement in "
    "ultrasound images of patients with a unilateral transtibial prosthesis. Delft University of "
    "Technology.",
    "Grant et al. 2020": "Grant TM, Diamond LE, Pizzolato C, Killen BA, Devaprakash D, Kelly L, "
    "Maharaj JN, Saxby DJ (2020). Development and validation of statistical shape models of the "
    "primary functional bone segments of the foot. PeerJ 8:e8397. doi:10.7717/peerj.8397",
    "Ramu et al. 2022": "Ramu SM, Chatzistergos P, Chockalingam N, Arampatzis A, Maganaris C "
    "(2022). Automated method for tracking human muscle architecture on ultrasound scans during "
    "dynamic tasks. Sensors 22:6498. doi:10.3390/s22176498",
}
MUSCLE_METHODS = {
    "auto": "by limbscope's automatic method, in which neural networks choose the aponeuroses, "
    "the power spectrum between them gives the fascicles' direction, and optical flow links the "
    "frames of a video",
    "distortion": "by the distortion-based method (Ramu et al. 2022)",
    "tracking": "by feature tracking (Ramu et al. 2022)",
    "detection": "by feature detection (Ramu et al. 2022)",
}
TRACKERS = {
    "bone": "following the bone's crest and shadow from labelled frames",
    "tissue": "matching the tissue's texture from labelled frames",
    "model": "with a trained network",
}
ICC_MODELS = {
    "agreement": "two-way, absolute agreement",
    "consistency": "two-way, consistency",
    "one-way": "one-way",
}


def methods(trials: Sequence[Trial], outcomes: Sequence[TrialOutcome]) -> list[str]:
    """Give the paragraph, and then each source that it cites."""
    done = [pair for pair in zip(trials, outcomes, strict=True) if pair[1].facts]
    people = {trial.person for trial, _ in done}
    whose = "" if "" in people or not done else f" of {_count(len(people), 'person', 'people')}"
    sentences = [f"limbscope {VERSION} was used on {_count(len(done), 'trial')}{whose}."]
    if failed := len(trials) - len(done):
        sentences.append(f"A further {_count(failed, 'trial')} could not be analysed.")
    for job in (_muscle, _landmark, _recordings, _steps, _references, _models, _fits):
        sentences += job(done)
    paragraph = " ".join(sentences)
    return [paragraph, *(source for key, source in SOURCES.items() if f"({key})" in paragraph)]


def _count(number: int, one: str, several: str = "") -> str:
    return f"{number} {one if number == 1 else several or f'{one}s'}"


def _span(values: Iterable[float], form: str) -> str:
    found = sorted(values)
    return " to ".join(dict.fromkeys(format(value, form) for value in (found[0], found[-1])))


def _muscle(done: Done) -> Iterator[str]:
    own = [(trial, outcome) for trial, outcome in done if trial.job == "muscle"]
    used = Counter(trial.settings.get("muscle.method", "auto") for trial, _ in own)
    for method, count in used.items():
        yield (
            "Fascicle length, pennation and muscle thickness were measured in "
            f"{_count(count, 'recording')} {MUSCLE_METHODS[method]}."
        )
    if own:
        yield (
            "Fascicles were taken to be straight, and were extended beyond the picture where "
            "needed; pennation is to the deep aponeurosis."
        )
    if corrected := sum(bool(outcome.facts["labelled_frames"]) for _, outcome in own):
        yield f"Labels were given for {corrected} of these."
    if elastic := sum("mtu.file" in trial.settings for trial, _ in own):
        yield (
            f"In {elastic}, series elastic length was taken as the muscle-tendon length less the "
            "fascicle's length times the cosine of its pennation."
        )


def _landmark(done: Done) -> Iterator[str]:
    own = [outcome.facts for trial, outcome in done if trial.job == "landmark"]
    used = Counter(tracker for facts in own for tracker in facts["trackers"])
    for tracker, count in used.items():
        yield f"Landmarks were tracked in {_count(count, 'recording')}, {TRACKERS[tracker]}."
    if own:
        labelled = _span((facts["labelled_frames"] for facts in own), "d")
        yield f"The number of labelled frames in a recording was {labelled}."


def _recordings(done: Done) -> Iterator[str]:
    own = [outcome.facts for _, outcome in done if "flagged_pct" in outcome.facts]
    if scales := [facts["mm_per_px"] for facts in own if facts["mm_per_px"]]:
        yield f"A pixel was {_span(scales, '.3g')} mm wide."
    if joined := sum(".joined." in outcome.files.get("frames", "") for _, outcome in done):
        yield f"In {_count(joined, 'trial')}, signals were interpolated linearly to the frames."
    if own:
        shares = _span((facts["flagged_pct"] for facts in own), "g")
        yield (
            f"Of each recording's rows, {shares}% were flagged as doubtful and left out of its "
            "summary."
        )


def _references(done: Done) -> Iterator[str]:
    if compared := sum("agreement" in outcome.files for _, outcome in done):
        yield f"In {_count(compared, 'trial')}, unflagged rows were compared with a reference."


def _steps(done: Done) -> Iterator[str]:
    if not any("steps_from" in outcome.facts for _, outcome in done):
        return
    from limbscope.stats.cycles import CycleOptions

    analyses: Counter[tuple[CycleOptions, str]] = Counter()
    for trial, outcome in done:
        if source := outcome.facts.get("steps_from"):
            given = trial.section("cycles")
            known = given.keys() & CycleOptions.__dataclass_fields__.keys()
            source = "force" if given.get("force") else source
            analyses[CycleOptions(**{key: given[key] for key in known}), source] += 1
    for (options, source), count in analyses.items():
        where = {"events": "at given events", "force": "at the contacts of a force signal"}
        part = "step" if options.phase == "whole" else f"step's {options.phase} phase"
        outliers = (
            f"after samples whose {options.outliers} had a z-score of {options.z_limit:g} or more "
            "were removed, "
        ) * (options.outliers != "none")
        yield (
            f"In {_count(count, 'trial')}, steps were cut "
            f"{where.get(source, 'where the signal repeats')} and analysed as for the tibia in a "
            f"socket (Donse): {outliers}each {part} was resampled to {options.points} points; the "
            f"first and last steps were {'kept' if options.keep_ends else 'left out'}, flagged "
            f"rows were {'used' if options.keep_flagged else 'treated as gaps'}, and repeatability "
            f"is the ICC ({ICC_MODELS[options.icc_model]}, "
            f"{'single step' if options.icc_single else 'mean of k steps'})."
        )


def _models(done: Done) -> Iterator[str]:
    built = [(trial, outcome.facts) for trial, outcome in done if trial.job == "build"]
    for name, (trial, facts) in {facts["model"]: (trial, facts) for trial, facts in built}.items():
        size = "kept apart from" if trial.settings.get("build.size_separate") else "included in"
        yield (
            f"A statistical shape model, '{name}', was built by non-rigid registration and "
            f"principal component analysis (Grant et al. 2020), with size {size} the modes: "
            f"{facts['model_summary']}."
        )
        if "validation" in facts:
            yield f"It was validated on {facts['validation']}."


def _fits(done: Done) -> Iterator[str]:
    kinds = Counter(
        (
            Path(trial.settings["fit.model"]).name,
            outcome.facts["target"],
            trial.settings.get("fit.modes"),
            bool(trial.settings.get("fit.refine")),
        )
        for trial, outcome in done
        if trial.job == "fit"
    )
    for (model, target, modes, refined), count in kinds.items():
        yield (
            f"The shape model '{model}' was fitted (Grant et al. 2020) to the {target} of "
            f"{_count(count, 'bone')}, with {'all' if modes is None else modes} of its modes"
            f"{', and then refined' * refined}."
        )
