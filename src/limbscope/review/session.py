"""One open recording: its files, its results and the work that keeps the two in step."""

import itertools
import logging
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from limbscope.core.errors import InputError
from limbscope.jobs.inputs import Inputs
from limbscope.jobs.review.analyses import ANALYSES, Analysis, Shown
from limbscope.jobs.review.catalogue import RecordingEntry
from limbscope.jobs.review.exports import Export, export
from limbscope.jobs.review.files import Annotations, RecordingFiles
from limbscope.jobs.review.saved import JOBS, Job, Saved, find_saved
from limbscope.review.frames import FrameStore
from limbscope.review.worker import StoppedError, Worker

T = TypeVar("T")

DOING = {"muscle": "Measuring", "landmark": "Tracking"}
#: A recording that no page has asked about for this long is not being looked at.
WATCHED_S = 5.0
#: A result is written this long after it is worked out, so that it reaches the page first.
SAVE_AFTER_S = 0.3
#: Numbers each result that is shown, so that a page can tell when to fetch it again.
_STAMPS = itertools.count(1)
#: Two recordings may share a file, so only one edit is made at a time.
_EDITING = threading.Lock()


@dataclass
class Slot:
    """A job's result, or why it has none.

    `unlike` names what went into the saved result that the page would not use. Such a result is
    never replaced. `saved_scale` is its pixel size.
    """

    analysis: Analysis
    shown: Shown | None = None
    stamp: int = 0
    error: str = ""
    save_error: str = ""
    unlike: tuple[str, ...] = ()
    saved_scale: list[float] | None = None

    def show(self, shown: Shown | None) -> None:
        """Put a result on the page."""
        self.shown, self.stamp, self.error = shown, next(_STAMPS), ""

    def show_saved(self, saved: Saved, inputs: Inputs) -> None:
        """Put a result from the disk on the page, and take over its options."""
        columns, about = saved.columns(), saved.settings.get("points", {})
        self.analysis.take_options(saved.settings)
        self.saved_scale = saved.settings.get("mm_per_px")
        fresh = saved.fresh and (self.unlike or saved.has_units_of(columns, inputs.recording.info))
        key = self.analysis.key(inputs) if fresh else None
        self.show(Shown(columns=columns, key=key, about=about))

    def is_current(self, inputs: Inputs) -> bool:
        """Tell whether the result is that of these labels and settings."""
        return self.shown is not None and self.shown.key == self.analysis.key(inputs)


class Session:
    """Shared by every tab that shows the recording."""

    def __init__(self, entry: RecordingEntry, root: Path) -> None:
        self.entry, self.files = entry, RecordingFiles(entry, root)
        self.worker, self._lock = Worker(), threading.RLock()
        self.slots = {job: Slot(ANALYSES[job](entry.path, self.worker.progress)) for job in JOBS}
        self.opened, self.watched_at = next(_STAMPS), time.monotonic()
        self._changes, self._changed = 0, threading.Condition(self._lock)
        self.frames = FrameStore(self.files.recording, self._is_idle)
        # Reading a long table must not hold up the first picture.
        self.worker.submit("", self._load_saved)

    def current(self) -> Annotations:
        """Give the labels, events and settings as they are on disk."""
        with self._lock:
            return self.files.current()

    def edit(self, change: Callable[[RecordingFiles], T]) -> T:
        """Save an edit, and start on each result that it affects."""
        with self._lock, _EDITING:
            before = self.files.current().inputs
            answer = change(self.files)
            after = self.files.current().inputs
            for job, slot in self.slots.items():
                key, labels = slot.analysis.key, slot.analysis.labels
                clicked = labels(before) != labels(after)
                if key(before) != key(after) and (slot.shown or slot.error or clicked):
                    self.worker.submit(DOING[job], partial(self._bring_up_to_date, job))
            self._save_soon()
        return answer

    def run(self, job: Job, options: Mapping[str, Any]) -> None:
        """Start a job, with these options from now on."""
        with self._lock:
            self.slots[job].analysis.take_options(options)
            self.worker.submit(DOING[job], partial(self._bring_up_to_date, job, afresh=True))
            self._save_soon()

    def export(self, job: Job, what: Export, folder: Path) -> Future[Path]:
        """Start making a file to download, from the labels and settings of that moment."""

        def make() -> Path:
            now, slot = self._bring_up_to_date(job, afresh=True), self.slots[job]
            if slot.error or not (slot.shown and slot.shown.write):
                raise InputError(slot.error or "There is no result yet.")
            write, progress = slot.shown.write, self.worker.progress
            return export(what, job, write, self.entry, now, folder, progress)

        return self.worker.submit("Preparing the download", make)

    def close(self) -> None:
        """End long work, save what results there are, and delete temporary files."""
        unsaved = self.worker.status is not None
        self.worker.stop()
        if unsaved:
            self._save_soon()
        self.worker.close()
        self.frames.close()
        for slot in self.slots.values():
            slot.analysis.close()

    def _is_idle(self) -> bool:
        return self.worker.status is None and time.monotonic() - self.watched_at < WATCHED_S

    def _load_saved(self) -> None:
        inputs = self.current().inputs
        for job, slot in self.slots.items():
            saved = find_saved(self.entry, job)
            slot.unlike = self._unlike(job, saved, inputs)
            if saved:
                with suppress(InputError):
                    slot.show_saved(saved, inputs)
            if job == self.entry.job:
                slot.analysis.take_options(self.entry.options)

    def _unlike(self, job: Job, saved: Saved | None, inputs: Inputs) -> tuple[str, ...]:
        if job == self.entry.job:
            return self.entry.unlike  # A study says how its results are made.
        return tuple(saved.unlike(self.entry, inputs)) if saved else ()

    def _bring_up_to_date(self, job: Job, *, afresh: bool = False) -> Annotations:
        """Give the files that the result is now of. `afresh` replaces one that was only read."""
        now, slot = self.current(), self.slots[job]
        inputs, slot.error = now.inputs, ""
        if slot.is_current(inputs) and slot.shown and (slot.shown.write or not afresh):
            return now
        try:
            nothing = job == "landmark" and not afresh and not slot.analysis.labels(inputs)
            slot.show(None if nothing else slot.analysis.run(inputs))
        except StoppedError:
            raise
        except (InputError, OSError) as error:
            slot.error = str(error)
        except Exception as error:
            logging.getLogger(__name__).exception("%s: the %s job failed.", self.entry.path, job)
            slot.error = f"This is a fault in limbscope: {error!r}. Your edits are saved."
        return now

    def _save_soon(self) -> None:
        with self._changed:
            self._changes += 1
            self._changed.notify_all()
            self.worker.submit("", partial(self._save, self._changes))

    def _save(self, changes: int) -> None:
        """Put the results where the command line would, unless a later edit will do so."""
        with self._changed:
            if self._changed.wait_for(lambda: changes != self._changes, SAVE_AFTER_S):
                return
        for job, slot in self.slots.items():
            now, shown = self.current(), slot.shown
            if not (shown and shown.write and slot.is_current(now.inputs)):
                continue
            slot.unlike = self._unlike(job, find_saved(self.entry, job), now.inputs)
            if slot.unlike:
                continue
            destination = self.entry.destination(job)
            try:
                destination.claim(self.entry.path, f"{job}.csv")
                shown.write(now.inputs, destination, self.worker.progress, False)
                slot.save_error = ""
            except (InputError, OSError) as error:
                slot.save_error = str(error)
                continue
            if not slot.is_current(self.current().inputs):
                # An edit came meanwhile, so the record may vouch for labels that were not used.
                destination.path(f"{job}.csv").unlink()
                destination.record.unlink()
