"""What only the whole study shows of a trial, and the order in which to look at the trials."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from limbscope.io.tables import column_key
from limbscope.stats.outliers import unlike_most
from limbscope.study.plan import Trial
from limbscope.study.trials import TrialOutcome

#: A probe's field is found to within about 2% of its width; a step of depth changes 10% or more.
SAME_WIDTH = 0.05
#: Trials that differ in this column of the sheet are not compared with each other.
SCANNER = "scanner"
_SCALE = "Its scan field is"


def with_study_doubts(
    trials: Sequence[Trial], outcomes: Sequence[TrialOutcome]
) -> list[TrialOutcome]:
    """Doubt a field that is unlike those of similar trials, and a copy of another recording."""
    doubts: dict[int, list[str]] = defaultdict(list)
    similar: dict[object, list[int]] = defaultdict(list)
    originals: dict[str, Trial] = {}
    for place, (trial, outcome) in enumerate(zip(trials, outcomes, strict=True)):
        if outcome.facts.get("field_width_mm"):
            scanner = [cell for name, cell in trial.own.items() if column_key(name) == SCANNER]
            similar[trial.job, outcome.facts["region"], *scanner].append(place)
        contents = outcome.facts.get("sha256")
        if contents and (first := originals.setdefault(contents, trial)).path != trial.path:
            doubts[place].append(f"It is a copy of {first.file}.")
    for places in similar.values():
        widths_mm = np.array([outcomes[place].facts["field_width_mm"] for place in places])
        odd, ordered = unlike_most(widths_mm, SAME_WIDTH), np.sort(widths_mm)
        usual = f"{np.median(widths_mm[~odd]):.1f}" if not odd.all() else ""
        usual = usual or f"{ordered[0]:.1f} to {ordered[-1]:.1f}"
        for number in np.flatnonzero(odd):
            doubts[places[number]].insert(
                0,
                f"{_SCALE} {widths_mm[number]:.1f} mm wide, and those of similar trials {usual} "
                f"mm, so its scale may be wrong. If probes differ, name each in a '{SCANNER}' "
                "column.",
            )
    return [
        replace(outcome, doubts=(*doubts[place], *outcome.doubts)) if place in doubts else outcome
        for place, outcome in enumerate(outcomes)
    ]


def needing_a_look(outcomes: Sequence[TrialOutcome]) -> list[int]:
    """List the failed trials, then those of a doubtful scale, then the most flagged."""

    def urgency(place: int) -> tuple[bool, bool, float]:
        outcome = outcomes[place]
        scale = any(doubt.startswith(_SCALE) for doubt in outcome.doubts)
        return not outcome.error, not scale, -outcome.facts.get("flagged_pct", 100)

    places = (place for place, done in enumerate(outcomes) if done.error or done.doubts)
    return sorted(places, key=urgency)
