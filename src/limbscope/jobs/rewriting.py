"""Write a result whose set of files depends on the options, leaving none of an earlier run's."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from limbscope.core.errors import InputError
from limbscope.io.provenance import read_record
from limbscope.jobs.output import Destination, StagedFiles


@contextmanager
def rewriting(
    destination: Destination, inputs: Sequence[Path], settings: Mapping[str, object]
) -> Iterator[StagedFiles]:
    """Do as `Destination.writing`, then delete the files that only the replaced record lists.

    A figure of the last run, left beside the new tables, would pass for part of this result.
    """
    earlier: list[str] = []
    with suppress(InputError, LookupError, TypeError):
        earlier = list(read_record(destination.record)["results"])
    with destination.writing(inputs, settings) as files:
        yield files
    kept = {path.resolve() for path in (*files.written, *inputs)}
    for name in map(str, earlier):
        path = destination.output.folder / name
        own = path.name == name and name.startswith(f"{destination.stem}.")
        if own and path.resolve() not in kept:
            path.unlink(missing_ok=True)
