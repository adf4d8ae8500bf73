"""Users' text files, in whatever encoding they were saved."""

from pathlib import Path

from limbscope.core.errors import InputError
from limbscope.io.limits import read_bytes

#: What spreadsheets and editors save as. A short file says too little to choose among more.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def read_text(path: Path) -> str:
    """Decode a file, less any byte-order mark."""
    from charset_normalizer import from_bytes

    text = from_bytes(read_bytes(path), cp_isolation=ENCODINGS, threshold=1.0).best()
    if text is None:
        raise InputError(f"{path}: this is not text in a known encoding. Save it as UTF-8.")
    return str(text)
