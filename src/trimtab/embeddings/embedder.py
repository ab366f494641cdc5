"""Turns texts into vectors."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from trimtab.embeddings.model import load_network, load_tokenizer

Vectors = NDArray[np.float32]

# Far more than the model reads. It bounds the tokenizer's work and the size of the cache's keys.
_MAX_CHARACTERS = 4_096


class Embedder:
    """Embeds texts with all-MiniLM-L6-v2, from Hugging Face or `folder`. It is thread-safe.

    Making one blocks while the model loads, and raises `EmbeddingError` if it cannot. The vectors
    of the last `cache_size` texts are kept, at 1.5 kB each.
    """

    def __init__(self, folder: Path | None = None, *, cache_size: int = 20_000) -> None:
        self._tokenizer = load_tokenizer(folder)
        self._network = load_network(folder)
        self._width: int = self._network.get_outputs()[0].shape[-1]
        self._vector = lru_cache(maxsize=cache_size)(self._compute)

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One row of length 1 for each text, from its first 256 tokens.

        Texts go through the model one by one, so a vector never depends on its batch.
        """
        if isinstance(texts, str):
            raise TypeError("embed() takes a sequence of texts. Write embed([text]).")
        rows = [self._vector(text[:_MAX_CHARACTERS]) for text in texts]
        return np.array(rows, dtype=np.float32).reshape(len(rows), self._width)

    def _compute(self, text: str) -> Vectors:
        encodable = text.encode(errors="replace").decode()  # The tokenizer refuses lone surrogates.
        ids = np.array([self._tokenizer.encode(encodable).ids], dtype=np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        tokens: Vectors = self._network.run(None, inputs)[0][0]
        mean: Vectors = tokens.mean(axis=0)
        return mean / np.linalg.norm(mean)
