"""What a study has done for one trial, so that the next run can tell what is left to do."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from limbscope.core.version import VERSION
from limbscope.io.atomic import replacing
from limbscope.io.provenance import checksum

RECEIPT_FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """One finished step of a trial.

    Attributes
    ----------
    key
        The `fingerprint` of all that it was made from.
    files
        The checksum of each file that it wrote, by its path from the results' folder.
    with_report
        Whether its pictures were made.
    doubts
        Why a person should look at it, a sentence each.
    """

    key: str
    files: dict[str, str]
    with_report: bool
    summary: str
    notes: list[str]
    doubts: list[str]
    facts: dict[str, Any] = field(default_factory=dict)

    def is_intact(self, folder: Path) -> bool:
        """Tell whether its files are all there, as they were written."""
        try:
            return all(checksum(folder / name) == value for name, value in self.files.items())
        except (OSError, ValueError):
            return False


def fingerprint(files: Iterable[Path], settings: object) -> str:
    """Digest the release, the files' places and contents, and settings that JSON can hold."""
    inputs = [(str(file), checksum(file)) for file in files]
    text = json.dumps([VERSION, inputs, settings], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()


def read_receipts(path: Path) -> dict[str, Receipt]:
    """Read each step's receipt. A missing, damaged or newer file says that nothing is done."""
    try:
        stored = json.loads(path.read_bytes())
        if stored.pop("format") == RECEIPT_FORMAT and stored.pop("sha256") == _seal(stored):
            return {step: Receipt(**entries) for step, entries in stored["steps"].items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    return {}


def write_receipts(path: Path, receipts: Mapping[str, Receipt]) -> None:
    """Replace a trial's receipts."""
    content = {"steps": {step: asdict(receipt) for step, receipt in receipts.items()}}
    stored = {"format": RECEIPT_FORMAT, "sha256": _seal(content), **content}
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(stored, indent=1), encoding="utf-8")


def _seal(content: object) -> str:
    """Digest a receipt, which lists files to delete and figures to publish, to show damage."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
