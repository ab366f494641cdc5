from hypothesis import given
from hypothesis import strategies as st

from trimtab.runtime.floods import Allowance


def letters_until_stopped(allowance, batches):
    """`batches` are pairs of events, and how many of those are bad. None if it never stops."""
    letters = 0
    for events, bad in batches:
        allowance.earn(events)
        for _ in range(bad):
            if not allowance.spend():
                return letters
            letters += 1
    return None


def test_a_flood_is_stopped_soon_however_long_the_topic_was_healthy():
    assert letters_until_stopped(Allowance(100), [(2000, 0)] * 500 + [(1, 1)] * 1000) == 111


def test_a_large_batch_adds_only_its_tenth():
    assert letters_until_stopped(Allowance(100), [(2000, 2000)]) == 300


def test_a_burst_of_zero_is_no_limit():
    assert letters_until_stopped(Allowance(0), [(2000, 2000)] * 5) is None


@given(st.integers(1, 100), st.lists(st.integers(0, 3000)))
def test_a_tenth_of_the_events_never_stops_a_consumer(burst, sizes):
    assert letters_until_stopped(Allowance(burst), [(n, n // 10) for n in sizes]) is None


@given(st.integers(1, 20), st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50))))
def test_more_than_the_burst_and_a_tenth_always_does(burst, pairs):
    batches = [(good + bad, bad) for good, bad in pairs]
    allowed = burst + sum(events for events, _ in batches) / 10

    letters = letters_until_stopped(Allowance(burst), batches)

    assert (sum(bad for _, bad in batches) if letters is None else letters) <= allowed
