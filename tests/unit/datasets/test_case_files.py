import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab.datasets import DataError, read_cases
from trimtab.datasets.case_files import SUFFIXES, write_cases
from trimtab.schemas.cases import Case
from trimtab.schemas.hashing import digest

PIECES = st.sampled_from([*"=+-@'\",;|\t\r\n \x1a\ufeff\uff1d", "007", "input", "null"])
TEXT = st.lists(PIECES | st.characters(codec="utf-8", min_codepoint=1), max_size=5).map("".join)
VALUE = st.recursive(
    st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)
ROW = st.fixed_dictionaries(
    {
        "input": VALUE.filter(lambda value: value != "") | TEXT.map("a{}z".format),
        "expected": st.none() | VALUE,
        "variables": st.dictionaries(TEXT, VALUE, max_size=2),
    }
)


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=60)
@given(rows=st.lists(ROW, min_size=1, max_size=3))
def test_cases_are_read_back_as_they_were(saved, suffix, rows):
    cases = [Case(id=digest(number), **row) for number, row in enumerate(rows)]

    write_cases(path := saved("", f"cases{suffix}"), cases)

    assert digest(read_cases(path)) == digest(cases)


def test_plain_text_stays_plain_and_no_cell_is_a_formula(saved):
    answers = ["=1+1", " @SUM(A1)", "+1", "-A1", "\t=1", "\uff1d1"]
    cases = [Case(id=f"c{n}", input="Où, ça?\nIci", expected=a) for n, a in enumerate(answers)]

    write_cases(path := saved(""), cases)

    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["id", "input", "expected_json", "variables"]
    assert {(row[1], row[2][0]) for row in rows} == {("Où, ça?\nIci", '"')}


def test_cases_that_would_not_be_read_back_leave_the_file_as_it_was(saved):
    with pytest.raises(DataError, match="would not read back"):
        write_cases(path := saved("mine"), [Case(id="a", input=None)])

    assert path.read_text() == "mine"


def test_a_json_column_that_holds_bare_text_is_refused_with_its_line(saved):
    with pytest.raises(DataError, match=r":3: the input_json is not JSON.*needs quotes"):
        read_cases(saved("input_json\n1\nhello\n"))
