"""One quick scenario from each family that `make test` otherwise leaves out, all on one rig.

A family's own file would start a rig for its one scenario, which takes longer than the scenario.
"""

import signal

import pytest

from tests.faults import (
    test_database,
    test_fencing,
    test_hangs,
    test_outbox,
    test_rebalances,
    test_time,
)
from tests.support.waiting import eventually

pytestmark = pytest.mark.once

AGENT = {"execution": test_hangs.AGENT["execution"]}
SETTINGS = test_fencing.SETTINGS


def a_scorer_joins_and_is_killed(rig):
    rig.fleet.start("scorer-2")
    rig.wait_for_members(2, "scorer")
    test_rebalances.race_feedback_with_its_runs(rig)

    rig.fleet.stop("scorer-2", signal.SIGKILL)

    rig.wait_for_members(1, "scorer")
    rig.check()


def the_broker_is_killed_until_the_sdk_spills(rig):
    rig.kill_server("kafka")
    eventually(lambda: any(rig.loop.home.glob("spill/*/*")))

    rig.start_servers()

    rig.wait_for_progress()
    rig.check()
    assert not rig.load.agent.dropped


SCENARIOS = {
    "time": test_time.test_one_producers_clock_is_a_year_ahead_and_anothers_a_year_behind,
    "database": test_database.test_the_connection_is_cut_during_each_services_commit,
    "outbox": test_outbox.test_a_row_that_commits_after_later_rows_have_left_is_still_sent,
    "rebalances": a_scorer_joins_and_is_killed,
    "fencing": test_fencing.test_it_wakes_in_a_transaction_that_its_replacement_has_done_since,
    "hangs": test_hangs.test_an_agent_hangs_in_every_slot_of_its_executor_and_in_the_sdk,
    "broker_outage": the_broker_is_killed_until_the_sdk_spills,
}


@pytest.mark.parametrize("family", SCENARIOS)
def test_the_guarantees_hold_through_a_fault_of_each_family(own_rig, family):
    SCENARIOS[family](own_rig)
