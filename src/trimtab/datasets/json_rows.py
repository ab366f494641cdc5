"""JSON and JSON Lines: a sequence of objects, each with the line on which it starts."""

import json
import re
from collections.abc import Iterator, Sequence, Set
from pathlib import Path
from typing import Any

from trimtab.datasets.columns import key
from trimtab.files import DataError, quoted
from trimtab.files.strict_json import decode_at
from trimtab.files.syntax_hints import likely_cause

_GAP = re.compile(r"[\s\ufeff]*")
_USUAL_WRAPPERS = ("data", "rows", "records", "items", "cases", "examples")


class JsonRows:
    """A JSON file's rows: objects in sequence, in an array, or in a wrapping object's array."""

    def __init__(self, path: Path, text: str, known: Set[str]) -> None:
        rows = list(_Scanner(path, text).rows())
        if len(rows) == 1 and (wrapper := _wrapper_key(rows[0][1], known)) is not None:
            rows = list(_Scanner(path, text).rows_under(wrapper))
        self._rows = rows
        self.header_line = rows[0][0] if rows else 1
        self.columns = list({name: None for _, row in rows for name in row})

    def select(self, columns: Sequence[int | None]) -> Iterator[tuple[int, list[object]]]:
        """Each object's first line and its values in `columns`; None where absent."""
        names = [None if i is None else self.columns[i] for i in columns]
        for line, row in self._rows:
            yield line, [None if name is None else row.get(name) for name in names]


class _Scanner:
    """Decodes one row at a time, because a JSON parser does not say where a value was."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._text = text
        self._position = 0
        self._line = 1
        self._advance(0)

    def rows(self) -> Iterator[tuple[int, dict[str, Any]]]:
        while self._position < len(self._text):
            if self._take("["):
                yield from self._rest_of_array()
            else:
                yield self._row()
                self._take(",")

    def rows_under(self, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
        """The rows of the array `name`, in a text that is known to be valid and to have it."""
        self._take("[")
        self._take("{")
        while self._value() != name:
            self._take(":")
            self._value()
            self._take(",")
        self._take(":")
        self._take("[")
        return self._rest_of_array()

    def _rest_of_array(self) -> Iterator[tuple[int, dict[str, Any]]]:
        while not self._take("]"):
            yield self._row()
            if not self._take(",") and not self._text.startswith("]", self._position):
                raise self._error("the JSON is not valid: expected ',' or ']'. Correct it.")

    def _row(self) -> tuple[int, dict[str, Any]]:
        line, value = self._line, self._value()
        if not isinstance(value, dict):
            raise DataError.at(
                self._path, line, f"{quoted(value)} is not an object. Write each row as {{...}}."
            )
        return line, value

    def _value(self) -> object:
        try:
            value, end = decode_at(self._text, self._position)
        except json.JSONDecodeError as error:
            advice = likely_cause(self._text, error.lineno) or " Correct it."
            raise self._error(
                f"the JSON that starts here is not valid (line {error.lineno}, "
                f"column {error.colno}: {error.msg.removesuffix(' at')}).{advice}"
            ) from None
        except ValueError as error:
            raise self._error(f"{error}. Correct this row.") from None
        self._advance(end)
        return value

    def _take(self, mark: str) -> bool:
        found = self._text.startswith(mark, self._position)
        if found:
            self._advance(self._position + 1)
        return found

    def _advance(self, position: int) -> None:
        gap = _GAP.match(self._text, position)
        position = gap.end() if gap else position
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _error(self, message: str) -> DataError:
        return DataError.at(self._path, self._line, message)


def _wrapper_key(row: dict[str, Any], known: Set[str]) -> str | None:
    arrays = [
        name
        for name, value in row.items()
        if isinstance(value, list)
        and any(isinstance(item, dict) and known & set(map(key, item)) for item in value[:1])
    ]
    if known & set(map(key, row)):
        # It may be a file's only row, with a list of its own such as a chat's messages.
        arrays = [name for name in arrays if key(name) in _USUAL_WRAPPERS]
    return arrays[0] if len(arrays) == 1 else None
