"""Detects a candidate that quotes the runs it was learned from."""

import re
from collections.abc import Iterable

_PHRASE_WORDS = 7
_SHORTEST_MESSAGE_WORDS = 4
_IDENTIFIER_DIGITS = 5
_WORD = re.compile(r"\w+")


def quotes(candidate: Iterable[str], parent: Iterable[str], sources: Iterable[str]) -> bool:
    """Whether the candidate adds a phrase, a whole short message or a long number of a source."""
    added = _phrases(candidate) - _phrases(parent)
    for source in sources:
        words = _words(source)
        size = max(_SHORTEST_MESSAGE_WORDS, min(_PHRASE_WORDS, len(words)))
        if not added.isdisjoint(_ngrams(words, size) | _identifiers(words)):
            return True
    return False


def _phrases(texts: Iterable[str]) -> set[tuple[str, ...]]:
    found: set[tuple[str, ...]] = set()
    for words in map(_words, texts):
        found |= _identifiers(words)
        for size in range(_SHORTEST_MESSAGE_WORDS, _PHRASE_WORDS + 1):
            found |= _ngrams(words, size)
    return found


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))


def _ngrams(words: tuple[str, ...], size: int) -> set[tuple[str, ...]]:
    return {words[start : start + size] for start in range(len(words) - size + 1)}


def _identifiers(words: tuple[str, ...]) -> set[tuple[str, ...]]:
    return {(word,) for word in words if sum(map(str.isdigit, word)) >= _IDENTIFIER_DIGITS}
