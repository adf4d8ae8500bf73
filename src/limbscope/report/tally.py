"""A count of trials in words, for the report and the terminal."""

from collections import Counter
from collections.abc import Sequence


def tally(verdicts: Sequence[str]) -> str:
    """Count the trials by how they went."""
    counts = Counter(verdicts)
    words = {"good": "with no flags", "check": "to check", "failed": "failed"}
    parts = ", ".join(f"{counts[key]} {word}" for key, word in words.items() if counts[key])
    return f"{len(verdicts)} trial{'s' * (len(verdicts) != 1)}: {parts}"
