"""One task over many inputs: each fails alone, and all share one report."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from limbscope.core.progress import Progress, counted
from limbscope.io.records import Record
from limbscope.report.section import Section
from limbscope.run.folder_report import write_report
from limbscope.run.store import Output, Place
from limbscope.run.tasks import Failure, Work, run_here, size_of

#: With more inputs than this, the report would be too large to hold or to open, so it links them.
MOST_ON_ONE_PAGE = 100


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What is kept of one input once its files are written.

    Attributes
    ----------
    summary
        One line on the result, or the error where it `failed`.
    notes, doubts
        What the user should hear, and why a person should look at it: a sentence each.
    left_out
        Why any of a cohort's bones could not be used, by file.
    facts
        Its cells of the tables across inputs, and what a methods paragraph says of it.
    passing
        What only the same run needs of it, for a result across its inputs.
    reused
        Whether it had been done already.
    """

    source: Path
    summary: str
    failed: bool = False
    notes: Sequence[str] = ()
    doubts: Sequence[str] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict, repr=False)
    files: tuple[Path, ...] = ()
    section: Section | None = field(default=None, repr=False)
    record: Path | None = field(default=None, repr=False)
    passing: Any = field(default=None, repr=False)
    reused: bool = False

    @property
    def recorded(self) -> dict[str, Any]:
        """The part that the result's record keeps."""
        return {k: getattr(self, k) for k in ("summary", "notes", "doubts", "left_out", "facts")}

    @classmethod
    def of(cls, record: Record, source: Path) -> "Outcome":
        """Recall an earlier run's."""
        files = tuple(record.files)
        return cls(source=source, files=files, record=record.path, reused=True, **record.outcome)


@dataclass(frozen=True)
class Batch:
    """The `outcomes` of a run, in the order of its inputs, and its `report`."""

    outcomes: tuple[Outcome, ...]
    report: Path | None


#: Reads one input, writes its files and says how it went. It must be picklable.
Task = Callable[[Path, Place, Progress], Outcome]


def run_batch(
    task: Task, places: Mapping[Path, Place], jobs: int | None, progress: Progress
) -> list[Outcome]:
    """Run `task` on each input, on up to `jobs` processes."""
    task = partial(_without_section, task) if len(places) > MOST_ON_ONE_PAGE else task
    work = [Work(file, partial(task, file, place), size_of(file)) for file, place in places.items()]
    with closing(run_here(work, jobs, progress)) as results:
        done = dict(counted(results, "Files", len(work), progress) if len(work) > 1 else results)
    return [
        Outcome(source=source, summary=result.message, failed=True, facts={"flag": result.code})
        if isinstance(result := done[number], Failure)
        else result
        for number, source in enumerate(places)
    ]


def report_on(
    outcomes: Sequence[Outcome], title: str, output: Output, failed: Sequence[Section] = ()
) -> Path | None:
    """Write the folder's report, with these outcomes in full. With no report asked, only links."""
    shown = {done.record: done.section for done in outcomes if done.section}
    sections = [*shown.values(), *failed] if output.report else []
    report = write_report(output.folder, title, sections, shown)
    return report if output.report else None


def _without_section(task: Task, source: Path, place: Place, progress: Progress) -> Outcome:
    return replace(task(source, place, progress), section=None)
