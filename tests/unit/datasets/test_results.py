import pytest

from trimtab.datasets import DataError
from trimtab.datasets.results import read_results
from trimtab.schemas.cases import Case, CaseResult
from trimtab.schemas.runs import Usage

CASES = [Case(id="1", input="Hello")]
HEAD = "case,hash,output,error,seconds,output_tokens\n"


def test_a_table_and_json_lines_give_the_same_results(saved):
    table = saved(f"{HEAD}1,old,Hi,,0.5,7\n1,new,,Timeout,,\n")
    lines = saved(
        '{"case": 1, "hash": "old", "output": "Hi", "error": "", "seconds": 0.5,'
        ' "output_tokens": 7}\n{"case": 1, "hash": "new", "error": "Timeout"}',
        "results.jsonl",
    )

    for file in (table, lines):
        assert read_results(file, CASES, ["old", "new"]) == [
            CaseResult(
                case="1", hash="old", output="Hi", seconds=0.5, usage=Usage(output_tokens=7)
            ),
            CaseResult(case="1", hash="new", error="Timeout"),
        ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,stale,Hi", ":3: 'stale' is other content's hash"),
        ("2,new,Hi", ":3: the data has no case with the id '2'"),
        ("1,old,Hi again", ":3: this case has a result for this hash already"),
        ("1,new,Hi,,soon", ":3: the result is not valid"),
        ("1,new,Hi,,nan", ":3: the result is not valid"),
        ("", r"1 result\(s\) are missing, such as that of the case '1' on new"),
    ],
)
def test_results_that_are_not_one_for_each_case_and_content_are_refused(saved, row, cause):
    with pytest.raises(DataError, match=cause):
        read_results(saved(f"{HEAD}1,old,Hi\n{row}"), CASES, ["old", "new"])
