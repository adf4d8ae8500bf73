"""Each point's own choice of tracker, written as `tibia=bone`."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator

from limbscope.landmark.track import Target


def _pairs(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        value = [f"{point}={target}" for point, target in value.items()]
    texts = value if isinstance(value, list | tuple) else [value]
    # A point's name may hold a comma, so only one that follows a choice parts two pairs.
    pairs = re.split(r"\0", re.sub(r"(=\s*\w+)\s*[,;|]", "\\1\0", "\0".join(map(str, texts))))
    chosen = {}
    for pair in filter(str.strip, pairs):
        point, _, target = (part.strip() for part in pair.rpartition("="))
        if not point or target.casefold() not in get_args(Target):
            raise ValueError("Give each point with auto, bone or tissue, as in tibia=bone.")
        chosen[point.casefold()] = f"{point}={target.casefold()}"
    return tuple(sorted(chosen.values()))


#: A mapping, several pairs, or one text with commas between its pairs.
Targets = Annotated[tuple[str, ...], BeforeValidator(_pairs)]


def by_point(targets: Sequence[str]) -> dict[str, str]:
    """Give each choice by its point's name, in lower case."""
    return {pair.rpartition("=")[0].casefold(): pair.rpartition("=")[2] for pair in targets}
