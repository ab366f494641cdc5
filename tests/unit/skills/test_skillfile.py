import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.unit.skills.examples import accepted, orders
from trimtab.datasets import DataError
from trimtab.schemas.skills import Lineage
from trimtab.skills.skillfile import SkillFile, export_skill, import_skill

(FOUND,) = accepted(orders)
LINEAGE = Lineage(origin="merged", agent="007", parents=("12", "ab"))
FILE = SkillFile(skill=replace(FOUND.skill, lineage=LINEAGE), version=3)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text(st.characters(codec="utf-8", min_codepoint=1), min_size=1))  # No event holds a NUL.
@example('Use when: a # b\n---\nname: "x"\n```json trimtab-skill\n\\----\x85\u2028')
def test_any_description_leaves_valid_front_matter_and_comes_back(tmp_path_factory, description):
    file = replace(FILE, skill=replace(FILE.skill, description=description))
    text = export_skill(file)
    front = yaml.safe_load(text.split("---")[1])
    assert (front["description"], front["metadata"]["trimtab-parents"]) == (description, "12 ab")
    folder = tmp_path_factory.mktemp("skill")
    (folder / "SKILL.md").write_text(text, encoding="utf-8", newline="\r\n")
    assert import_skill(folder) == file


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("---\nname", "name", "no front matter"),
        ("json trimtab-skill", "json", "Prose alone"),
        ('name: "customer', 'name: "Customer', r"\$\.name"),
        ('"orders": [', '"others": [', "fails test 1"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(tmp_path, old, new, cause):
    (path := tmp_path / "SKILL.md").write_text(export_skill(FILE).replace(old, new))
    with pytest.raises(DataError, match=cause):
        import_skill(path)
