"""The rule by which a process's memory is flat."""

from statistics import median

MIB = 2**20
ALLOWED_GROWTH = 4 * MIB


def levels(samples):
    """The medians of the second quarter and of the last. The first is for warming up."""
    quarter = len(samples) // 4
    return median(samples[quarter : 2 * quarter]), median(samples[-quarter:])


def is_flat(samples):
    early, late = levels(samples)
    return late - early <= ALLOWED_GROWTH
