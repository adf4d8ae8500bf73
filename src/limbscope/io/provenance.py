"""The JSON record beside each result: version, settings and the inputs' checksums."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from limbscope.core.errors import InputError
from limbscope.core.version import VERSION

RECORD_FORMAT = 1


def checksum(path: Path) -> str:
    """Give the SHA-256 of a file, or of a folder's files in name order."""
    if path.is_dir():
        parts = "".join(checksum(file) for file in sorted(path.iterdir()) if file.is_file())
        return hashlib.sha256(parts.encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_record(
    path: Path,
    *,
    kind: str,
    inputs: Sequence[Path],
    settings: Mapping[str, object],
    results: Sequence[str],
) -> None:
    """Write a record. The first of `inputs` is the one that the results are named after."""
    record = {
        "format": RECORD_FORMAT,
        "limbscope": VERSION,
        "kind": kind,
        "inputs": [{"path": str(file.resolve()), "sha256": checksum(file)} for file in inputs],
        "settings": settings,
        "results": results,
    }
    path.write_text(json.dumps(record, indent=2, default=str), encoding="utf-8")


def read_record(path: Path) -> dict[str, Any]:
    """Read a record; it is empty where the file is missing, damaged or another program's.

    Raises
    ------
    InputError
        If a newer release wrote it, in a format whose results this one may misread.
    """
    try:
        record = json.loads(path.read_bytes())
        newer = "limbscope" in record and record["format"] > RECORD_FORMAT
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return {}
    if newer:
        raise InputError(
            f"{path}: its format is {record['format']}, and this release reads {RECORD_FORMAT}. "
            "Update limbscope."
        )
    return record if isinstance(record, dict) else {}


def made_from(record: Path, source: Path) -> bool:
    """Tell whether a record is that of `source`: the same path, or the same contents moved."""
    stored = read_record(record)
    try:
        first = stored["inputs"][0]
        return bool(first["path"] == str(source.resolve()) or first["sha256"] == checksum(source))
    except (OSError, LookupError, TypeError):
        return False
