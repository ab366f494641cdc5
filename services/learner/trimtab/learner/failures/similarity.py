"""Compares texts by meaning, where the `embeddings` extra is installed."""

import functools
import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from trimtab.settings.extras import MissingExtraError

if TYPE_CHECKING:
    from trimtab.embeddings import Embedder

log = logging.getLogger(__name__)

_CACHED_TEXTS = 4_000


def similarities(text: str, others: Sequence[str]) -> list[float]:
    """The cosine between the text and each other. All are 0 if there is no sentence model.

    The first call blocks while the model is fetched and loaded.
    """
    if (embedder := _embedder()) is None:
        return [0.0] * len(others)
    cosines: list[float] = (embedder.embed(others) * embedder.embed([text])).sum(axis=1).tolist()
    return cosines


@functools.cache
def _embedder() -> "Embedder | None":
    try:
        from trimtab.embeddings import Embedder, EmbeddingError
    except MissingExtraError as error:
        log.warning("Failures are not grouped by meaning. %s", error)
        return None
    try:
        return Embedder(cache_size=_CACHED_TEXTS)
    except EmbeddingError as error:
        log.warning("Failures are not grouped by meaning. %s", error)
        return None
