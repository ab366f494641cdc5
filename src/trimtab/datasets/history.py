"""The recorded scores of experiments, for replaying the gate."""

import math
import sys
from pathlib import Path

import msgspec

from trimtab.datasets.numbers import NumberColumn
from trimtab.datasets.table import Table
from trimtab.files.text import quoted
from trimtab.schemas.fields import Arm

_REQUIRED = ("experiment", "arm", "unit", "score")
_ADVICE = "The header must name experiment, arm, unit and score, once each; share is optional."
_ARMS: dict[str, Arm] = {"control": "control", "candidate": "candidate"}
_BOOLEANS = {"true": 1.0, "false": 0.0}
_MISSING = frozenset(
    {"", "null", "none", "n/a", "#n/a", "na"}
    | {sign + word for sign in ("", "+", "-") for word in ("nan", "inf", "infinity")}
)


class HistoryRow(msgspec.Struct, frozen=True, gc=False):
    """One run. A `score` of None is missing, not zero; `share` is the candidate's, if given."""

    experiment: str
    arm: Arm
    unit: str
    score: float | None
    share: float | None


def read_history(path: Path | str) -> list[HistoryRow]:
    """Every row of `experiment,arm,unit,score[,share]`, in the file's order."""
    table = Table(path, {*_REQUIRED, "share"})
    required = [table.require(name, advice=_ADVICE) for name in _REQUIRED]
    share_column = table.find("share", advice=_ADVICE)
    scores = NumberColumn(table, required[-1])
    shares = NumberColumn(table, share_column)
    rows = []
    # An arm or a share has few spellings in a file, and each is worth parsing only once.
    arms: dict[str, Arm] = {}
    known_shares: dict[str, float | None] = {}
    for line, (experiment, arm, unit, score, share) in table.select(*required, share_column):
        arm_text, share_text = str(arm), str(share)
        if arm_text not in arms:
            arms[arm_text] = _arm(table, line, arm)
        if share_text not in known_shares:
            known_shares[share_text] = _share(table, shares, line, share)
        rows.append(
            HistoryRow(
                sys.intern(table.text(line, "experiment", experiment)),
                arms[arm_text],
                table.text(line, "unit", unit),
                parse_score(table, scores, line, score),
                known_shares[share_text],
            )
        )
    return rows


def _arm(table: Table, line: int, arm: object) -> Arm:
    name = _ARMS.get(table.text(line, "arm", arm).lower())
    if name is None:
        raise table.error(line, f"the arm is {quoted(arm)}. Write 'control' or 'candidate'.")
    return name


def parse_score(table: Table, scores: NumberColumn, line: int, value: object) -> float | None:
    """A number, true or false, or None for any of the ways to write that it is missing."""
    word = str(value).strip().lower()
    if word in _MISSING:
        return None
    if word in _BOOLEANS:
        return _BOOLEANS[word]
    # A JSON number has one meaning, however the column's text is written.
    score = value if isinstance(value, float) else scores.parse(line, word)
    if score is None:
        raise table.error(
            line,
            f"the score {quoted(value)} is not a number. "
            "Write a number, true or false, or leave it empty.",
        )
    return score if math.isfinite(score) else None


def _share(table: Table, shares: NumberColumn, line: int, value: object) -> float | None:
    word = str(value).strip().lower()
    if word in _MISSING:
        return None
    share = shares.parse(line, word.removesuffix("%").rstrip())
    if share is not None and word.endswith("%"):
        share /= 100
    if share is None or not 0 < share < 1:
        raise table.error(
            line,
            f"the share {quoted(value)} is not above 0 and below 1. "
            "Write the candidate's part of the traffic, like 0.1 or 10%.",
        )
    return share
