"""The snippets of docs/plugins.md, and the examples' files."""

from types import SimpleNamespace

import pytest

from tests.support.manual import ROOT, snippets
from trimtab import agentfile


@pytest.mark.parametrize("example", ["prompt", "gepa"])
def test_each_example_is_an_agent_that_an_executor_can_run(example):
    assert agentfile.load(ROOT / "examples" / example / "agent.yaml").executable


async def test_the_verifier_and_the_learner_do_what_the_page_says():
    names = {}
    exec("\n".join(snippet.text for snippet in snippets("docs/plugins.md", "python")), names)
    seen = SimpleNamespace(run=SimpleNamespace(id="1", output="One two three."))

    async def recent(limit, scored):
        return [seen] * 10

    runs, active = SimpleNamespace(recent=recent), SimpleNamespace(content="Answer.")
    draft = await names["ask_for_brevity"](SimpleNamespace(runs=runs, active=active))

    assert [names["brief"](seen, limit=limit).value for limit in (2, 3)] == [0, 1]
    assert draft.content == "Answer.\nUse at most two sentences."
