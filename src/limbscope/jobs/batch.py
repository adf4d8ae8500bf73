"""One job over many inputs: each fails alone, and all share one report."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from limbscope.core.progress import Progress, counted, silent
from limbscope.jobs.output import (
    Destination,
    Output,
    distinct_stems,
    write_page,
    write_report,
    writing_into,
)
from limbscope.jobs.runner import Failure, Work, run_here, size_of
from limbscope.report.section import Section

#: With more inputs than this, the report would be too large to hold or to open.
MOST_ON_ONE_PAGE = 100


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
    places = [Destination(output, stem, kind) for stem in distinct_stems(sources)]
    task = partial(_with_own_page, task) if len(sources) > MOST_ON_ONE_PAGE else task
    work = [
        Work(source, partial(task, source, place), size_of(source))
        for source, place in zip(sources, places, strict=True)
    ]
    done: dict[int, Outcome | Failure] = {}
    with writing_into(output.folder), closing(run_here(work, output.jobs, progress)) as results:
        done.update(counted(results, "Files", len(work), progress) if len(work) > 1 else results)
        outcomes = tuple(
            Outcome(source=source, summary=result.message, failed=True)
            if isinstance(result := done[number], Failure)
            else result
            for number, source in enumerate(sources)
        )
        sections = [
            outcome.section or Section(title=place.stem, verdict="failed", summary=outcome.summary)
            for outcome, place in zip(outcomes, places, strict=True)
        ]
        return Batch(outcomes, write_report(output, title, sections))


def _with_own_page(
    task: Task, source: Path, destination: Destination, progress: Progress
) -> Outcome:
    """Move an input's pictures to a page of its own, so that no process holds them all."""
    outcome = task(source, destination, progress)
    if not (outcome.section and destination.output.report):
        return outcome
    from limbscope.report.links import link

    page = write_page(destination.page, destination.stem, [outcome.section])
    notes = (link("Its pictures and tables", page.name), *outcome.section.notes)
    return replace(outcome, section=replace(outcome.section, facts=(), notes=notes, blocks=()))
