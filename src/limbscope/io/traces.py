"""Tables of measurements through time: our results, manual measurements, other tools' tracks."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError, naming
from limbscope.core.labels import Label
from limbscope.io.file_names import entries_naming, folded
from limbscope.io.label_formats.after_effects import keyframe_labels, read_keyframes
from limbscope.io.label_formats.deeplabcut import read_sightings
from limbscope.io.label_formats.dustrack import read_dustrack
from limbscope.io.labels import label_format, visible_rows
from limbscope.io.numbers import looks_numeric
from limbscope.io.provenance import read_record
from limbscope.io.tables import Table, column_key, read_table

#: The middle names of our result tables, as in `walk.landmark.csv`.
RESULT_KINDS = (".muscle", ".landmark")
TEXT_COLUMNS = ("file", "point", "muscle", "flag", "source", "person", "rater")
NUMBER_COLUMNS = ("frame", "time_s", "confidence")
UNIT_ENDINGS = ("_mm", "_px", "_deg", "_mm_per_s", "_pct")


@dataclass(frozen=True)
class Origin:
    """A result table, and the recording that the record beside it names, if there is one."""

    table: Path
    recording: Path | None

    @classmethod
    def of(cls, table: Path) -> "Origin":
        """Look for `STEM.KIND.json` beside `STEM.KIND.csv`."""
        record = read_record(table.with_suffix(".json"))
        with suppress(LookupError, TypeError):
            if table.name in record["results"] and f".{record['kind']}" in RESULT_KINDS:
                return cls(table, Path(record["inputs"][0]["path"]))
        return cls(table, None)

    @property
    def source(self) -> Path:
        """The recording or, with no record, a name for it beside the table."""
        return self.recording or self.table.with_name(f"{self.stem}.recording")

    @property
    def stem(self) -> str:
        """The recording's name, less its ending."""
        if self.recording:
            return self.recording.stem
        inner = Path(self.table.stem)
        return inner.stem if inner.suffix in RESULT_KINDS else self.table.stem

    def entries(self, cells: Sequence[str], folder: Path) -> set[str]:
        """Choose the cells of a `file` column, of a table in `folder`, that mean this result."""
        names = set(cells)
        chosen = entries_naming(self.table, names, folder)
        if self.source.exists():
            return chosen | entries_naming(self.source, names, folder)
        # A recording that has moved, or has no record, can only be known by its name.
        alike = entries_naming(self.source, names, folder, any_ending=True) or {
            name for name in names if folded(PureWindowsPath(name).stem) == folded(self.stem)
        }
        if len(alike) > 1:
            raise InputError(
                f"{' and '.join(sorted(alike))} could each be the recording of {self.table.name}. "
                "Keep the JSON record beside the result, or give only its own rows."
            )
        return chosen | alike


def read_traces(path: Path, frame_times_s: Callable[[], Floats | None]) -> pd.DataFrame:
    """Read a table of measurements, or a track of After Effects, DeepLabCut or DUSTrack.

    Columns of numbers become floats, with NaN for no value; all others stay text. Our own
    column names are matched in any letter case and spacing.

    `frame_times_s` is asked for the times of the recording's frames, if they are known, when
    keyframes must be put on them.
    """
    with naming(path):
        kind = label_format(path)
        if kind == "After Effects":
            return _of_labels(keyframe_labels(read_keyframes(path), frame_times_s()))
        if kind == "DUSTrack":
            return _of_labels(read_dustrack(path))
        if kind == "DeepLabCut":
            videos = read_sightings(path).by_video
            # A video's folder has no ending, and one video alone need not be named.
            tracks = [
                _of_labels(labels).assign(**({"file": video} if len(videos) > 1 else {}))
                for video, labels in videos.items()
            ]
            return pd.concat(tracks or [_of_labels([])], ignore_index=True)
        return _of_table(read_table(path, [("frame", "time_s", "time", "file")]))


def _of_labels(labels: Sequence[Label]) -> pd.DataFrame:
    columns = ["frame", "point", "x_px", "y_px"]
    return pd.DataFrame([asdict(label) for label in labels], columns=columns)


def _of_table(table: Table) -> pd.DataFrame:
    columns: dict[str, object] = {}
    for title in filter(column_key, table.header):
        key = column_key(title)
        key = "time_s" if key == "time" and "time_s" not in table else key
        measure = key in NUMBER_COLUMNS or key.endswith(UNIT_ENDINGS)
        name = key if measure or key in TEXT_COLUMNS else title
        if name in columns:
            raise InputError(f"two columns are called '{name}'. Rename one.")
        cells = table.text(title)
        if key == "frame":
            columns[name] = table.whole_numbers(title)
        elif measure or (key not in (*TEXT_COLUMNS, "visible") and looks_numeric(cells)):
            columns[name] = table.numbers(title)
        else:
            columns[name] = cells
    frame = pd.DataFrame(columns)
    if hidden := [name for name in ("x_px", "y_px") if name in frame and "visible" in table]:
        frame.loc[~np.array(visible_rows(table), dtype=bool), hidden] = np.nan
    return frame
