import re
from pathlib import Path

from tests.support.tables import metadata

PAGE = Path(__file__).parents[3] / "docs/how-to/operations.md"


def rows():
    table = PAGE.read_text().partition("## What each table stores")[2]
    lines = (line for line in table.splitlines() if line.startswith("| `"))
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def test_every_table_is_accounted_for_in_retention_and_erasure():
    listed = [name for row in rows() for name in re.findall(r"`(\w+)`", row[0])]
    assert sorted(listed) == sorted(metadata.tables), (
        f"Decide how retention and erasure treat the table, and list it in {PAGE}."
    )


def test_a_table_that_holds_run_content_says_how_it_is_erased():
    assert [names for names, content, _, erasure in rows() if content != "no" and not erasure] == []
