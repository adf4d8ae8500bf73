"""Numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable
from itertools import islice

#: What spreadsheets and statistics programs write for no value.
MISSING = frozenset({"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "–", "—"})

NUMBER_LIKE = re.compile(r"[-+−]?[.,]?\d[\d.,\s'\u2019]*([eE][-+]?\d+)?")
#: 1,234 or 1.234: a fraction in one country, and over a thousand in another.
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_MARK = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}([{group} '])\d{{3}}(\2\d{{3}})*)([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_PLAIN_SIGNS = str.maketrans(
    "−\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}", "-'  "
)


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Find the decimal marks that some cell shows beyond doubt, as 0,5 and 12.25 do."""
    marks: set[str] = set()
    for cell in cells:
        cell = cell if cell.isascii() else cell.translate(_PLAIN_SIGNS)
        for mark in ".,":
            news = mark not in marks and mark in cell and cell[-1].isdigit()
            if news and _WITH_MARK[mark].fullmatch(cell) and not _EITHER.fullmatch(cell):
                marks.add(mark)
    return marks


def parse_number(cell: str, mark: str | None) -> float:
    """Read a cell; NaN if it is empty. `mark` is the table's decimal mark, if that is known.

    Raises
    ------
    ValueError
        With a phrase that says what is wrong with the cell.
    """
    if cell.casefold() in MISSING:
        return math.nan
    cell = cell.translate(_PLAIN_SIGNS)
    if _EITHER.fullmatch(cell):
        if mark is None:
            raise ValueError("could have a decimal mark or a thousands separator")
    else:
        mark = next((mark for mark, form in _WITH_MARK.items() if form.fullmatch(cell)), None)
    if mark is not None and any(map(str.isdigit, re.split("[eE]", cell)[0])):
        value = float(re.sub(rf"[^\deE+\-{mark}]", "", cell).replace(mark, "."))
        if math.isfinite(value):
            return value
    raise ValueError("is not a number")


def looks_numeric(cells: Iterable[str]) -> bool:
    """Tell whether most of a column's first values are numbers, so that any other is a slip."""
    values = list(islice((cell for cell in cells if cell.casefold() not in MISSING), 100))
    numbers = sum(bool(NUMBER_LIKE.fullmatch(cell)) for cell in values)
    return 2 * numbers > len(values)
