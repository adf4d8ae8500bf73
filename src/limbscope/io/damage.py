"""What users hear of a damaged file, whatever its format."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from limbscope.core.errors import InputError
from limbscope.core.labels import DECLARES


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Turn any failure of a parser into an `InputError`, and silence its warnings.

    Parsers raise almost every built-in exception on garbled bytes, so no shorter list holds.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except InputError:
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(
            f"it cannot be read as {kind} ({detail}). If it is damaged or of another kind, "
            "export it again."
        ) from error


def shortfall(declared: int, held: int) -> tuple[str, ...]:
    """Warn of a file that holds fewer frames than it declares."""
    if held >= declared:
        return ()
    return (f"{DECLARES} {declared} frames but holds {held}; it is read as far as it goes.",)
