"""Evaluation cases from a file."""

import hashlib
import re
from pathlib import Path
from typing import Any

import msgspec

from trimtab.datasets import columns
from trimtab.datasets.table import Table
from trimtab.files.strict_json import parse_json
from trimtab.files.text import quoted
from trimtab.schemas.cases import Case
from trimtab.schemas.limits import CASE_BYTES, DECLARED, ID_LENGTH

_KNOWN = columns.TEXT | columns.LABEL | {"id", "variables", "inputjson", "expectedjson"}
_VARIABLE_COLUMN = re.compile(r"\s*(variables)\s*\.\s*(\S.*)", re.IGNORECASE)
_ADVICE = "Name one column 'input'; 'expected', 'id' and 'variables' are optional, once each."


def read_cases(path: Path | str) -> list[Case]:
    """The distinct cases, in order. One without an id gets a digest of its content."""
    table = Table(path, _KNOWN)
    named = _variable_columns(table)
    input_name, expected_name = _name(table, "input"), _name(table, "expected")
    rows = table.select(
        table.find("id", advice=_ADVICE),
        table.require(input_name, columns.TEXT, advice=_ADVICE),
        table.find(expected_name, columns.LABEL, advice=_ADVICE),
        table.find("variables", advice=_ADVICE),
        *named.values(),
    )
    cases: list[Case] = []
    seen: dict[str, tuple[int, str]] = {}
    for line, (given_id, given_input, expected, together, *apart) in rows:
        given_input = _value(table, line, input_name, given_input)
        expected = _value(table, line, expected_name, expected)
        if given_input is None or given_input == "":
            raise table.error(line, "the row has no input. Fill it in, or remove the row.")
        variables = _variables(table, line, together, dict(zip(named, apart, strict=True)))
        digest = _digest(table, line, [given_input, variables, expected])
        case_id = digest if given_id in (None, "") else _id(table, line, given_id)
        if case_id not in seen:
            seen[case_id] = line, digest
            cases.append(
                Case(id=case_id, input=given_input, variables=variables, expected=expected)
            )
        elif seen[case_id][1] != digest:
            raise table.error(
                line,
                f"the id {quoted(case_id)} belongs to a different case on line "
                f"{seen[case_id][0]}. Give each case its own id.",
            )
    return cases


def _name(table: Table, name: str) -> str:
    """The column to read: `name`, or `name_json` if the file has only that."""
    found = [n for n in (name, f"{name}_json") if table.find(n, advice=_ADVICE) is not None]
    return found[0] if found else name


def _value(table: Table, line: int, column: str, cell: object) -> object:
    if not (column.endswith("_json") and isinstance(cell, str)):
        return cell
    try:
        return parse_json(cell)
    except ValueError as error:
        advice = 'Text in this column needs quotes of its own, as in "this".'
        raise table.error(line, f"the {column} is not JSON ({error}). {advice}") from None


def _variable_columns(table: Table) -> dict[str, int]:
    named: dict[str, int] = {}
    for index, column in enumerate(table.columns):
        if match := _VARIABLE_COLUMN.fullmatch(column):
            prefix, name = match[1], match[2].strip()
            # Capitals in the prefix show that the whole header was capitalised, the name too.
            if named.setdefault(name if prefix.islower() else name.lower(), index) != index:
                raise table.error(None, f"the column {quoted(column)} is repeated. Remove one.")
    if len(named) > DECLARED:
        advice = "Put them into one column, 'variables'."
        raise table.error(None, f"over {DECLARED} variables have columns. {advice}")
    return named


def _variables(
    table: Table, line: int, together: object, apart: dict[str, object]
) -> dict[str, Any]:
    example = 'Write them like {"reader": "Sam"}.'
    if together is None or together == "":
        together = {}
    elif isinstance(together, str):
        try:
            together = parse_json(together)
        except ValueError as error:
            raise table.error(line, f"the variables cannot be read ({error}). {example}") from None
    if not isinstance(together, dict):
        raise table.error(line, f"the variables are not a JSON object. {example}")
    apart = {name: value for name, value in apart.items() if value is not None}
    if twice := sorted(apart.keys() & together.keys()):
        raise table.error(line, f"the variable {quoted(twice[0])} is given twice. Remove one.")
    return together | apart


def _id(table: Table, line: int, value: object) -> str:
    case_id = table.text(line, "id", value)
    if len(case_id) > ID_LENGTH:
        raise table.error(line, f"the id is longer than {ID_LENGTH} characters. Shorten it.")
    return case_id


def _digest(table: Table, line: int, content: list[object]) -> str:
    encoded = msgspec.json.encode(content, order="sorted")
    if len(encoded) > CASE_BYTES:
        raise table.error(line, f"the case is larger than {CASE_BYTES:,} bytes. Shorten it.")
    return hashlib.sha256(encoded).hexdigest()[:32]
