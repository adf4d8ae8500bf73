"""Where results go, under what names, and what they may replace."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from limbscope.core.errors import InputError
from limbscope.io.atomic import replacing
from limbscope.io.provenance import made_from, write_record
from limbscope.report.section import Section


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

    def claim(self, source: Path | None, *endings: str) -> None:
        """Refuse, before any work, to replace these files unless they are `source`'s own."""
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
            record = stack.enter_context(replacing(self.record))
            staged = StagedFiles(self, stack, tuple(inputs))
            yield staged
            names = [path.name for path in staged.written]
            kind = self.kind or self.stem
            write_record(record, kind=kind, inputs=inputs, settings=settings, results=names)


@dataclass(frozen=True, slots=True)
class StagedFiles:
    """The files of one result, while they are being written."""

    destination: Destination
    stack: ExitStack
    inputs: tuple[Path, ...]
    written: list[Path] = field(default_factory=list)

    def new(self, ending: str) -> Path:
        """Give a scratch path to write, which becomes `STEM.ending`."""
        path = self.destination.path(ending)
        if path.exists() and any(path.samefile(source) for source in self.inputs):
            raise InputError(f"{path} is an input of this run. Choose another folder with --out.")
        self.written.append(path)
        return self.stack.enter_context(replacing(path))


def write_report(output: Output, title: str, sections: Sequence[Section]) -> Path | None:
    """Write `report.html`, unless the run asked for none."""
    if not output.report:
        return None
    from limbscope.report.page import render_page

    path = output.folder / "report.html"
    with replacing(path) as scratch:
        scratch.write_text(render_page(title, sections), encoding="utf-8")
    return path
