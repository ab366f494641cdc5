"""The one judge of every scenario. It does no I/O, and shares no logic with what it judges."""

from collections import Counter, defaultdict
from itertools import pairwise
from math import isclose

_CHANGES = ("created", "activated", "rolled_back")


def runs_are_stored_once(outcome, acknowledged):
    ended = Counter(run.id for run in outcome.runs if run.status in ("succeeded", "failed"))
    traces = Counter(outcome.traces)
    for run_id in acknowledged.runs:
        if ended[run_id] != 1:
            yield f"{run_id} has {ended[run_id]} final records"
        if run_id in acknowledged.traced and traces[run_id] != 1:
            yield f"{run_id} has {traces[run_id]} traces"


def runs_are_scored_once(outcome, acknowledged):
    """The ledger has the right score, and what was published adds up to that one score."""
    stored = {(row.run_id, row.verifier): (row.value, row.error) for row in outcome.scores}
    for run_id, due in acknowledged.runs.items():
        for verifier, value in due.items():
            if (found := stored.get((run_id, verifier), ["nothing"])[0]) != value:
                yield f"{run_id} scored {found} by {verifier}, not {value}"

    published = Counter()
    for batch in {batch.id: batch for batch in outcome.batches}.values():
        for score in batch.scores:
            for result, sign in ((score.result, 1), (score.replaces, -1)):
                if result:
                    published[(score.run_id, score.verifier), (result.value, result.error)] += sign
    published.subtract(stored.items())
    yield from (
        f"{score} is published {n:+} times too often" for score, n in published.items() if n
    )


def windows_equal_a_recount(outcome, acknowledged):
    runs, recount = {run.id: run for run in outcome.runs}, defaultdict(list)
    for score in outcome.scores:
        if (run := runs.get(score.run_id)) and run.live:
            start = run.started_at.timestamp() // outcome.window_seconds * outcome.window_seconds
            recount[_window(score, run.versions, start)].append(score)
    kept = {
        _window(w, w.versions, w.start.timestamp()): (w.scores, w.errors, w.total, w.squares)
        for w in outcome.windows
    }
    for window in kept.keys() | recount.keys():
        values = [score.value for score in recount[window] if score.value is not None]
        errors = sum(score.error is not None for score in recount[window])
        due = len(values), errors, sum(values), sum(value**2 for value in values)
        found = kept.get(window, (0, 0, 0, 0))
        if not all(isclose(a, b, abs_tol=1e-6) for a, b in zip(found, due, strict=True)):
            yield f"{window} holds {found}, and a recount gives {due}"


def _window(row, versions, start):
    return row.verifier, row.verifier_version, tuple(sorted(versions.items())), start


def commands_act_once(outcome, acknowledged):
    acts = Counter((d.cause, d.kind, d.proposal) for d in outcome.decisions if d.cause)
    kinds = defaultdict(list)
    for (cause, kind, _), count in acts.items():
        kinds[cause] += [kind] * count
    repeated = {cause for (cause, _, _), count in acts.items() if count > 1}
    for command in acknowledged.commands:
        led_to = kinds[command]
        if not led_to or command in repeated or ("refused" in led_to and len(led_to) > 1):
            yield f"the command {command} led to {led_to}"


def one_version_is_active_by_a_decision(outcome, acknowledged):
    for lineage in outcome.lineages:
        name = lineage.strategy
        active = [v.number for v in outcome.versions if (v.strategy, v.status) == (name, "active")]
        decided = [change.version for change in _changes(outcome, name)[-1:]]
        if not active == decided == [lineage.active]:
            yield f"{name} serves {lineage.active}, has {active} active, and {decided} was decided"


def changes_are_notified(outcome, acknowledged):
    queued = Counter(outcome.notified)
    for decision in outcome.decisions:
        if decision.kind in ("activated", "rolled_back") and queued[decision.id] != 1:
            yield f"the decision {decision.id} has {queued[decision.id]} notifications"


def epochs_only_rise(outcome, acknowledged):
    """In the audit log, and in what each process served. An epoch never has two meanings."""
    for name in (lineage.strategy for lineage in outcome.lineages):
        for before, after in pairwise(_changes(outcome, name)):
            if after.epoch <= before.epoch:
                yield f"the decisions on {name} went from epoch {before.epoch} to {after.epoch}"
        for process, served in _served(outcome, name).items():
            for before, after in pairwise(served):
                if after.epoch < before.epoch:
                    yield f"process {process} took {name} from {before.epoch} to {after.epoch}"
    meanings = {}
    for record in outcome.servings:
        meaning = record.active, record.experiment
        if meanings.setdefault((record.key, record.rank), meaning) != meaning:
            yield f"{record.key} has two records at epoch {record.epoch}"


def every_server_converges(outcome, acknowledged):
    """On the ledger's epoch: each live executor, the SDK, and the record that compaction keeps."""
    last_written = {record.strategy: record.epoch for record in outcome.servings}
    for lineage in outcome.lineages:
        name, served = lineage.strategy, _served(outcome, lineage.strategy)
        versions = lineage.active, lineage.experiment and lineage.experiment.other
        if last_written.get(name) != lineage.epoch:
            yield f"{name} is at epoch {lineage.epoch}, and its topic at {last_written.get(name)}"
        for process in outcome.servers:
            last = served[process][-1] if served[process] else None
            if not (last and last.epoch == lineage.epoch and last.version in versions):
                yield f"{name} is at epoch {lineage.epoch}, and process {process} serves {last}"


def _changes(outcome, strategy):
    return [d for d in outcome.decisions if d.strategy == strategy and d.kind in _CHANGES]


def _served(outcome, strategy):
    """What each process served, in order."""
    served = defaultdict(list)
    for run in sorted(outcome.runs, key=lambda run: run.started_at):
        if run.instance and strategy in run.strategies:
            served[int(run.instance.rpartition(":")[2])].append(run.strategies[strategy])
    return served


CHECKS = (
    runs_are_stored_once,
    runs_are_scored_once,
    windows_equal_a_recount,
    commands_act_once,
    one_version_is_active_by_a_decision,
    changes_are_notified,
    epochs_only_rise,
    every_server_converges,
)


def violations(outcome, acknowledged):
    """What is wrong, for each check that fails."""
    found = {check.__name__: list(check(outcome, acknowledged)) for check in CHECKS}
    return {name: messages for name, messages in found.items() if messages}
