"""What has been seen of each pattern.

Merging is associative and commutative, and a tally's size does not grow with the episodes in
it. Merging does not notice an episode given twice: whoever stores the result records, in the
same transaction, which runs are in it.
"""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from trimtab.schemas.hashing import digest
from trimtab.schemas.skills import Recording, ValueType
from trimtab.skills.patterns import Pattern

_TESTS = 3
_EXAMPLES = 10
_PERIOD = 2_000  # episodes
_PATTERNS = 500
_OPENINGS = 5_000


class Tally(Struct, frozen=True, kw_only=True):
    """Sums over the occurrences of one pattern."""

    pattern: Pattern
    support: int  # episodes
    occurrences: int
    hits: int  # openings that it followed; in a batch, each further call is one
    turns_saved: int
    tokens: int  # of all its turns
    tokens_saved: int
    calls: int  # that the agent made after the first
    planned: int  # that a skill would have made after the first
    result_tokens: int  # of `calls`
    unexplained: int  # occurrences with a later argument that nothing earlier accounts for
    guesses: tuple[str, ...]  # two digests of such arguments at most: one means a constant
    outputs: dict[str, ValueType]
    tests: tuple[Recording, ...]
    examples: tuple[str, ...]  # episode ids

    def __add__(self, other: "Tally") -> "Tally":
        tests = {digest(test): test for test in self.tests + other.tests}
        return Tally(
            pattern=self.pattern,
            support=self.support + other.support,
            occurrences=self.occurrences + other.occurrences,
            hits=self.hits + other.hits,
            turns_saved=self.turns_saved + other.turns_saved,
            tokens=self.tokens + other.tokens,
            tokens_saved=self.tokens_saved + other.tokens_saved,
            calls=self.calls + other.calls,
            planned=self.planned + other.planned,
            result_tokens=self.result_tokens + other.result_tokens,
            unexplained=self.unexplained + other.unexplained,
            guesses=tuple(sorted({*self.guesses, *other.guesses})[:2]),
            outputs={
                step: kind if other.outputs[step] == kind else "any"
                for step, kind in self.outputs.items()
            },
            tests=tuple(tests[key] for key in sorted(tests)[:_TESTS]),
            examples=tuple(sorted({*self.examples, *other.examples})[:_EXAMPLES]),
        )


class Statistics(Struct, frozen=True, kw_only=True):
    """Counts over episodes.

    `calls` is by tool, a loop counting once; `openings` by situation; `tallies` by fingerprint.
    """

    episodes: int = 0
    tokens: int = 0
    calls: dict[str, int] = {}
    openings: dict[str, int] = {}
    tallies: dict[str, Tally] = {}


def merge(parts: Iterable[Statistics]) -> Statistics:
    episodes = tokens = 0
    calls: Counter[str] = Counter()
    openings: Counter[str] = Counter()
    tallies: dict[str, Tally] = {}
    for part in parts:
        episodes += part.episodes
        tokens += part.tokens
        calls.update(part.calls)
        openings.update(part.openings)
        for key, tally in part.tallies.items():
            tallies[key] = tallies[key] + tally if key in tallies else tally
    return Statistics(
        episodes=episodes,
        tokens=tokens,
        calls=dict(calls),
        openings=dict(openings),
        tallies=tallies,
    )


class Memory(Struct, frozen=True, kw_only=True):
    """A live agent's latest statistics: two periods of episodes, so that old patterns expire.

    `archived` has the skills, with their versions, that were archived before these episodes.
    """

    earlier: Statistics = Statistics()
    current: Statistics = Statistics()
    archived: dict[str, int] = {}

    @property
    def seen(self) -> Statistics:
        return merge([self.earlier, self.current])

    def after(self, parts: Iterable[Statistics]) -> "Memory":
        current = _commonest(merge([self.current, *parts]))
        if current.episodes >= _PERIOD:
            return replace(self, earlier=current, current=Statistics())
        return replace(self, current=current)


def _commonest(seen: Statistics) -> Statistics:
    """Only the commonest patterns. A dropped one loses its hits, which can only delay a skill."""
    latest_first = reversed(seen.tallies.items())  # Of equals, a newcomer gets its chance.
    tallies = dict(sorted(latest_first, key=lambda item: -item[1].support)[:_PATTERNS][::-1])
    openings = dict(Counter(seen.openings).most_common(_OPENINGS))
    openings |= {t.pattern.opening: seen.openings[t.pattern.opening] for t in tallies.values()}
    return replace(seen, tallies=tallies, openings=openings)
