"""Compare limbscope's workbook writer, XlsxWriter, with openpyxl's write-only mode.

python benchmarks/workbook.py [--rows N]
"""

import argparse
import resource
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from limbscope.io.exports import workbook

#: A study's table starts with its trial's text, and is written a trial at a time.
TEXT = {"file": "p07/calf.mp4", "person": "007", "side": "left", "task": "=1+1", "job": "muscle"}
NUMBERS = [f"value_{number}" for number in range(25)]
TRIAL_ROWS = 1000
#: A ZIP file's clock counts in steps of this length.
ZIP_TICK_S = 2

Writer = Callable[[Path, int], None]


def trials(rows: int) -> Iterator[pd.DataFrame]:
    """Yield the same rows each time, a trial's at once."""
    random = np.random.default_rng(0)
    for first in range(0, rows, TRIAL_ROWS):
        values = random.uniform(0, 100, (min(TRIAL_ROWS, rows - first), len(NUMBERS))).round(4)
        yield pd.DataFrame(TEXT | dict(zip(NUMBERS, values.T, strict=True)))


def with_xlsxwriter(path: Path, rows: int) -> None:
    """Write as a study does."""
    with workbook(path) as new_sheet:
        add = new_sheet("Measurements", [*TEXT, *NUMBERS])
        for trial in trials(rows):
            add(trial)


def with_openpyxl(path: Path, rows: int) -> None:
    """Write the same cells. Only text that would become a formula or an error needs a cell."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def kept(value: object) -> object:
        if isinstance(value, str) and value.startswith(("=", "#")):
            cell = WriteOnlyCell(sheet, value)
            cell.data_type = "s"
            return cell
        return value

    book = Workbook(write_only=True)
    book.properties.created = book.properties.modified = datetime(2000, 1, 1)
    sheet = book.create_sheet("Measurements")
    sheet.append([*TEXT, *NUMBERS])
    for trial in trials(rows):
        for cells in trial.to_numpy(object).tolist():
            sheet.append(list(map(kept, cells)))
    book.save(path)


def cost(write: Writer, path: Path, rows: int) -> tuple[float, float]:
    """Give the CPU seconds of one writing, and the process's peak memory in MB."""
    start = time.process_time()
    write(path, rows)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def repeats(write: Writer, path: Path) -> bool:
    """Tell whether the same rows give the same bytes a moment later."""
    write(path, 10)
    first = path.read_bytes()
    time.sleep(ZIP_TICK_S)
    write(path, 10)
    return path.read_bytes() == first


def main() -> None:
    """Measure each writer in a process of its own."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args().rows
    print("| Writer | CPU s | Peak MB | Same bytes twice |\n|---|---|---|---|")
    for name, write in (("XlsxWriter", with_xlsxwriter), ("openpyxl", with_openpyxl)):
        with TemporaryDirectory() as folder, get_context("spawn").Pool(1) as pool:
            path = Path(folder, "study.xlsx")
            cpu_s, peak_mb = pool.apply(cost, (write, path, rows))
            print(f"| {name} | {cpu_s:.1f} | {peak_mb:.0f} | {repeats(write, path)} |", flush=True)


if __name__ == "__main__":
    main()
