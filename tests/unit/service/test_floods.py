from hypothesis import given
from hypothesis import strategies as st

from trimtab.service.flood_detector import FloodDetector


def letters_before_a_flood(detector, batches):
    """`batches` are pairs of events, and how many of those are bad. None if none comes."""
    letters = 0
    for events, bad in batches:
        detector.count_events(events)
        for _ in range(bad):
            detector.count_letter()
            if detector.is_flooded():
                return letters
            letters += 1
    return None


def test_a_flood_is_seen_soon_however_long_the_topic_was_healthy():
    assert letters_before_a_flood(FloodDetector(100), [(2000, 0)] * 500 + [(1, 1)] * 1000) == 111


def test_a_large_batch_adds_only_its_tenth():
    assert letters_before_a_flood(FloodDetector(100), [(2000, 2000)]) == 300


def test_a_burst_of_zero_is_no_limit():
    assert letters_before_a_flood(FloodDetector(0), [(2000, 2000)] * 5) is None


@given(st.integers(1, 100), st.lists(st.integers(0, 3000)))
def test_a_tenth_of_the_events_is_no_flood(burst, sizes):
    assert letters_before_a_flood(FloodDetector(burst), [(n, n // 10) for n in sizes]) is None


@given(st.integers(1, 20), st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50))))
def test_more_than_the_burst_and_a_tenth_always_is(burst, pairs):
    batches = [(good + bad, bad) for good, bad in pairs]
    allowed = burst + sum(events for events, _ in batches) / 10

    letters = letters_before_a_flood(FloodDetector(burst), batches)

    assert (sum(bad for _, bad in batches) if letters is None else letters) <= allowed


def test_a_flood_is_over_five_minutes_after_its_last_letter():
    now = 0
    detector = FloodDetector(1, lambda: now)
    assert letters_before_a_flood(detector, [(5, 5)]) == 1

    now = 299
    assert detector.is_flooded()
    now = 300
    assert not detector.is_flooded()
