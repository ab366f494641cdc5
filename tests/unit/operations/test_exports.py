"""What export would write, and what the promoter makes of the file that it wrote."""

import pytest
from msgspec import structs

from tests.support.promoter import FIRST, Promoter, definition, text
from trimtab.operations.reports.exports import compare
from trimtab.schemas.hashing import digest

WRITTEN = {"text": "Charged twice"}
LEARNED = {"text": "My bill, at [EMAIL]", "run": "run-1"}


def difference(promoter, filed, *more, run_examples=False):
    versions = [*promoter.state.versions.values(), *more]
    [found] = compare(filed, promoter.state.definition, versions, run_examples=run_examples)
    return found


def table(description, *examples):
    return {"routes": {"billing": {"description": description, "examples": list(examples)}}}


def router(content):
    strategy = {"kind": "routing", "content": content, "examples_from_runs": True}
    return definition(strategies={"system": strategy})


@pytest.fixture
def routing():
    """The active table has a new description, and an example from a run."""
    promoter = Promoter(router(table("Money", WRITTEN)))
    promoter.state.update(kind="routing")
    promoter.state.versions[1] = structs.replace(promoter.state.active, kind="routing")
    promoter.approve(promoter.evaluate(promoter.propose(table("Bills", WRITTEN, LEARNED))))
    return promoter


def test_only_content_that_the_ledger_has_settled_counts_as_behind():
    promoter = Promoter()
    for addition in ("rain", "snow"):
        promoter.approve(promoter.evaluated(addition))
    promoter.apply(definition(text("fog")))

    contents = FIRST, *map(text, ("rain", "snow", "fog", "hail"))
    states = [difference(promoter, definition(content)).state for content in contents]

    assert states == ["behind", "behind", "same", "proposed", "edited"]


def test_a_strategy_that_is_new_in_the_file_is_left_alone():
    filed = definition(strategies={"other": {"kind": "prompt", "content": "Hello."}})

    assert difference(Promoter(), filed).state == "unapplied"


def test_a_tenants_own_version_is_named_and_not_written():
    promoter = Promoter()
    own = structs.replace(promoter.state.active, tenant="acme", content="Hi", hash=digest("Hi"))
    copy = structs.replace(promoter.state.active, tenant="follower")

    found = difference(promoter, definition(), own, copy)

    assert (found.state, found.content, found.tenants_left_out) == ("same", FIRST, ("acme",))


@pytest.mark.parametrize(("asked", "examples"), [(False, [WRITTEN]), (True, [WRITTEN, LEARNED])])
def test_examples_from_runs_are_written_on_request_and_applying_keeps_them_either_way(
    routing, asked, examples
):
    found = difference(routing, routing.state.definition, run_examples=asked)
    assert (found.state, found.content) == ("behind", table("Bills", *examples))

    routing.apply(router(found.content))

    assert (routing.lineage.active, routing.state.open_proposals()) == (2, [])
    assert difference(routing, router(found.content), run_examples=asked).state == "same"


def test_deleting_such_an_example_from_the_file_is_an_edit(routing):
    routing.apply(router(table("Bills", WRITTEN, LEARNED)))
    routing.apply(edited := router(table("Bills", WRITTEN)))

    assert len(routing.state.open_proposals()) == 1
    assert difference(routing, edited).state == "same"
