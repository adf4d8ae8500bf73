"""`limbscope demo`: the three jobs on synthetic files whose truth is known."""

from limbscope.core.progress import Progress, silent
from limbscope.jobs import demo_landmark, demo_muscle, demo_shape
from limbscope.jobs.batch import Batch
from limbscope.jobs.output import Output, write_report


def run_demo(output: Output, *, progress: Progress = silent) -> Batch:
    """Make synthetic scans and bones in `output.folder`, and run each job on them.

    Each outcome's `summary` says how far the result was from the truth.
    """
    outcomes = tuple(job.run(output, progress) for job in (demo_muscle, demo_landmark, demo_shape))
    sections = [outcome.section for outcome in outcomes if outcome.section]
    return Batch(outcomes, write_report(output, "Demo, on synthetic data", sections))
