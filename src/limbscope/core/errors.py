"""The errors that reach users, and the names of settings in any message.

A message names a setting in backquotes, by its Python argument: "Give `mm_per_px`". Each front
rewords those names, to an option, a study's key or a control, with `reworded`.
"""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

_SETTING = re.compile(r"`([a-z][a-z_.]*)`")


class InputError(ValueError):
    """A problem with an input that the user can fix. Its text gives file, cause and remedy.

    Attributes
    ----------
    code
        A short word for the kind of problem, as a `flag` column has it.
    """

    def __init__(self, message: str, code: str = "failed") -> None:
        super().__init__(message)
        self.code = code

    @property
    def settings(self) -> tuple[str, ...]:
        """The arguments that the problem concerns."""
        return tuple(_SETTING.findall(str(self)))


def reworded(message: str, names: Mapping[str, str]) -> str:
    """Give the settings in a message a front's own names."""
    return _SETTING.sub(lambda found: names.get(found[1], found[0]), message)


def suggestion(word: str, choices: Sequence[str]) -> str:
    """Offer the nearest of `choices`, or else all of them."""
    folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.casefold(), folded, n=1):
        return f"Did you mean '{folded[nearest[0]]}'?"
    return f"Use one of: {', '.join(choices)}."


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put a file's name before any `InputError` from code that knows no files."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{source}:"):
            raise
        raise InputError(f"{source}: {error}", error.code) from error
