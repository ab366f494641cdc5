"""Text from a file, in whichever encoding and with whichever line ending it was saved."""

import codecs
import os
from pathlib import Path

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "UTF-32LE"),
    (codecs.BOM_UTF32_BE, "UTF-32BE"),
    (codecs.BOM_UTF16_LE, "UTF-16LE"),
    (codecs.BOM_UTF16_BE, "UTF-16BE"),
    (codecs.BOM_UTF8, "UTF-8"),
)
_BINARY_FORMATS = (
    (b"PK\x03\x04", "a workbook or a zip archive. Save its data as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook. Save its data as CSV"),
    (b"PAR1\x15", "a Parquet file. Export it as CSV or JSON Lines"),
    (b"\x1f\x8b", "compressed with gzip. Unpack it first"),
)
_CHUNK_BYTES = 64 * 1024
_SAMPLE_BYTES = 4096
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
    """A codec that keeps any byte-order mark, so that the text encodes to the same bytes.

    These are fixed rules, since the detectors misread valid files: charset-normalizer takes short
    UTF-8 for UTF-16, and chardet misses some UTF-16 and nearly doubles an agent's memory.
    """
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding

    # In UTF-16, every separator, digit and line end has a zero byte, always on one side.
    sample = data[:_SAMPLE_BYTES]
    big, little = sample[0::2].count(0), sample[1::2].count(0)
    if abs(big - little) >= max(2, len(sample) // 100):
        return "UTF-16BE" if big > little else "UTF-16LE"

    # Windows-1252 seldom forms a UTF-8 sequence by chance. A file with more than a few is
    # damaged or mixed UTF-8, and reading it as Windows-1252 would garble it in silence.
    valid = data.decode("utf-8", "ignore")
    invalid_bytes = len(data) - len(valid.encode())
    sequences = len(valid) - len(valid.encode("ascii", "ignore"))
    return "Windows-1252" if invalid_bytes > 10 * sequences else "UTF-8"


def _with_plain_line_ends(text: str) -> str:
    # Python's csv module writes \r\r\n on Windows unless it is told otherwise.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
