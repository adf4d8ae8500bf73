"""Users' text files, in whatever encoding they were saved."""

from pathlib import Path

from limbscope.core.errors import InputError, naming
from limbscope.io.limits import read_bytes

#: What spreadsheets and editors save as. A short file says too little to choose among more.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def read_text(path: Path) -> str:
    """Decode a file, less any byte-order mark."""
    data = read_bytes(path)
    with naming(path):
        return decoded(data)


def decoded(data: bytes) -> str:
    """Turn bytes into text."""
    import chardet

    encoding = chardet.detect(data, max_bytes=len(data), include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError("this is not text in a known encoding. Save it as UTF-8.")
    return data.decode(encoding, errors="replace")
