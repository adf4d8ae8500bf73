"""Where results go, under what names, and what they may replace."""

import errno
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from limbscope.core.errors import InputError
from limbscope.io.atomic import clear_scratch, flush, replacing, scratch_for
from limbscope.io.provenance import made_from, write_record
from limbscope.report.section import Section

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)

# Each input of a batch claims its files, and their folder may hold thousands.
_clear_once = cache(clear_scratch)


@dataclass(frozen=True, slots=True)
class Output:
    """How a run writes. `jobs` is the most processes that it may use; None is one a core."""

    folder: Path = Path("limbscope-results")
    report: bool = True
    overwrite: bool = False
    jobs: int | None = None


def distinct_stems(sources: Sequence[Path]) -> list[str]:
    """Name each input by its stem, with its folders' names (then its ending) where they clash.

    Letter case does not tell two names apart, since many disks ignore it.
    """
    paths = [source.absolute() for source in sources]
    stems = [path.name if path.is_dir() else path.stem for path in paths]

    def clashing() -> list[int]:
        counts = Counter(stem.casefold() for stem in stems)
        return [i for i, stem in enumerate(stems) if counts[stem.casefold()] > 1]

    neighbours = Counter((path.parent, path.stem.casefold()) for path in paths)
    for i in clashing():
        if neighbours[paths[i].parent, paths[i].stem.casefold()] > 1:
            stems[i] = paths[i].name
    for depth in range(max((len(path.parents) for path in paths), default=0)):
        for i in clashing():
            if depth < len(paths[i].parents) and (folder := paths[i].parents[depth].name):
                stems[i] = f"{folder}_{stems[i]}"
    for i in clashing():
        stems[i] += f"_{i + 1}"
    return stems


@dataclass(frozen=True, slots=True)
class Destination:
    """The files of one result: `STEM.KIND.json`, its record, and others named `STEM.*`.

    An empty `kind` is for a model (`model.json`), which no run replaces unless told to.
    """

    output: Output
    stem: str
    kind: str

    def path(self, ending: str) -> Path:
        """Give the place of `STEM.ending`."""
        return self.output.folder / f"{self.stem}.{ending}"

    @property
    def record(self) -> Path:
        """The place of the JSON record."""
        return self.path(f"{self.kind}.json" if self.kind else "json")

    @property
    def page(self) -> Path:
        """The place of its own report, in a run too large for one page."""
        return self.path(f"{self.kind}.html")

    def claim(self, source: Path | None, *endings: str) -> None:
        """Refuse, before any work, to replace these files unless they are `source`'s own."""
        for folder in filter(Path.is_dir, (self.output.folder, *map(self.path, endings))):
            _clear_once(folder)
        there = [path for path in (*map(self.path, endings), self.record) if path.exists()]
        if not there or self.output.overwrite:
            return
        if not (self.kind and source and made_from(self.record, source)):
            what = "is the result of another input" if self.kind else "is there already"
            raise InputError(
                f"{there[0]} {what}. Choose another folder with --out, or pass --overwrite."
            )

    @contextmanager
    def writing(
        self, inputs: Sequence[Path], settings: Mapping[str, object]
    ) -> Iterator["StagedFiles"]:
        """Stage files, and put them in place with their record once all are written.

        `inputs` starts with the file that the result is named after.
        """
        with ExitStack() as stack:
            staged = StagedFiles(self, stack, tuple(inputs))
            yield staged
            names = [path.name for path in staged.written]
            kind, record = self.kind or self.stem, stack.enter_context(scratch_for(self.record))
            write_record(record, kind=kind, inputs=inputs, settings=settings, results=names)
            moves = [*staged.scratch.items(), (self.record, record)]
            for _, scratch in moves:
                flush(scratch)
            # Were the process killed between two moves, files with no record would be no one's,
            # and the next run would refuse to replace them.
            for path, scratch in moves if self.record.exists() else reversed(moves):
                scratch.replace(path)


@dataclass(frozen=True, slots=True)
class StagedFiles:
    """The files of one result, while they are being written."""

    destination: Destination
    stack: ExitStack
    inputs: tuple[Path, ...]
    scratch: dict[Path, Path] = field(default_factory=dict)

    @property
    def written(self) -> list[Path]:
        """Where the files will be."""
        return list(self.scratch)

    def new(self, ending: str) -> Path:
        """Give a scratch path to write, which becomes `STEM.ending`."""
        path = self.destination.path(ending)
        if path.exists() and any(path.samefile(source) for source in self.inputs):
            raise InputError(f"{path} is an input of this run. Choose another folder with --out.")
        self.scratch[path] = self.stack.enter_context(scratch_for(path))
        return self.scratch[path]


@contextmanager
def writing_into(*folders: Path) -> Iterator[None]:
    """Clear what killed processes left here, before a run and after it, and name a full disk."""
    try:
        for folder in folders:
            clear_scratch(folder)
        yield
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        raise InputError(
            f"{folders[0]}: the disk is full. No result is half written. Free some space here and "
            "in the temporary folder, and run again."
        ) from error
    finally:
        for folder in folders:
            clear_scratch(folder)


def write_report(output: Output, title: str, sections: Sequence[Section]) -> Path | None:
    """Write `report.html`, unless the run asked for none."""
    return write_page(output.folder / "report.html", title, sections) if output.report else None


def write_page(path: Path, title: str, sections: Sequence[Section]) -> Path:
    """Write a page of a report."""
    from limbscope.report.page import render_page

    with replacing(path) as scratch:
        scratch.write_text(render_page(title, sections), encoding="utf-8")
    return path
