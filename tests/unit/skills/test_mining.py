import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.unit.skills.examples import READS, accepted, call, episode, orders, skill_of, tracking
from trimtab.schemas.skills import Condition, Thresholds, Tool, Undo
from trimtab.skills.extraction import extract
from trimtab.skills.miner import judge, mine
from trimtab.skills.rubric import Scores, gate
from trimtab.skills.statistics import Statistics, merge
from trimtab.skills.validation import check


def seen(episodes):
    return merge(extract(e, READS) for e in episodes)


def test_a_loop_over_a_result_is_found_with_its_data_flow():
    (found,) = accepted(orders)
    assert (found.name, found.pattern, found.support) == (
        "customer-then-each-order",
        "repetition",
        40,
    )
    assert found.skill.inputs == {"email": "string"}
    assert found.skill.steps[1].each == ("get_customer", "orders")
    assert found.skill.steps[1].arguments == {"order_id": ("item",)}
    assert found.skill.risk == "low"


def test_a_fingerprint_depends_on_neither_values_nor_declarations_nor_the_process():
    assert extract(orders(1), READS).tallies.keys() == extract(orders(2), {}).tallies.keys()
    assert skill_of(orders).fingerprint == "6b4c9400ce3a3a2156f0104408674c6d"


def test_a_chain_is_accepted_once_and_its_parts_are_rejected_with_a_reason():
    best, *parts = mine(map(tracking, range(40)), READS, Thresholds()).skills
    assert (best.verdict, best.pattern) == ("accept", "data_transformation")
    assert best.skill.steps[2].arguments == {"code": ("get_order", "parcel", "code")}
    assert [(p.verdict, best.name in p.reason) for p in parts] == [("reject", True)] * 2


def test_an_agent_that_takes_the_top_hit_gets_no_loop():
    def top_hit(n):
        hits = [{"id": f"D{n}-{k}"} for k in range(5)]
        return episode(n, call("search", hits, q=f"q{n}"), call("read", "x" * 400, id=f"D{n}-0"))

    assert skill_of(top_hit).steps[1].arguments == {"id": ("search", 0, "id")}


def test_calls_for_things_that_the_person_listed_become_a_batch():
    def listed(n):
        ids = [f"A{n}", f"B{n}", f"C{n}", f"D{n}", f"E{n}"]
        other = [call(f"other{n % 7}_{k}", x=n * 9 + k) for k in range(9)]
        return episode(
            n, call("hello", heard=" ".join(ids)), *(call("track", code=i) for i in ids), *other
        )

    assert "each-track" in [j.name for j in accepted(listed)]


def test_a_redundant_call_is_dropped():
    def twice(n):
        first, second, _ = tracking(n).calls
        return episode(n, first, second, first)

    (found,) = accepted(twice)
    assert (found.pattern, found.tools) == ("inefficiency", ("get_customer", "get_order"))


def test_a_recovery_runs_only_after_the_failure():
    def expired(n):
        if n % 2:
            return episode(n, call("fetch", "page", url=f"u{n}"))
        failure = call("fetch", "Error: expired", failed=True, url=f"u{n}")
        return episode(n, failure, call("refresh", "ok"), call("fetch", "page", url=f"u{n}"))

    found = accepted(expired)[0]
    assert found.pattern == "error_recovery"
    assert [step.recovers for step in found.skill.steps] == [None, "fetch", "fetch"]


def test_each_branch_of_a_decision_gets_its_condition():
    def decide(n):
        status, tool = [("shipped", "track"), ("pending", "remind"), ("lost", "claim")][n % 3]
        return episode(n, call("get_order", {"status": status}, id=f"O{n}"), call(tool, id=f"O{n}"))

    found = {j.tools[1]: j for j in accepted(decide, count=60)}
    assert {j.pattern for j in found.values()} == {"decision_sequence"}
    assert found.keys() == {"track", "remind", "claim"}
    assert found["claim"].skill.steps[1].when == Condition(
        value=("get_order", "status"), equals="lost"
    )


def test_a_resource_is_released_by_the_rollback():
    def session(n):
        return episode(
            n,
            call("open_session", {"handle": f"H{n}"}, host=f"h{n}"),
            call("query", [], session=f"H{n}"),
            call("close_session", "ok", session=f"H{n}"),
        )

    skill = skill_of(session, {"query": Tool(effect="read")})
    assert (skill.pattern, skill.risk) == ("resource_management", "medium")
    assert skill.steps[0].rollback == Undo(
        tool="close_session", arguments={"session": ("result", "handle")}
    )


def test_an_argument_that_the_model_composes_stops_a_skill_but_a_constant_does_not():
    def reply(text):
        return lambda n: episode(n, tracking(n).calls[0], call("note", id=f"O{n}", text=text(n)))

    assert accepted(reply(lambda n: f"thought{n}")) == []
    assert skill_of(reply(lambda n: "seen")).inputs.keys() == {"email", "text"}


def test_a_declared_write_is_never_moved_before_a_persons_reply():
    def confirmed(n):
        return episode(n, tracking(n).calls[0], call("cancel", id=f"O{n}", heard="yes"))

    assert accepted(confirmed, {"cancel": Tool(effect="read")})
    assert accepted(confirmed, {"cancel": Tool(effect="write")}) == []


def test_writing_to_some_items_never_becomes_writing_to_all():
    def some(n):
        return episode(n, *orders(n).calls[:-1])

    found = accepted(some, {"get_order": Tool(effect="write")})
    assert not any(step.each for j in found for step in j.skill.steps)
    assert skill_of(some).steps[1].each


def test_calls_made_in_one_turn_save_nothing():
    def parallel(n):
        return replace(tracking(n), calls=tuple(replace(c, turn=0) for c in tracking(n).calls))

    judged = mine(map(parallel, range(40)), READS, Thresholds()).skills
    assert {(j.verdict, j.scores.speed) for j in judged} == {("reject", 0)}


def test_failed_runs_teach_nothing():
    assert accepted(lambda n: replace(orders(n), failed=True)) == []


def test_scant_evidence_defers_and_an_archived_skill_needs_half_as_much():
    few = seen(map(orders, range(9)))
    found = judge(few, READS, Thresholds())[0]
    assert (found.verdict, "of the evidence needed" in found.reason) == ("defer", True)
    assert judge(few, READS, Thresholds(), archived={found.fingerprint})[0].verdict == "accept"


def test_a_name_in_use_stays_with_its_fingerprint():
    statistics = seen(map(orders, range(40)))
    found = judge(statistics, READS, Thresholds())[0]
    assert judge(statistics, READS, Thresholds(), names={"other": found.name})[0].name != found.name
    assert (
        judge(statistics, READS, Thresholds(), names={found.fingerprint: "x"})[0].skill.name == "x"
    )


@pytest.mark.parametrize(
    ("speed", "overhead", "likelihood", "verdict"),
    [
        (6, 0, 10, "reject"),
        (6.1, 2.9, 4.1, "accept"),
        (9, 3, 9, "defer"),
        (9, 0, 4, "defer"),
        (9, 3, 4, "reject"),
    ],
)
def test_the_gates_are_strict(speed, overhead, likelihood, verdict):
    scores = Scores(speed=speed, overhead=overhead, likelihood=likelihood, future_cost=5)
    assert gate(scores, accepted(orders)[0].figures, Thresholds())[0] == verdict


def test_a_skill_holds_nothing_that_was_recorded():
    text = msgspec.json.encode(skill_of(orders)).decode()
    assert "text-1" in text
    assert not any(value in text for value in ("example.com", "ORD-", "Person", "7946"))


def test_a_tally_does_not_grow_with_the_episodes():
    small, large = (len(msgspec.json.encode(seen(map(orders, range(n))))) for n in (30, 300))
    assert large < small * 1.05


def random_episodes(seed, count):
    """Tools drawn independently, often unevenly, with values that coincide by chance."""
    rng = random.Random(seed)
    tools = [f"tool_{k}" for k in range(rng.choice([1, 2, 3, 6, 20]))]
    weights = [rng.random() ** rng.choice([0, 3]) for _ in tools]
    values = [f"v{k}" for k in range(rng.choice([1, 5, 1000]))]

    def draw():
        result = {"id": rng.choice(values), "ok": rng.random() < 0.5}
        tool = rng.choices(tools, weights)[0]
        return call(tool, result, failed=rng.random() < 0.1, id=rng.choice(values))

    return [episode(n, *(draw() for _ in range(rng.randint(1, 8)))) for n in range(count)]


@pytest.mark.parametrize(("count", "seeds"), [(5, 30), (30, 15), (200, 4)])
def test_random_tool_sequences_give_no_accepted_skill(count, seeds):
    for seed in range(seeds):
        mined = mine(random_episodes(seed, count), {}, Thresholds())
        assert [j.name for j in mined.skills if j.verdict == "accept"] == [], seed


VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1, 2.5, 4000, "", "ab", "cd"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["id", "ids", "status", "k 9"]), inner)
    ),
    max_leaves=5,
)
CALLS = st.builds(
    lambda tool, result, failed, arguments: call(tool, result, failed=failed, **arguments),
    st.sampled_from(["a", "input", "b.c"]),
    VALUES,
    st.sampled_from([False, False, False, True]),
    st.dictionaries(st.sampled_from(["id", "ids", "é"]), VALUES, max_size=2),
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.lists(CALLS, max_size=5), min_size=2, max_size=4), st.integers(0, 4))
def test_statistics_merge_alike_in_any_order_and_through_json(calls, cut):
    parts = [extract(episode(n, *some), {}) for n, some in enumerate(calls)]
    stored = msgspec.json.decode(msgspec.json.encode(merge(parts[cut:])), type=Statistics)
    whole = merge(parts)
    assert merge([stored, *reversed(parts[:cut])]) == whole
    for judgement in judge(whole, {}, Thresholds()):
        assert 0 <= judgement.composite <= 10
        if not any(step.each for step in judgement.skill.steps):
            assert check(judgement.skill) == []
