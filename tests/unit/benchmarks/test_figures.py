import json
from datetime import UTC, datetime

from benchmarks.bench import results
from benchmarks.bench.events import events
from benchmarks.bench.figures import Figure, Target, table
from benchmarks.bench.payload import turns
from trimtab.bus.codec import encode_checked


def figure(key, ours, reference=(), **target):
    return Figure(
        key=key, what="it", unit="ms", ours=ours, reference=reference, target=Target(**target)
    )


def test_the_result_is_the_median_of_each_repeats_own_ratio():
    found = figure("k", [1, 6, 30], [1, 2, 15], at_most=2)
    assert (found.result, found.spread, found.met) == (2, (1, 3), True)


def test_a_missed_target_is_shown_as_missed():
    assert "at least 0.5: **missed**" in table([figure("k", [4], [10], at_least=0.5)])


def test_a_partial_run_replaces_only_its_own_results(tmp_path):
    file = tmp_path / "results.json"
    for key, ours in ("growth_10x", 9), ("reload_vs_floor", 4), ("other", 1), ("growth_10x", 2):
        results.record(figure(key, [ours], [2]), file)
    written = json.loads(file.read_text())
    assert written.pop("details").keys() == {"growth_10x", "reload_vs_floor", "other"}
    assert written == {"growth_10x": 1, "reload_vs_floor": 2}


def test_the_payload_is_about_two_kilobytes_with_five_steps():
    trace, run = events(next(turns(1)), "airline", "0" * 32, datetime.now(UTC))
    assert len(trace.steps) == 5
    assert 1800 < len(encode_checked(trace).value) + len(encode_checked(run).value) < 2200
