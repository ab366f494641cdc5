"""The one reader for data sets, evaluation cases and experiment history, as people save them.

A file gives the same result as its clean form, or a `DataError` that names the cause and the line.
"""

from trimtab.datasets.cases import read_cases
from trimtab.datasets.history import HistoryRow, read_history
from trimtab.datasets.labelled import Labelled, read_labelled
from trimtab.datasets.score_streams import read_score_streams
from trimtab.files import DataError

__all__ = [
    "DataError",
    "HistoryRow",
    "Labelled",
    "read_cases",
    "read_history",
    "read_labelled",
    "read_score_streams",
]
