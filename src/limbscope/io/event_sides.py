"""Which foot each event is of. What cannot be understood is refused, since it could mix the two."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from limbscope.core.errors import InputError
from limbscope.io.tables import Table, column_key

#: English, German, Dutch, French, Spanish, Italian, Portuguese and the Scandinavian languages.
SIDE_WORDS = {
    word: side
    for side, words in {
        "left": "left l lt lft links li gauche izquierda izquierdo izq sinistra sinistro sx sin "
        "esquerda esquerdo venstre vanster",
        "right": "right r rt rgt rechts re droit droite derecha derecho destra destro dx dex "
        "direita direito højre høyre hoger",
    }.items()
    for word in words.split()
}
#: Headers that mean the side. Vicon's is `Context`, and there `General` is of neither foot.
SIDE_COLUMNS = ("side", "foot", "leg", "limb", "context")
NO_SIDE = ("", "general")
#: Columns that hold something else, whatever their cells look like.
OTHER_COLUMNS = ("file", "event", "time_s", "frame", "format")
#: Two feet take turns at every step but for a missed event; chance labels, at every second one.
TAKING_TURNS = 0.75


def side_named(text: str) -> str | None:
    """Give "left" or "right", "" where no side is stated, and None for what is not understood."""
    plain = "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))
    if (key := column_key(plain)) in NO_SIDE:
        return ""
    return SIDE_WORDS.get("_".join(word for word in key.split("_") if word not in SIDE_COLUMNS))


def side_column(table: Table) -> int | None:
    """Find the column of sides by its header or else by its cells, and check its every word."""
    found = {}
    for place in _further_columns(table):
        sides = [side_named(cell) for cell in table.text(place)]
        named = column_key(table.header[place]) in SIDE_COLUMNS
        if named or 2 * sum(map(bool, sides)) > len(sides):
            # A column that never changes may be of the scanned leg, and not of each event.
            found[place] = ({"left", "right"} <= set(sides), any(sides), named), sides
    if not found:
        return None
    best = max(found, key=lambda place: found[place][0])
    rank, sides = found[best]
    if None in sides:
        raise table.error(
            row := sides.index(None),
            f"'{table.text(best)[row]}' in the column '{table.header[best]}' is no known side. "
            "Write left or right or, if the column means something else, rename it.",
        )
    for place, (other_rank, others) in found.items():
        if other_rank == rank and others != sides:
            raise InputError(
                f"its columns '{table.header[best]}' and '{table.header[place]}' disagree on the "
                "side. Keep the one that gives each event's foot."
            )
    return best


def require_one_series(table: Table, starts: Sequence[int]) -> None:
    """Refuse a column by which the `starts`, rows in order of time, take turns as two feet do."""
    for place in _further_columns(table):
        cells = table.text(place)
        words = [side_named(cells[row]) or cells[row].casefold() for row in starts]
        counts, turns = Counter(words), sum(a != b for a, b in pairwise(words))
        if (
            len(counts) == 2
            and min(counts.values()) > 1
            and turns > TAKING_TURNS * (len(words) - 1)
        ):
            first, second = counts
            raise InputError(
                f"its steps take turns between '{first}' and '{second}' in the column "
                f"'{table.header[place]}', as two feet would. If they are feet, call the column "
                "side and write left or right in every row. If not, delete the column."
            )


def of_side(sides: Sequence[str], side: str | None) -> list[bool]:
    """Mark the events that are of `side`. Those that state none are, unless both feet have some."""
    both = {"left", "right"} <= set(sides)
    if both and side is None:
        raise InputError("it has the events of both feet. Say which with `side`.")
    if both and "" in sides:
        raise InputError(
            f"it has the events of both feet, and {sides.count('')} that state no side. Give "
            "each its side."
        )
    return [not side or own in ("", side) for own in sides]


def _further_columns(table: Table) -> list[int]:
    return [i for i, title in enumerate(table.header) if column_key(title) not in OTHER_COLUMNS]
