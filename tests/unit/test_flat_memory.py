"""The soak's rule, on twenty minutes of made-up samples."""

from tests.faults.memory import MIB, is_flat

SECONDS = range(0, 1200, 5)


def test_warming_up_and_a_passing_peak_are_flat():
    assert is_flat([(100 + min(second, 200) + 50 * (second == 1100)) * MIB for second in SECONDS])


def test_a_leak_of_half_a_mebibyte_a_minute_is_not():
    assert not is_flat([(100 + second / 120) * MIB for second in SECONDS])
