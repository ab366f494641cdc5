"""A kind is written in one file and listed once. No other code asks which kind it has."""

import ast
import re
from pathlib import Path
from typing import get_args

import pytest

from trimtab.kinds import KINDS
from trimtab.schemas.fields import Kind

ROOT = Path(__file__).parents[3]
QUOTED_NAME = re.compile(rf"""["']({"|".join(KINDS)})["']""")


def compares_a_kind(code: str) -> bool:
    return "kind" in code.lower() and bool(QUOTED_NAME.search(code))


def in_python(source: str) -> list[str]:
    tests = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Compare() | ast.Call(func=ast.Attribute(attr="in_" | "not_in")):
                tests.append(ast.unparse(node))
            case ast.Match():
                subject = ast.unparse(node.subject)
                tests += (f"{subject}: {ast.unparse(case.pattern)}" for case in node.cases)
    return list(filter(compares_a_kind, tests))


def in_template(source: str) -> list[str]:
    return list(filter(compares_a_kind, re.findall(r"{[{%].*?[%}]}", source, re.DOTALL)))


def test_the_schema_offers_exactly_the_kinds_that_are_listed():
    assert set(get_args(Kind)) == KINDS.keys()


@pytest.mark.parametrize(("pattern", "find"), [("*.py", in_python), ("*.html", in_template)])
def test_no_code_outside_the_kinds_compares_a_kind_with_a_name(pattern, find):
    # `schemas` is not searched: it lies below the kinds, and defines the agent file's own keys.
    files = [file for folder in ("src", "services") for file in (ROOT / folder).rglob(pattern)]
    others = [file for file in files if not file.is_relative_to(ROOT / "src/trimtab/kinds")]

    assert others
    assert [f"{file}: {code}" for file in others for code in find(file.read_text())] == []


@pytest.mark.parametrize(
    ("find", "source"),
    [
        (in_python, 'strategy.kind == "prompt"'),
        (in_python, 'kind not in ("routing", "policy")'),
        (in_python, 'versions.c.kind.in_(["skill"])'),
        (in_python, 'match lineage.kind:\n    case "verifier": pass'),
        (in_template, '{% if strategy.kind != "skill" %}'),
    ],
)
def test_each_way_to_compare_is_found(find, source):
    assert len(find(source)) == 1
