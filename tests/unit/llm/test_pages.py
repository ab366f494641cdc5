"""The manual's own verifier and learner, and the examples' files."""

from datetime import UTC, datetime

import pytest

from tests.support.lessons import lesson_on
from tests.support.manual import ROOT, snippets
from trimtab import agentfile
from trimtab.plugins import Observation
from trimtab.schemas.runs import Run

NOW = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("example", ["prompt", "gepa"])
def test_each_example_is_an_agent_that_an_executor_can_run(example):
    assert agentfile.load(ROOT / "examples" / example / "agent.yaml").executable


async def test_the_verifier_and_the_learner_do_what_the_pages_say():
    names = {}
    for page in "docs/how-to/verifiers.md", "docs/how-to/learners.md":
        exec("\n".join(s.text for s in snippets(page, "python") if "plugins" in s.text), names)
    run = Run(id="1", agent="a", status="succeeded", started_at=NOW, output="One two three.")
    seen, prompt = Observation(run=run), {"kind": "prompt", "content": "Answer."}
    definition = agentfile.from_mapping({"agent": "a", "strategies": {"system": prompt}})

    draft = await names["ask_for_brevity"](lesson_on(definition, [seen] * 10))

    assert [names["brief"](seen, limit=limit).value for limit in (2, 3)] == [0, 1]
    assert draft.content == "Answer.\nUse at most two sentences."
