"""Writes cases to a file that `read_cases` takes back unchanged."""

import csv
import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from trimtab.datasets.cases import read_cases
from trimtab.files import DataError
from trimtab.files.atomic import ReadBackError, write_verified
from trimtab.schemas.cases import Case
from trimtab.schemas.hashing import digest

SUFFIXES = ".jsonl", ".csv"


def write_cases(path: Path, cases: Sequence[Case]) -> None:
    """Write cases with their ids: as CSV if the name ends in `.csv`, else as JSON Lines."""

    def reads_back(written: Path) -> bool:
        with suppress(DataError):
            return digest(read_cases(written)) == digest(cases)
        return False

    is_csv = path.suffix.lower() == ".csv"
    try:
        write_verified(
            path, _csv(cases) if is_csv else msgspec.json.Encoder().encode_lines(cases), reads_back
        )
    except ReadBackError:
        advice = " Write a .jsonl file instead." if is_csv else ""
        raise DataError.at(path, None, f"the cases would not read back the same.{advice}") from None


def _csv(cases: Sequence[Case]) -> bytes:
    columns = [
        ["id", *(case.id for case in cases)],
        _column("input", [case.input for case in cases]),
        _column("expected", [case.expected for case in cases]),
        ["variables", *(_json(case.variables or None) for case in cases)],
    ]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(zip(*columns, strict=True))
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark for UTF-8.


def _column(name: str, values: list[Any]) -> list[str]:
    """A header and its cells: plain text, or JSON where a type, a space or a formula needs it."""
    if all(value is None or _is_plain(value) for value in values):
        return [name, *(value or "" for value in values)]
    return [f"{name}_json", *map(_json, values)]


def _is_plain(value: Any) -> bool:
    return (
        isinstance(value, str)
        and value[:1].isalpha()
        and value == value.strip()
        and value.replace("\n", "").isprintable()
    )


def _json(value: Any) -> str:
    return "" if value is None else msgspec.json.encode(value).decode()
