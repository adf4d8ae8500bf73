"""The errors that reach users."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A problem with an input that the user can fix. Its text gives file, cause and remedy."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put a file's name before any `InputError` from code that knows no files."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{source}:"):
            raise
        raise InputError(f"{source}: {error}") from error
