"""A trial's steps, each skipped where its receipt shows that nothing has changed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from limbscope.core.errors import InputError
from limbscope.io.atomic import replacing
from limbscope.io.provenance import checksum
from limbscope.io.receipts import Receipt, fingerprint, read_receipts, write_receipts
from limbscope.jobs.batch import Outcome
from limbscope.jobs.output import Destination, write_page
from limbscope.report.section import Picture, Verdict


@dataclass(frozen=True, slots=True, kw_only=True)
class TrialOutcome:
    """What is kept of a trial once its files are written.

    Attributes
    ----------
    error
        Why it, or a later step of it, failed; empty if none did.
    reused
        Whether all of it was done already.
    doubts
        Why a person should look at it, a sentence each.
    files
        Its tables, pages and picture, by what they are, as paths from the study's results.
    facts
        Its cells of the table of trials, and what the methods paragraph needs.
    """

    summary: str = ""
    error: str = ""
    reused: bool = False
    doubts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    files: Mapping[str, str] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)

    @property
    def status(self) -> Verdict:
        """How it went, in a word."""
        return "failed" if self.error else "check" if self.doubts else "good"

    @property
    def reasons(self) -> str:
        """Why it failed, or needs a look."""
        return " ".join(filter(None, (self.error, *self.doubts)))


@dataclass(frozen=True, kw_only=True)
class Made:
    """What a step has just written and found."""

    files: Sequence[Path]
    summary: str = ""
    notes: Sequence[str] = ()
    doubts: Sequence[str] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)


class Steps:
    """The steps of one result, whose receipts are in `STEM.done.json`."""

    def __init__(self, destination: Destination) -> None:
        self.folder, self._report = destination.output.folder, destination.output.report
        self._path = destination.path("done.json")
        self._stored = read_receipts(self._path)
        self.done: dict[str, Receipt] = {}
        self.reused = True

    def run(
        self, step: str, inputs: Iterable[Path], settings: object, work: Callable[[], Made]
    ) -> Receipt:
        """Do a step, unless it was done from the same `inputs` and `settings` and is intact."""
        # Taken first, so that an input that changes during the work is seen by the next run.
        key, earlier = fingerprint(inputs, settings), self._stored.get(step)
        enough = earlier and earlier.key == key and earlier.with_report >= self._report
        if not (earlier and enough and earlier.is_intact(self.folder)):
            self.reused = False
            made = work()
            self._stored[step] = Receipt(
                key=key,
                files={f.relative_to(self.folder).as_posix(): checksum(f) for f in made.files},
                with_report=self._report,
                summary=made.summary,
                notes=list(made.notes),
                doubts=list(made.doubts),
                facts=dict(made.facts),
            )
            self._save([earlier] if earlier else [])
        self.done[step] = self._stored[step]
        return self.done[step]

    def finish(self) -> None:
        """Remove the files of steps that the study no longer asks for."""
        if dropped := [self._stored.pop(step) for step in self._stored.keys() - self.done.keys()]:
            self._save(dropped)

    def _save(self, replaced: Sequence[Receipt]) -> None:
        """Delete what only the replaced receipts list: it would pass for part of this result."""
        kept = {name for receipt in self._stored.values() for name in receipt.files}
        for receipt in replaced:
            for name, written in receipt.files.items():
                path = (self.folder / name).resolve()
                ours = path.is_relative_to(self.folder.resolve()) and path.is_file()
                if ours and name not in kept and checksum(path) == written:
                    path.unlink()
        write_receipts(self._path, self._stored)

    def outcome(self, files: Mapping[str, Path], error: str = "") -> TrialOutcome:
        """Sum up the steps that are done. Of `files`, only those that they wrote are kept."""
        done = self.done.values()
        written = {self.folder / name for receipt in done for name in receipt.files}
        return TrialOutcome(
            summary="; ".join(filter(None, (receipt.summary.rstrip(".") for receipt in done))),
            error=error,
            reused=self.reused and not error,
            doubts=tuple(doubt for receipt in done for doubt in receipt.doubts),
            notes=tuple(note for receipt in done for note in receipt.notes),
            files={
                what: f"{self.folder.name}/{path.name}"
                for what, path in files.items()
                if path in written
            },
            facts={name: fact for receipt in done for name, fact in receipt.facts.items()},
        )


def files_of(outcome: Outcome, destination: Destination) -> list[Path]:
    """List a job's files, after writing its own page; raise if it failed."""
    if outcome.failed:
        raise InputError(outcome.summary)
    files = [*outcome.files, destination.record]
    if outcome.section and destination.output.report:
        files.append(write_page(destination.page, destination.stem, [outcome.section]))
        pictures = (block for block in outcome.section.blocks if isinstance(block, Picture))
        if scan := next((p for p in pictures if p.media_type == "image/jpeg"), None):
            files.append(destination.path(f"{destination.kind}.jpg"))
            with replacing(files[-1]) as scratch:
                scratch.write_bytes(scan.data)
    return files
