"""Sorts failed runs into groups, and describes each. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from trimtab.content.values import squeeze, texts
from trimtab.learner.failures.faults import answer_of, faults_of, has_failed, label_of
from trimtab.plugins import Observation
from trimtab.privacy.redaction import redact
from trimtab.promoter.queries.agents import LineageKey
from trimtab.schemas.definition import Definition
from trimtab.schemas.failures import Fault
from trimtab.schemas.hashing import digest

Similarities = Callable[[str, Sequence[str]], Sequence[float]]
"""The cosine between a text and each of some others."""

_ALIKE = 0.5
_MOST_LEADERS = 300
_MOST_MEANINGS = 20
_TEXT_LENGTH = 160
_ANSWERS_SHOWN = 3


@dataclass(frozen=True)
class Grouper:
    """Groups an agent's failed runs. Even one run can join a `known` fault's group."""

    definition: Definition
    similarities: Similarities
    known: Collection[Fault] = ()

    def group(self, observed: Sequence[Observation]) -> dict[Fault, list[Observation]]:
        """The failed runs by fault, the largest group first. A run may have several faults."""
        expected = Counter(label_of(seen.expected) for seen in observed)
        labels = {label for label, runs in expected.items() if label and runs > 1}
        labels |= {fault.subject for fault in self.known if fault.kind == "answer"}
        groups: dict[Fault, list[Observation]] = defaultdict(list)
        unexplained = []
        for seen in observed:
            if has_failed(seen, self.definition):
                found = faults_of(seen, self.definition, labels)
                unexplained += [] if found else [seen]
                for fault in found:
                    groups[fault].append(seen)
        groups |= self._by_meaning(unexplained)
        return dict(sorted(groups.items(), key=lambda item: (-len(item[1]), item[0])))

    def describe(self, fault: Fault, failed: Sequence[Observation]) -> str:
        match fault.kind:
            case "tool":
                return f'The tool "{fault.subject}" fails.'
            case "error":
                return f"The run ends in an error: {fault.subject}"
            case "format":
                return "The answer is not in the form that is expected."
            case "field":
                return f'The field "{fault.subject}" is wrong.'
            case "answer":
                return f'"{fault.subject}" is expected, {self._given(failed)}.'
            case "meaning":
                return f'Runs like this one: "{fault.subject}"'
            case "other":
                return "Other runs that score badly."

    def _given(self, failed: Sequence[Observation]) -> str:
        given = Counter(label_of(answer_of(seen, self.definition)) for seen in failed)
        common = [f'"{label}"' for label, _ in given.most_common(_ANSWERS_SHOWN) if label]
        answers = redact(" or ".join(common), self.definition.privacy.patterns)
        return f"and the answer is {answers or 'something else'}"

    def _by_meaning(self, failed: Sequence[Observation]) -> dict[Fault, list[Observation]]:
        """Leader clustering (Hartigan 1975): a run joins the nearest leader, or becomes one."""
        members: dict[str, list[Observation]] = {
            fault.subject: [] for fault in self.known if fault.kind == "meaning"
        }
        other = []
        for seen in failed:
            text = self._text(seen)
            cosines = self.similarities(text, list(members)) if text and members else ()
            cosine, nearest = max(zip(cosines, members, strict=False), default=(0, ""))
            if text and (cosine >= _ALIKE or len(members) < _MOST_LEADERS):
                members.setdefault(nearest if cosine >= _ALIKE else text, []).append(seen)
            else:
                other.append(seen)
        groups: dict[Fault, list[Observation]] = {}
        for leader, runs in sorted(members.items(), key=lambda item: -len(item[1])):
            fault = Fault("meaning", leader)
            if len(runs) >= (1 if fault in self.known else 2) and len(groups) < _MOST_MEANINGS:
                groups[fault] = runs
            else:
                other += runs
        return groups | ({Fault("other"): other} if other else {})

    def _text(self, seen: Observation) -> str:
        """What was asked, and then what people and judges said of the answer."""
        said = [f.comment for f in seen.feedback] + [s.explanation for s in seen.scores.values()]
        parts = (" ".join(texts(part)) for part in ([seen.run.goal, seen.run.input], said))
        own = self.definition.privacy.patterns
        return " / ".join(redact(squeeze(part), own)[:_TEXT_LENGTH] for part in parts if part)


def group_id(key: LineageKey, fault: Fault) -> str:
    return digest([key, fault])[:12]
