"""Sentence embeddings from a small ONNX model, on the CPU. Needs the `embeddings` extra."""

# ruff: noqa: E402
from trimtab.settings import extras

extras.require("embeddings")

from trimtab.embeddings.embedder import Embedder, Vectors
from trimtab.embeddings.model import EmbeddingError

__all__ = ["Embedder", "EmbeddingError", "Vectors"]
