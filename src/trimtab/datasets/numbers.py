"""Numbers as spreadsheets write them: with a decimal point or comma, and perhaps grouped."""

import re
from functools import cached_property

from trimtab.datasets.table import Table
from trimtab.files.text import quoted

_EXPONENT = r"(?:[eE][-+]?\d+)?"
_GROUP_SPACES = " \u00a0\u202f'\u2019"


def _notation(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}{_GROUP_SPACES}]\d{{3}})+)"
    return re.compile(rf"[-+]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+){_EXPONENT}", re.ASCII)


_NOTATIONS = {".": _notation(".", ","), ",": _notation(",", ".")}
_TO_PYTHON = {
    ".": str.maketrans("", "", "," + _GROUP_SPACES),
    ",": str.maketrans(",", ".", "." + _GROUP_SPACES),
}
# The common case, which can be read in only one way.
_PLAIN = re.compile(r"-?(?:0[.,]\d+|\d+(?:[.,](?:\d{4,}|\d\d?))?)", re.ASCII)


class NumberColumn:
    """Reads one column's numbers. Its other values decide what `1,234` or `1.234` means."""

    def __init__(self, table: Table, column: int | None) -> None:
        self._table = table
        self._column = column

    def parse(self, line: int, text: str) -> float | None:
        """The number that `text` spells, or None if it spells none."""
        if _PLAIN.fullmatch(text):
            return float(text.replace(",", "."))
        meanings = _meanings(text)
        if len(set(meanings.values())) < 2:
            return next(iter(meanings.values()), None)
        if self._decimal_mark:
            return meanings[self._decimal_mark]
        # Commas for decimals go with semicolons for separators.
        usual = "," if self._table.uses_semicolons else "."
        if usual in text:
            return meanings[usual]
        low, high = sorted(meanings.values())
        raise self._table.error(
            line,
            f"{quoted(text)} could mean {low:g} or {high:g}. "
            "Write it with no thousands separator, or with a fourth decimal.",
        )

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The mark that all of the column's unambiguous values use, if there is one."""
        marks: set[str] = set()
        for _, (value,) in self._table.select(self._column):
            if isinstance(value, str):
                meanings = _meanings(value.rstrip("% "))
                if len(meanings) == 1:
                    marks.update(meanings)
        return marks.pop() if len(marks) == 1 else None


def _meanings(text: str) -> dict[str, float]:
    """What `text` means under each decimal mark with which it is a number."""
    text = text.replace("\u2212", "-")
    return {
        mark: float(text.translate(_TO_PYTHON[mark]))
        for mark, notation in _NOTATIONS.items()
        if notation.fullmatch(text)
    }
