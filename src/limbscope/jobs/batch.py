"""One job over many inputs: each fails alone, and all share one report."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from limbscope.core.errors import InputError, naming
from limbscope.core.progress import Progress, counted, silent
from limbscope.jobs.output import Destination, Output, distinct_stems, write_report
from limbscope.report.section import Section

#: Starting a worker costs about a second of imports, so less work than this is done in place.
WORTH_WORKERS_S = 4.0


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What is kept of one input once its files are written.

    `summary` is one line for the terminal, or the error where it `failed`. `row` holds
    the input's cells of any table across inputs.
    """

    source: Path
    summary: str
    failed: bool = False
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    section: Section | None = None
    row: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Batch:
    """The outcomes of a run, in the order of its inputs, and its report."""

    outcomes: tuple[Outcome, ...]
    report: Path | None


#: Reads one input, writes its files and says how it went. It must be picklable.
Task = Callable[[Path, Destination, Progress], Outcome]


def run_batch(
    task: Task,
    sources: Sequence[Path],
    *,
    kind: str,
    title: str,
    output: Output,
    progress: Progress = silent,
) -> Batch:
    """Run `task` on each input, then write the report. An input named twice is done once."""
    sources = list({source.resolve(): source for source in sources}.values())
    work = [
        (source, Destination(output, stem, kind))
        for source, stem in zip(sources, distinct_stems(sources), strict=True)
    ]
    done = _outcomes(task, work, output.jobs or os.cpu_count() or 1, progress)
    outcomes = tuple(counted(done, "Files", len(work), progress) if len(work) > 1 else done)
    sections = [
        outcome.section or Section(title=place.stem, verdict="failed", summary=outcome.summary)
        for outcome, (_, place) in zip(outcomes, work, strict=True)
    ]
    return Batch(outcomes, write_report(output, title, sections))


def _outcomes(
    task: Task, work: Sequence[tuple[Path, Destination]], jobs: int, progress: Progress
) -> Iterator[Outcome]:
    """Work in this process until the inputs that remain would repay starting others."""
    for done, (source, destination) in enumerate(work, 1):
        started = time.perf_counter()
        yield _attempt(task, source, destination, progress)
        rest = work[done:]
        # The first input also pays for the imports, so it says little about the others.
        slow = (time.perf_counter() - started) * len(rest) > WORTH_WORKERS_S
        if jobs > 1 and done > 1 and len(rest) > 1 and slow:
            yield from _in_workers(task, rest, min(jobs, len(rest)))
            return


def _in_workers(
    task: Task, work: Sequence[tuple[Path, Destination]], jobs: int
) -> Iterator[Outcome]:
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    pool = ProcessPoolExecutor(jobs, mp_context=multiprocessing.get_context("spawn"))
    try:
        futures = [pool.submit(_attempt, task, source, place, silent) for source, place in work]
        for future, (source, _) in zip(futures, work, strict=True):
            try:
                yield future.result()
            except BrokenExecutor:
                cause = "a worker process ended, perhaps out of memory. Run again with --jobs 1."
                yield Outcome(source=source, summary=f"{source}: {cause}", failed=True)
    finally:
        pool.shutdown(cancel_futures=True)


def _attempt(task: Task, source: Path, destination: Destination, progress: Progress) -> Outcome:
    try:
        with naming(source):
            return task(source, destination, progress)
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"{source}: {error}. Check the path, its permissions and the disk's free space."
    return Outcome(source=source, summary=message, failed=True)
