from itertools import islice
from random import Random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from benchmarks.calibrate import traffic
from benchmarks.calibrate.live import CHEAPER, GUARDED, SCORE, SECONDS, canary
from trimtab.evidence.measure import Measure
from trimtab.evidence.sequential import (
    ARMS,
    Tally,
    Unit,
    futile,
    judge,
    objective_proven,
    observe,
    suspects_extremes,
)

values = st.none() | st.floats()
units = st.builds(
    Unit,
    st.sampled_from(ARMS),
    st.floats(0.01, 0.99),
    st.fixed_dictionaries({}, optional={"score": values, "seconds": values}),
)


def look(flow, count, measures=(SCORE,), stage="canary", alpha=0.05):
    tally = observe(Tally(), measures, islice(flow, count))
    return judge(tally, measures, stage=stage, alpha=alpha)


def outcome(evidence):
    return evidence.verdict, [flag.code for flag in evidence.flags]


def misrecorded(flow, share):
    return (replace(unit, share=share) for unit in flow)


@settings(derandomize=True, deadline=None)
@given(st.lists(units, max_size=30), st.integers(0, 30), st.sampled_from([GUARDED, CHEAPER]))
def test_batching_and_storing_change_nothing(flow, cut, measures):
    stored = msgspec.json.encode(observe(Tally(), measures, flow[:cut]))
    first = msgspec.json.decode(stored, type=Tally)
    whole = observe(first, measures, flow[cut:])
    assert whole == observe(Tally(), measures, flow)
    assert msgspec.json.encode(first) == stored
    evidence = judge(whole, measures, stage="canary", alpha=0.05)
    assert msgspec.json.decode(msgspec.json.encode(evidence), type=type(evidence)) == evidence


def test_no_traffic_is_inconclusive():
    evidence = look([], 0)
    assert outcome(evidence) == ("hold", [])
    assert evidence.runs_to_settle is None
    assert evidence.contrasts[0].control is None


@pytest.mark.parametrize("share", [0, 1, float("nan")])
def test_a_share_that_is_no_draw_is_refused(share):
    with pytest.raises(ValueError, match="share"):
        Unit("candidate", share, {})


def test_a_gain_promotes_with_an_interval_around_it():
    evidence = look(traffic.plain(Random(1), 0.1), 3_000)
    assert outcome(evidence) == ("promote", [])
    assert 0 < evidence.contrasts[0].low < 0.1 < evidence.contrasts[0].high
    assert objective_proven(evidence)


def test_harm_rejects_as_soon_however_long_the_streak():
    first, late = (canary([SCORE], traffic.plain(Random(1), -0.2), n) for n in (0, 100))
    assert outcome(late) == ("reject", ["harm"])
    assert late.units == first.units


def test_means_compare_like_with_like_under_a_ramp():
    contrast = look(traffic.moving_base_rate(Random(1)), 10_000).contrasts[0]
    assert contrast.candidate == pytest.approx(contrast.control, abs=0.025)
    assert contrast.low < 0 < contrast.high


def test_uneven_coverage_holds_even_a_real_gain():
    flow = (
        replace(unit, values={}) if unit.arm == "control" and n % 10 == 0 else unit
        for n, unit in enumerate(traffic.plain(Random(1), 0.25))
    )
    evidence = look(flow, 3_000)
    assert outcome(evidence) == ("hold", ["coverage"])
    assert "100.0% of the candidate arm" in evidence.reason
    assert not objective_proven(evidence)


def test_hidden_passes_hold_rather_than_reject():
    flow = traffic.hidden_scores(Random(1), in_candidate=True, outcomes=(1.0,), chance=0.5)
    assert outcome(look(flow, 3_000)) == ("hold", ["coverage"])


def test_crashes_reject_although_they_make_coverage_uneven():
    rng = Random(1)
    flow = (
        replace(unit, values={"score": 0.0})
        if unit.arm == "candidate" and rng.random() < 0.4
        else unit
        for unit in traffic.sparse_scores(rng, 0.0)
    )
    assert outcome(look(flow, 2_000)) == ("reject", ["coverage", "harm"])


def test_a_wrong_split_holds_even_a_real_gain():
    evidence = look(misrecorded(traffic.plain(Random(1), 0.2, 0.6), 0.5), 2_000)
    assert outcome(evidence) == ("hold", ["split"])
    assert "about 1,000 were expected" in evidence.reason


@pytest.mark.parametrize(("stage", "verdict"), [("canary", "hold"), ("watch", "reject")])
def test_a_wrong_split_does_not_stop_a_rollback(stage, verdict):
    flow = misrecorded(traffic.plain(Random(1), -0.3, 0.8), 0.9)
    assert outcome(look(flow, 2_000, stage=stage)) == (verdict, ["split", "harm"])


def test_a_guardrail_known_to_be_past_its_margin_holds_a_proven_objective_for_a_person():
    flow = (
        Unit(ARMS[n % 2], 0.5, {"score": n % 2, "seconds": 1 + 0.06 * (n % 2)}) for n in range(300)
    )
    evidence = look(flow, 300, GUARDED)
    assert outcome(evidence) == ("hold", ["guardrail"])
    assert objective_proven(evidence)


@pytest.mark.parametrize("factor", [1.0, 1.1])
def test_a_noisy_guardrail_is_waited_for_on_either_side_of_its_margin(factor):
    evidence = look(traffic.outcomes_and_costs(Random(1), 0.2, factor), 500, GUARDED)
    assert outcome(evidence) == ("hold", ["guardrail_unknown"])
    assert "seconds is not yet known well enough" in evidence.reason
    assert 3_000 < evidence.runs_to_settle < 9_000


@pytest.mark.parametrize(("margin", "value"), [(0.05, 1.0), (0.0, 1.0), (0.05, 0.0), (0.0, 0.0)])
def test_a_guardrail_that_never_varies_is_soon_known(margin, value):
    measures = [SCORE, Measure("polite", "higher", 0, 1, margin=margin)]
    flow = (Unit(ARMS[n % 2], 0.5, {"score": n % 2, "polite": value}) for n in range(250))
    assert look(flow, 250, measures).verdict == "promote"


def test_a_guardrail_that_scores_no_run_is_not_waited_for_and_the_reason_says_so():
    evidence = look(traffic.plain(Random(1), 0.2), 1_000, GUARDED)
    assert evidence.verdict == "promote"
    assert "seconds scored no run" in evidence.reason


def test_one_timeout_leaves_a_guardrail_unknown():
    slow = Unit("candidate", 0.5, {"score": 1.0, "seconds": 60.0})
    flow = [*islice(traffic.outcomes_and_costs(Random(1), 0.2, 1.0), 1_000), slow]
    evidence = look(flow, len(flow), GUARDED)
    assert outcome(evidence) == ("hold", ["guardrail_unknown"])
    assert objective_proven(evidence)


def test_a_guardrail_proven_worse_rejects():
    evidence = look(traffic.outcomes_and_costs(Random(1), 0.2, 2.0), 2_000, GUARDED)
    assert outcome(evidence) == ("reject", ["guardrail"])


@pytest.mark.parametrize(
    ("count", "expected"), [(800, ("hold", ["noninferiority"])), (20_000, ("promote", []))]
)
def test_cheaper_waits_for_proof_that_outcomes_are_no_worse(count, expected):
    evidence = look(traffic.outcomes_and_costs(Random(2), 0.0, 0.3), count, CHEAPER)
    assert outcome(evidence) == expected


@pytest.mark.parametrize(("count", "verdict"), [(60, "hold"), (1_000, "promote")])
@pytest.mark.parametrize(("better", "value"), [("higher", 1.0), ("lower", 0.0)])
def test_a_perfect_record_proves_non_inferiority_only_when_long(better, value, count, verdict):
    measures = [SECONDS, Measure("score", better, 0, 1, noninferior=True)]
    flow = (
        Unit(ARMS[n % 2], 0.5, {"score": value, "seconds": 30 - 29 * (n % 2)}) for n in range(count)
    )
    assert look(flow, count, measures).verdict == verdict


def test_a_cap_far_above_typical_durations_costs_no_power():
    capped, uncapped = (
        canary([replace(SECONDS, high=cap)], traffic.costs(Random(1), 0.7)) for cap in (60, 6e6)
    )
    assert capped.verdict == uncapped.verdict == "promote"
    assert capped.units == uncapped.units < 2_000


def test_timeouts_that_turn_the_mean_around_cancel_a_proof():
    timeouts = [Unit("candidate", 0.5, {"seconds": 60.0})] * 2
    flow = [*islice(traffic.costs(Random(1), 0.5), 2_000), *timeouts]
    assert look(flow, 2_000, [SECONDS]).verdict == "promote"
    assert look(flow, 2_002, [SECONDS]).verdict == "hold"


def test_an_arm_is_given_by_its_name():
    with pytest.raises(ValueError, match="arm must be one of"):
        Unit(True, 0.5, {})


def test_the_estimate_of_further_runs_is_about_right():
    block = [
        Unit(ARMS[candidate], 0.5, {"score": float(n * 7 % 20 < 14 + candidate)}, runs=3)
        for n in range(20)
        for candidate in (True, False)
    ]
    early = look(block * 20, 800)
    needed = canary([SCORE], iter(block * 500)).runs - early.runs
    assert early.runs_to_settle == pytest.approx(needed, rel=0.3)


def test_a_useless_candidate_is_given_up_in_a_canary_and_kept_in_a_watch():
    evidence = look(traffic.plain(Random(1)), 8_000)
    assert outcome(evidence) == ("hold", ["futile"])
    assert futile(evidence)
    assert evidence.runs_to_settle is None
    assert not futile(look(traffic.plain(Random(1)), 8_000, stage="watch"))


def test_a_small_gain_that_is_proven_is_not_given_up():
    block = [
        Unit(ARMS[candidate], 0.5, {"score": float(n * 37 % 100 < 70 + 2 * candidate)})
        for n in range(100)
        for candidate in (True, False)
    ]
    assert outcome(look(block * 200, 40_000)) == ("promote", [])


def test_a_candidate_that_cannot_beat_a_perfect_score_is_given_up():
    flow = (Unit(ARMS[n % 2], 0.5, {"score": 1.0}) for n in range(20_000))
    evidence = canary([SCORE], flow)
    assert futile(evidence)
    assert evidence.runs < 7_000


def test_hidden_scores_are_no_ground_for_giving_up():
    flow = traffic.hidden_scores(Random(1), in_candidate=True, outcomes=(1.0,), chance=0.1)
    assert outcome(look(flow, 10_000)) == ("hold", ["coverage"])


def test_a_unit_that_a_draw_left_out_is_no_gap():
    drawn = list(islice(traffic.plain(Random(1), 0.1), 1_000))
    left_out = [Unit(ARMS[n % 2], 0.5, {}, skipped=frozenset({"score"})) for n in range(4)]
    sampled = look((u for unit in drawn for u in (unit, *left_out)), 5_000)
    whole = look(drawn, 1_000)
    assert (sampled.log_e_better, sampled.contrasts) == (whole.log_e_better, whole.contrasts)
    assert sampled.runs == 5_000


def test_a_promotion_says_what_rate_of_extremes_it_cannot_rule_out():
    evidence = look(traffic.costs(Random(1), 0.5), 600, [SECONDS])
    (contrast,) = evidence.contrasts
    assert contrast.extreme_rate == pytest.approx(3 / contrast.candidate_units, rel=0.02)
    assert f"1 unit in {int(1 / contrast.extreme_rate)}" in evidence.reason


@pytest.mark.parametrize(
    ("share", "timeouts", "expected"),
    [
        (0.9, (0, 4), ("hold", ["extremes"])),
        (0.5, (0, 8), ("reject", ["harm"])),
        (0.5, (7, 8), ("hold", [])),
    ],
)
def test_a_watch_suspects_a_few_timeouts_and_rejects_enough_of_them(share, timeouts, expected):
    rng, flow = Random(1), []
    for n in range(8_000):
        candidate = rng.random() < share
        flow.append(
            Unit(ARMS[candidate], share, {"seconds": traffic.seconds(rng) / (1 + candidate / 4)})
        )
        if n % 1_000 == 500:
            arms = [arm for arm in (False, True) if n // 1_000 < timeouts[arm]]
            flow += [Unit(ARMS[arm], share, {"seconds": 60.0}) for arm in arms]
    evidence = look(flow, len(flow), [SECONDS], stage="watch")
    assert (evidence.verdict == "reject") == (expected[0] == "reject")
    assert outcome(evidence)[1] == expected[1]
    assert suspects_extremes(evidence) == (expected[1] == ["extremes"])


@pytest.mark.parametrize(
    ("count", "said"),
    [(0, "No run was judged"), (20, "too few scores"), (5_000, "would likely have seen is 0.07")],
)
def test_a_watch_says_the_smallest_loss_that_it_could_have_seen(count, said):
    assert said in look(traffic.plain(Random(1), 0, 0.9), count, stage="watch").reason


def test_a_tally_without_the_bets_of_later_releases_goes_on():
    flow = traffic.plain(Random(1))
    stored = msgspec.to_builtins(observe(Tally(), [SCORE], islice(flow, 1_000)))
    for newer in ("shortfall", "extremes"):
        del stored["tracks"]["score"][newer]
    tally = observe(msgspec.convert(stored, Tally), [SCORE], islice(flow, 9_000))
    evidence = judge(tally, [SCORE], stage="canary", alpha=0.05)
    assert futile(evidence)
    assert evidence.contrasts == look(traffic.plain(Random(1)), 10_000).contrasts
