"""A skill as a SKILL.md file of the Agent Skills format.

The front matter holds the name, the description and the lineage; a JSON block holds the rest.
"""

import math
import re
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import Struct

from trimtab.files import DataError, read_text, yaml_nodes
from trimtab.files.strict_json import parse_json
from trimtab.schemas import limits
from trimtab.schemas.skills import Skill
from trimtab.skills.generation import describe_step
from trimtab.skills.validation import check

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*\n", re.DOTALL)
_BLOCK = "json trimtab-skill"
_PROCEDURE = re.compile(rf"^```{_BLOCK}[ \t]*\n(.*?)(?:^```|\Z)", re.DOTALL | re.MULTILINE)


class SkillFile(Struct, frozen=True, kw_only=True):
    """An exported skill, with its version in the exporting agent and without its record of uses."""

    skill: Skill
    version: int | None = None


class _Metadata(Struct, rename=lambda name: f"trimtab-{name}"):
    origin: str = "written"
    agent: str | None = None
    parents: str = ""
    version: int | None = None
    scores: str = "null"


class _FrontMatter(Struct):
    name: str
    description: str
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


def export_skill(file: SkillFile) -> str:
    """The text of `NAME/SKILL.md`."""
    skill = file.skill
    metadata = {
        "origin": skill.lineage.origin,
        "agent": skill.lineage.agent,
        "parents": " ".join(skill.lineage.parents),
        "version": file.version,
        "scores": skill.prior and msgspec.json.encode(skill.prior).decode(),
    }
    procedure = msgspec.to_builtins(skill)
    for field in ("name", "description", "lineage", "prior"):
        procedure.pop(field, None)
    steps = (" ".join(describe_step(step).split()).replace("`", "'") for step in skill.steps)
    lines = [
        "---",
        f"name: {_quoted(skill.name)}",
        f"description: {_quoted(skill.description)}",
        "metadata:",
        *(
            f"  trimtab-{key}: {_quoted(str(v))}"
            for key, v in metadata.items()
            if v not in (None, "")
        ),
        "---",
        f"# {skill.name}",
        "",
        *(f"{number}. `{step}`" for number, step in enumerate(steps, 1)),
        "",
        f"Risk: {skill.risk}. trimtab imports the procedure below, not the list above.",
        f"\n```{_BLOCK}\n" + msgspec.json.format(msgspec.json.encode(procedure)).decode(),
        "```",
    ]
    return "\n".join(lines) + "\n"


def import_skill(path: Path) -> SkillFile:
    """Reads a SKILL.md, or the one in a folder. The skill has passed its tests."""
    path = path / "SKILL.md" if path.is_dir() else path
    text = read_text(path, limit=limits.FILE_BYTES)
    head = _FRONT_MATTER.match(text)
    if head is None:
        raise DataError(f"{path}:1: there is no front matter. Start the file with a line of ---.")
    block = _PROCEDURE.search(text, head.end())
    if block is None:
        raise DataError(
            f"{path}: there is no `{_BLOCK}` block. Prose alone cannot be "
            "run: import a file that trimtab exported."
        )
    with yaml_nodes.reported(path):
        front_matter = _as_text(yaml_nodes.compose(_in_place(head)))
    try:
        file = _parse(front_matter, parse_json(_in_place(block)))
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise DataError(f"{path}: this is not a valid skill. {error}") from None
    if problems := check(file.skill):
        raise DataError(f"{path}: the skill {problems[0]}")
    return file


def _in_place(part: re.Match[str]) -> str:
    """A part of the file, on the lines that it has there, so that an error names the right one."""
    return "\n" * part.string.count("\n", 0, part.start(1)) + part[1]


def _as_text(node: yaml.Node) -> Any:
    """Front matter with every scalar as text, quoted or not, as the format requires."""
    if isinstance(node, yaml.MappingNode):
        return {key: _as_text(value) for key, (_, value) in yaml_nodes.entries(node).items()}
    return node.value if isinstance(node, yaml.ScalarNode) else yaml_nodes.plain(node)


def _parse(front_matter: object, procedure: object) -> SkillFile:
    front = msgspec.convert(front_matter, _FrontMatter, strict=False)
    metadata = front.metadata
    fields = msgspec.convert(procedure, dict[str, Any]) | {
        "name": front.name,
        "description": front.description,
        "lineage": {
            "origin": metadata.origin,
            "agent": metadata.agent,
            "parents": metadata.parents.split(),
        },
        "prior": msgspec.json.decode(metadata.scores),
    }
    return SkillFile(skill=msgspec.convert(fields, Skill), version=metadata.version)


def _quoted(text: str) -> str:
    """One line of YAML, with no `---` in it, since some readers split the file there."""
    quoted = yaml.safe_dump(text, default_style='"', width=math.inf, allow_unicode=True)
    return quoted.rstrip("\n").replace("---", r"--\x2d")
