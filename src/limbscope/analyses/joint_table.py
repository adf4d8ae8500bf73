"""One table of all the muscle, or all the landmark, results in a folder."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from limbscope.io.records import Record, portable, records_in
from limbscope.io.tables import guarded
from limbscope.run.batch import Outcome
from limbscope.run.store import Kind, Output, Place, Provenance


def write_joint_table(kind: Kind, outcomes: Sequence[Outcome], output: Output) -> None:
    """Write `report.all-KIND.csv` after a run of several recordings, and then keep it current."""
    name = f"all-{kind.name}"
    place = Place(output, "report", Kind(name, kind.title, (f"{name}.csv",)))
    if (earlier := place.record()) is None and (len(outcomes) < 2 or place.main_file.exists()):
        return
    # What an input that has just failed gave before is not this run's.
    failed = {done.source.resolve() for done in outcomes if done.failed}
    records = [
        record
        for record in _once_each([r for r in records_in(output.folder) if r.kind == kind.name])
        if record.source and record.source.resolve() not in failed
    ]
    if len(records) < 2:
        place.remove()
        return
    sources, tables = [r.source for r in records if r.source], [r.files[0] for r in records]
    namesakes, header = Counter(source.name for source in sources), {"file": None}
    files = [s.name if namesakes[s.name] == 1 else portable(s, output.folder) for s in sources]
    for table in tables:
        with table.open(encoding="utf-8-sig", newline="") as own:
            header |= dict.fromkeys(next(csv.reader(own), ()))
    made_from = Provenance.of(place.kind, place.stem, tables, (), options={})
    place = replace(place, output=replace(output, overwrite=output.overwrite or bool(earlier)))
    said = {"summary": f"The rows of {len(tables)} recordings in one table."}
    encoding = "utf-8" if all(map(str.isascii, (*files, *header))) else "utf-8-sig"
    with (
        place.writing(made_from, {}, said) as staged,
        staged(f"{name}.csv").open("w", encoding=encoding, newline="") as joint,
    ):
        writer = csv.DictWriter(joint, list(header), lineterminator="\n", extrasaction="ignore")
        writer.writeheader()
        for file, table in zip(map(guarded, files), tables, strict=True):
            with table.open(encoding="utf-8-sig", newline="") as own:
                writer.writerows(row | {"file": file} for row in csv.DictReader(own))


def _once_each(records: Sequence[Record]) -> list[Record]:
    """Leave out what is unfinished, and a renamed recording's result under its earlier name."""
    whole = [r for r in records if r.complete and r.source and r.files and r.files[0].is_file()]
    there = [record for record in whole if record.source and record.source.exists()]
    paths, contents = {r.path for r in there}, {r.inputs[0]["sha256"] for r in there}
    return [r for r in whole if r.path in paths or r.inputs[0]["sha256"] not in contents]
