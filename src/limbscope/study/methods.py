"""The methods paragraph: what a study really ran, with the sources of the methods."""

from collections.abc import Iterator, Sequence

from limbscope.analyses import JOBS
from limbscope.analyses.base import Facts, counted_as, spanning
from limbscope.analyses.compare import Compare
from limbscope.analyses.cycles import Cycles
from limbscope.core.version import VERSION
from limbscope.study.keys import RECORDING_JOBS
from limbscope.study.plan import Trial
from limbscope.study.trials import TrialOutcome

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


def methods(trials: Sequence[Trial], outcomes: Sequence[TrialOutcome]) -> list[str]:
    """Give the paragraph, and then each source that it cites."""
    done = [pair for pair in zip(trials, outcomes, strict=True) if pair[1].facts]
    people = {trial.person for trial, _ in done}
    whose = "" if "" in people or not done else f" of {counted_as(len(people), 'person', 'people')}"
    sentences = [f"limbscope {VERSION} was used on {counted_as(len(done), 'trial')}{whose}."]
    if failed := len(trials) - len(done):
        sentences.append(f"A further {counted_as(failed, 'trial')} could not be analysed.")
    by_job = {job: [o.facts for trial, o in done if trial.job == job] for job in JOBS}
    parts = [(JOBS[job].load().methods, by_job[job]) for job in RECORDING_JOBS]
    parts.append((_recordings, [facts for job in RECORDING_JOBS for facts in by_job[job]]))
    parts.append((Cycles.methods, [o.facts for _, o in done if "cycles" in o.files]))
    parts.append((Compare.methods, [o.facts for _, o in done if "agreement" in o.files]))
    parts += [(JOBS[job].load().methods, by_job[job]) for job in JOBS if job not in RECORDING_JOBS]
    sentences += [sentence for describe, facts in parts if facts for sentence in describe(facts)]
    paragraph = " ".join(sentences)
    return [paragraph, *(source for key, source in SOURCES.items() if f"({key})" in paragraph)]


def _recordings(trials: Facts) -> Iterator[str]:
    if scales := [facts["mm_per_px"] for facts in trials if facts["mm_per_px"]]:
        yield f"A pixel was {spanning(scales, '.3g')} mm wide."
    if joined := sum(facts["joined"] for facts in trials):
        yield f"In {counted_as(joined, 'trial')}, signals were interpolated linearly to the frames."
    shares = spanning((facts["flagged_pct"] for facts in trials), "g")
    yield (
        f"Of each recording's rows, {shares}% were flagged as doubtful and left out of its summary."
    )
