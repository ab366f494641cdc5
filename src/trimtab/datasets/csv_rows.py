"""CSV and its relatives: finding the separator and the header, then reading the rows."""

import csv
import re
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from trimtab.datasets.columns import key
from trimtab.files import DataError

_HEADER_ROWS = 50

# Tab is first so that it wins a tie: in a file of one column, commas are text.
_SEPARATORS = "\t,;|"
_HEAD_CHARACTERS = 1 << 20
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n])"?[,;\t ]*\n', re.IGNORECASE)
_LINE = re.compile(r".*\n|.+")


class _Header(NamedTuple):
    separator: str
    cells: list[str]
    last_line: int
    recognised: int
    filled: int


class CsvRows:
    """A CSV file's rows. Its header is the row, near the top, with the most `known` names."""

    def __init__(self, path: Path, text: str, known: Set[str]) -> None:
        # The module's limit is global, and too low for a long document in one cell.
        csv.field_size_limit(max(csv.field_size_limit(), len(text)))
        self._path = path
        self._text = text
        self._header = _find_header(text[:_HEAD_CHARACTERS], known)
        self.separator = self._header.separator
        self.header_line = self._header.last_line
        self.columns = [cell.strip() for cell in self._header.cells]
        while self.columns and not self.columns[-1]:
            self.columns.pop()

    def select(self, columns: Sequence[int | None]) -> Iterator[tuple[int, list[object]]]:
        """Each row's first line and its cells in `columns`, trimmed; None where empty."""
        width = len(self.columns)
        skipped = self._header.last_line
        reader = csv.reader(
            islice(_lines(self._text), skipped, None),
            delimiter=self.separator,
            skipinitialspace=True,
            strict=True,
        )
        line = skipped + 1
        try:
            for cells in reader:
                # Files that were joined repeat their header.
                if "".join(cells).strip() and cells != self._header.cells:
                    if len(cells) > width:
                        self._check_excess(cells, line)
                    yield line, [_cell(cells, column) for column in columns]
                line = skipped + reader.line_num + 1
        except csv.Error as error:
            raise DataError.at(
                self._path,
                line,
                "a quoted cell does not end at a separator or at the end of a line. "
                'Put the whole cell in quotes, and write each quote inside it as "".',
            ) from error

    def _check_excess(self, cells: list[str], line: int) -> None:
        width = len(self.columns)
        if "".join(cells[width:]).strip():
            raise DataError.at(
                self._path,
                line,
                f"the row has {len(cells)} cells, but the header names {width}. "
                f"Put quotes around a cell that contains {self.separator!r}, or name the column.",
            )


def _cell(cells: list[str], column: int | None) -> str | None:
    return None if column is None or column >= len(cells) else cells[column].strip() or None


def _lines(text: str) -> Iterator[str]:
    # str.splitlines would also break at form feeds and Unicode separators inside a cell.
    return map(re.Match.group, _LINE.finditer(text))


def _find_header(head: str, known: Set[str]) -> _Header:
    """The best header that any separator gives. `csv.Sniffer` fails on a file with a title."""
    declared = _SEPARATOR_LINE.match(head)
    separators = declared[1] if declared else _SEPARATORS
    candidates = [row for each in separators for row in _candidates(head, each, known)]
    if not candidates:
        return _Header(",", [], last_line=0, recognised=0, filled=0)
    # With no name recognised, the widest row makes the most useful error.
    return max(
        candidates,
        key=lambda row: (row.recognised, 0 if row.recognised else row.filled, -row.last_line),
    )


def _candidates(head: str, separator: str, known: Set[str]) -> Iterator[_Header]:
    reader = csv.reader(_lines(head), delimiter=separator, skipinitialspace=True)
    widest = 0
    with suppress(csv.Error):
        for cells in islice(reader, _HEADER_ROWS):
            recognised = len(known & set(map(key, cells)))
            filled = sum(1 for cell in cells if cell.strip())
            # One usual word in a row no wider than those above it is data, not a name.
            if recognised > 1 or filled > widest or filled == widest == 1:
                yield _Header(separator, cells, reader.line_num, recognised, filled)
            widest = max(widest, filled)
