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
from limbscope.jobs.review_analyses import ANALYSES, Analysis, Shown
from limbscope.jobs.review_catalogue import RecordingEntry
from limbscope.jobs.review_exports import Export, export
from limbscope.jobs.review_files import Annotations, RecordingFiles
from limbscope.jobs.review_saved import JOBS, Job, find_saved
from limbscope.review.frames import FrameStore
from limbscope.review.worker import StoppedError, Worker

T = TypeVar("T")

DOING = {"muscle": "Measuring", "landmark": "Tracking"}
#: A recording that no page has asked about for this long is not being looked at.
WATCHED_S = 5.0
#: Numbers each result that is shown, so that a page can tell when to fetch it again.
_STAMPS = itertools.count(1)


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
        self._changes = 0
        self.frames = FrameStore(self.files.recording, self._is_idle)
        # Reading a long table must not hold up the first picture.
        self.worker.submit("", self._load_saved)

    def current(self) -> Annotations:
        """Give the labels, events and settings as they are on disk."""
        with self._lock:
            return self.files.current()

    def edit(self, change: Callable[[RecordingFiles], T]) -> T:
        """Save an edit, and start on each result that it affects."""
        with self._lock:
            before = self.files.current().inputs
            answer = change(self.files)
            after = self.files.current().inputs
            self._changes += 1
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
            analysis = self.slots[job].analysis
            analysis.options = {key: options.get(key, old) for key, old in analysis.options.items()}
            self._changes += 1
            self.worker.submit(DOING[job], partial(self._bring_up_to_date, job, afresh=True))
            self._save_soon()

    def export(self, job: Job, what: Export, folder: Path) -> Future[Path]:
        """Start making a file to download, from the labels and settings of that moment."""

        def make() -> Path:
            inputs, slot = self._bring_up_to_date(job, afresh=True), self.slots[job]
            if slot.error or not (slot.shown and slot.shown.write):
                raise InputError(slot.error or "There is no result yet.")
            write, progress = slot.shown.write, self.worker.progress
            return export(what, job, write, self.entry, inputs, folder, progress)

        return self.worker.submit("Preparing the download", make)

    def close(self) -> None:
        """End long work, save what results there are, and delete temporary files."""
        unsaved = self.worker.status is not None and self._changes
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
            if not (saved := find_saved(self.entry, job)):
                continue
            options = slot.analysis.options
            slot.analysis.options = {key: saved.settings.get(key, options[key]) for key in options}
            slot.unlike = tuple(saved.unlike(self.entry, inputs))
            slot.saved_scale = saved.settings.get("mm_per_px")
            key = slot.analysis.key(inputs) if saved.fresh else None
            with suppress(InputError):
                about = saved.settings.get("points", {})
                slot.show(Shown(columns=saved.columns(), key=key, about=about))

    def _bring_up_to_date(self, job: Job, *, afresh: bool = False) -> Inputs:
        """Give the inputs that the result is now of. `afresh` replaces one that was only read."""
        inputs, slot = self.current().inputs, self.slots[job]
        slot.error = ""
        if slot.is_current(inputs) and slot.shown and (slot.shown.write or not afresh):
            return inputs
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
        return inputs

    def _save_soon(self) -> None:
        self.worker.submit("", partial(self._save, self._changes))

    def _save(self, changes: int) -> None:
        """Put the results where the command line would, unless a later edit will do so."""
        for job, slot in self.slots.items():
            # The record takes the files' checksums, so no edit may come between.
            with self._lock:
                inputs, shown = self.files.current().inputs, slot.shown
                if changes != self._changes or not (shown and shown.write):
                    continue
                saved, destination = find_saved(self.entry, job), self.entry.destination(job)
                slot.unlike = tuple(saved.unlike(self.entry, inputs)) if saved else ()
                if slot.unlike or not slot.is_current(inputs):
                    continue
                try:
                    destination.claim(self.entry.path, f"{job}.csv")
                    shown.write(inputs, destination, self.worker.progress, False)
                    slot.save_error = ""
                except (InputError, OSError) as error:
                    slot.save_error = str(error)
