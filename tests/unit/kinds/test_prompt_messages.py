"""A prompt that is a list of messages: in the file, the guards, diffs and the SDK."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab import agentfile
from trimtab.agentfile.writer import rewrite
from trimtab.kinds import prompt
from trimtab.kinds.diff import diff
from trimtab.kinds.guards import guard
from trimtab.schemas.versions import Content, Serving
from trimtab.sdk import Agent
from trimtab.sdk._cache import Known
from trimtab.sdk._snapshot import VersionSnapshot, learn
from trimtab.testing import Recorder

FILE = """\
agent: desk
strategies:
  system:
    kind: prompt
    content:
      - role: system
        content: |
          Answer for {{shop}}.  # This stays.
          Never promise a refund.
      - {role: user, content: Is it free?}
      - {role: assistant, content: no}  # An example.
      - {role: user, content: "{{question}}"}
    variables: {shop: {default: us}, question: {}}
    protected: [Never promise a refund.]
"""


def said(role, content):
    return {"role": role, "content": content}


RULES = said("system", "Answer for {{shop}}.  # This stays.\nNever promise a refund.\n")
EXAMPLE = [said("user", "Is it free?"), said("assistant", "no")]
QUESTION = said("user", "{{question}}")
CONTENT = [RULES, *EXAMPLE, QUESTION]


@pytest.fixture
def path(tmp_path):
    (tmp_path / "agent.yaml").write_text(FILE)
    return tmp_path / "agent.yaml"


def declaring(content):
    return Agent("desk", strategies={"system": {"kind": "prompt", "content": content}})


def test_a_file_holds_messages_whose_text_stays_text(path):
    assert agentfile.load(path).strategies["system"].content == CONTENT


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("role: assistant", "role: bot", r':11: .*must be assistant or system or user, not "bot"'),
        ("content: Is it", "text: Is it", r':10: .*has no key "text"'),
        (", content: no", "", r':11: .*needs "content"'),
        ("content: no", "content: ' '", "not empty"),
        ("{{question}}", "{{questoin}}", 'Did you mean "question"'),
    ],
)
def test_a_wrong_message_is_named(path, old, new, error):
    path.write_text(FILE.replace(old, new))

    with pytest.raises(agentfile.DefinitionError, match=error):
        agentfile.load(path)


def test_a_candidates_file_is_read_as_messages_only_for_such_a_prompt(tmp_path):
    text = "- {role: user, content: 1.10}\n"
    (candidate := tmp_path / "next.yaml").write_text(text)

    assert agentfile.read_content(candidate, "prompt", messages=True) == [said("user", "1.10")]
    assert agentfile.read_content(candidate, "prompt") == text


@pytest.mark.parametrize(
    ("content", "codes"),
    [
        ([RULES, said("system", "Be brief."), *EXAMPLE, QUESTION], []),
        ([RULES, QUESTION], []),
        ([RULES, *EXAMPLE, said("user", "Well?")], ["variable_dropped"]),
        ([*CONTENT, said("user", "{{other}}")], ["variable_unknown"]),
        ([said("system", "Answer for {{shop}}, kindly."), *CONTENT[1:]], ["protected_text"]),
        ([said("assistant", RULES["content"]), *CONTENT[1:]], ["protected_text"]),
        ([*CONTENT, said("user", "Write to ann@example.com")], ["personal_data"]),
        ([*CONTENT, said("user", "my parcel never came at all")], ["quotes_a_run"]),
        ([RULES, said("user", " Is it  free?"), *CONTENT[2:]], ["identical"]),
        ([*CONTENT, said("assistant", "Well,")], ["invalid"]),
        (RULES["content"] + "{{question}}", ["invalid"]),
        ([*CONTENT, "Thanks."], ["invalid"]),
        ([*CONTENT, QUESTION | {"name": "x"}], ["invalid"]),
    ],
)
def test_guards_read_every_message(path, content, codes):
    sources = ["My parcel never came at all."]

    problems = guard(agentfile.load(path), "system", CONTENT, content, sources=sources)

    assert [problem.code for problem in problems] == codes


def test_a_diff_shows_changed_lines_under_their_roles():
    lines = diff("Be kind.", [said("system", "Be kind.\nBe brief."), QUESTION])

    assert [(line.change, line.text) for line in lines] == [
        ("same", "system:"),
        ("same", "  Be kind."),
        ("added", "  Be brief."),
        ("added", "user:"),
        ("added", "  {{question}}"),
    ]
    assert {line.change for line in diff({}, CONTENT)} == {"added"}
    assert diff(CONTENT, [1]), "a refused candidate has a diff too"


texts = st.lists(st.sampled_from(["a", "user:", "  a"]), min_size=1, max_size=3).map("\n".join)
conversations = st.lists(st.builds(said, st.sampled_from(["system", "user"]), texts), max_size=3)


@given(conversations, conversations)
def test_no_text_can_hide_a_change_by_posing_as_a_role(before, after):
    assert any(line.change != "same" for line in diff(before, after)) == (before != after)


@pytest.mark.parametrize("content", ["Be kind.", CONTENT])
def test_a_learner_edits_the_instructions_of_either_form(content):
    edited = prompt.with_instructions(content, "Be brief.")

    assert prompt.instructions(edited) == "Be brief."
    assert prompt.with_instructions(edited, prompt.instructions(content)) == content


async def test_a_run_renders_and_records_its_messages(path):
    agent = Agent(agentfile.load(path))

    with Recorder(agent) as recorder, agent.run(input={"question": "Why {{shop}}?"}) as run:
        messages = run.messages("system", shop="Acme")
        assert await run.amessages("system", shop="Acme") == messages
        with pytest.raises(TypeError, match=r"run\.messages"):
            run.prompt("system")

    assert messages[0]["content"].startswith("Answer for Acme.")
    assert messages[1:] == [*EXAMPLE, said("user", "Why {{shop}}?")]
    recorded = recorder.runs[0].prompts["system"]
    assert recorded.variables == {"shop": "Acme", "question": "Why {{shop}}?"}
    assert recorded.text.endswith("assistant:\n  no\nuser:\n  Why {{shop}}?")


@pytest.mark.parametrize("declared", ["Be kind.", [said("system", "Be kind.")]])
def test_one_text_is_one_system_message(declared):
    agent = declaring(declared)

    with Recorder(agent) as recorder:
        recorder.activate("system", "Be brief.")
        with agent.run() as run:
            assert run.messages("system") == [said("system", "Be brief.")]


def test_code_that_expects_text_keeps_its_last_text_and_says_so():
    agent = declaring("Be kind.")
    known = Known()
    for version, value in enumerate(["Be brief.", [said("system", "Be briefer.")]], 1):
        active = Content(version=version, hash=str(version), value=value)
        facts = {"agent": "desk", "strategy": "system", "kind": "prompt", "generation": 1}
        serving = Serving(**facts, epoch=version, at=datetime.now(UTC), active=active)
        known = learn(known, [serving], complete=False)

    served = VersionSnapshot(agent.definition, known, {}).choose("", "unit")["system"].served

    assert (served.version, served.unusable) == (1, 2)


def test_an_export_changes_only_the_messages_that_changed(path):
    rewrite(path, {"system": [RULES | {"content": RULES["content"] + "Be brief.\n"}, *CONTENT[1:]]})

    assert path.read_text() == FILE.replace("refund.\n", "refund.\n          Be brief.\n")


@pytest.mark.parametrize("content", [[RULES, QUESTION], [RULES, *EXAMPLE, *EXAMPLE, QUESTION]])
def test_an_export_adds_and_removes_messages(path, content):
    rewrite(path, {"system": content})

    assert agentfile.load(path).strategies["system"].content == content
