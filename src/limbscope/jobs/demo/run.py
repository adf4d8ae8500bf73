"""`limbscope demo`: the three jobs on synthetic files whose truth is known."""

from dataclasses import replace

from limbscope.core.progress import Progress, silent
from limbscope.io.provenance import made_from
from limbscope.jobs.batch import Batch
from limbscope.jobs.demo import landmark, muscle, shape
from limbscope.jobs.output import Output, write_report


def run_demo(output: Output, *, progress: Progress = silent) -> Batch:
    """Make synthetic scans and bones in `output.folder`, and run each job on them.

    Each outcome's `summary` says how far the result was from the truth.
    """
    # A model in the folder is replaced only if an earlier demo made it.
    bones = (output.folder / "inputs").glob("*/*.stl")
    if any(made_from(output.folder / "model.json", bone) for bone in bones):
        output = replace(output, overwrite=True)
    outcomes = tuple(job.run(output, progress) for job in (muscle, landmark, shape))
    sections = [outcome.section for outcome in outcomes if outcome.section]
    return Batch(outcomes, write_report(output, "Demo, on synthetic data", sections))
