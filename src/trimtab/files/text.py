"""Text from a file, in whichever encoding and with whichever line ending it was saved."""

import os
from pathlib import Path

# The encodings that a file may have, from chardet's name to the one that errors show.
_ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-8-sig": "UTF-8",
    "utf-16": "UTF-16",
    "utf-16-le": "UTF-16LE",
    "utf-16-be": "UTF-16BE",
    "utf-32": "UTF-32",
    "cp1252": "Windows-1252",
}
_BINARY_FORMATS = (
    (b"PK\x03\x04", "a workbook or a zip archive. Save its data as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook. Save its data as CSV"),
    (b"PAR1\x15", "a Parquet file. Export it as CSV or JSON Lines"),
    (b"\x1f\x8b", "compressed with gzip. Unpack it first"),
)
_CHUNK_BYTES = 64 * 1024
_QUOTED_CHARACTERS = 60


class DataError(ValueError):
    """A file cannot be read. The message is `path:line: cause. What to do.`"""

    @classmethod
    def at(cls, path: Path, line: int | None, message: str) -> "DataError":
        return cls(f"{path}:{line}: {message}" if line else f"{path}: {message}")


def quoted(value: object) -> str:
    """A user's value for a message: short, on one line, and with no control character."""
    shown = repr(value)
    return shown if len(shown) <= _QUOTED_CHARACTERS else f"{shown[:_QUOTED_CHARACTERS]}..."


def read_text(path: Path | str, *, limit: int) -> str:
    """The text of a file of at most `limit` bytes, with every line ending as `\\n`."""
    path = Path(path)
    data = _read_bytes(path, limit)
    for signature, description in _BINARY_FORMATS:
        if data.startswith(signature):
            raise DataError.at(path, None, f"the file is not text: it is {description}.")

    encoding = encoding_of(data)
    try:
        text = _with_plain_line_ends(data.decode(encoding))
    except UnicodeDecodeError as error:
        before = _with_plain_line_ends(data[: error.start].decode(encoding, "replace"))
        raise DataError.at(
            path,
            before.count("\n") + 1,
            f"byte 0x{data[error.start]:02X} is not valid in {encoding}, which the rest of the "
            "file seems to use. Correct it, and save the file as UTF-8.",
        ) from None
    if (position := text.find("\0")) >= 0:
        raise DataError.at(
            path,
            text.count("\n", 0, position) + 1,
            "there is a NUL character. Remove it, and save the file as UTF-8 text.",
        )
    # Some Windows tools end a file with Ctrl-Z.
    return text.lstrip("\ufeff").removesuffix("\x1a")


def _read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size <= limit:
                # A pipe has no size, and one bounded read would reserve the whole limit.
                data = bytearray()
                while len(data) <= limit and (chunk := file.read(_CHUNK_BYTES)):
                    data += chunk
                if len(data) <= limit:
                    return bytes(data)
    except OSError as error:
        raise DataError.at(
            path, None, f"cannot read the file: {error.strerror}. Check the path."
        ) from error
    raise DataError.at(
        path, None, f"the file is larger than the limit of {limit:,} bytes. Use a smaller one."
    )


def encoding_of(data: bytes) -> str:
    """The name of the codec that reads `data`. What chardet takes for binary must be UTF-8."""
    import chardet  # With its models it takes 30 MB, which a process that reads no file is spared.

    found = chardet.detect(
        data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1, compat_names=False
    )
    return _ENCODINGS[found["encoding"] or "utf-8"]


def _with_plain_line_ends(text: str) -> str:
    # Python's csv module writes \r\r\n on Windows unless it is told otherwise.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
