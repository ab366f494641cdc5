from itertools import islice
from random import Random

import pytest

from benchmarks.calibrate import traffic
from benchmarks.calibrate.live import SCORE, canary
from trimtab.evidence.replay import Row, replay
from trimtab.evidence.sequential import ARMS


def rows(experiment, effect, count):
    flow = islice(traffic.plain(Random(1), effect), count)
    return [Row(experiment, u.arm, str(n), u.values["score"]) for n, u in enumerate(flow)]


def test_interleaved_experiments_are_judged_apart_and_as_the_live_gate_would():
    three = zip(
        rows("up", 0.1, 2_020), rows("down", -0.2, 2_020), rows("flat", 0, 2_020), strict=True
    )
    results = replay(row for together in three for row in together)
    assert [(r.experiment, r.verdict, r.runs) for r in results] == [
        ("up", "promote", canary([SCORE], traffic.plain(Random(1), 0.1)).runs),
        ("down", "reject", canary([SCORE], traffic.plain(Random(1), -0.2)).runs),
        ("flat", "hold", canary([SCORE], traffic.plain(Random(1))).runs),
    ]
    assert [result.winner for result in results] == ["candidate", None, None]


def test_a_hopeless_experiment_stops_as_a_hold_and_an_open_one_reads_every_row():
    (hopeless,), (open_,) = replay(rows("e", 0, 20_000)), replay(rows("e", 0, 520))
    assert (hopeless.verdict, [flag.code for flag in hopeless.flags]) == ("hold", ["futile"])
    assert hopeless.runs < 4_000
    assert (open_.verdict, open_.flags, open_.runs) == ("hold", (), 520)


@pytest.mark.parametrize(("better", "verdict"), [("higher", "promote"), ("lower", "reject")])
def test_the_last_rows_get_a_look(better, verdict):
    history = [Row("e", ARMS[n % 2], "", n % 2) for n in range(40)]
    (result,) = replay(history, better=better)
    assert (result.verdict, result.runs) == (verdict, 40)


def test_a_unit_enters_once_with_its_first_row():
    history = [Row("e", "control", "a", 0.0), Row("e", "control", "b", None)]
    history += [Row("e", "candidate", unit, 1.0) for unit in "ab" * 500]
    (result,) = replay(history)
    assert (result.verdict, result.runs, result.units) == ("hold", 1_002, 2)
    assert (result.contrast.control_units, result.contrast.candidate_units) == (1, 0)


def test_a_score_out_of_range_is_an_error_unless_a_cap_is_given():
    history = [Row("e", "candidate", "a", 0.5), Row("e", "control", "b", 250.0)]
    with pytest.raises(ValueError, match="row 2: the score 250 is outside 0 to 1"):
        replay(history)
    assert replay(history, high=100)[0].contrast.control == 100


def test_a_bad_share_names_its_row():
    with pytest.raises(ValueError, match="row 1: the share 50"):
        replay([Row("e", "candidate", "a", 1.0, 50)])
