"""Finds the model's files, fetching them once, and loads them."""

from pathlib import Path

import onnxruntime
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tokenizers import CompiledTokenizer, Tokenizer, Truncation

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_TOKENIZER = "tokenizer.json"
_NETWORK = "onnx/model.onnx"
_MAX_TOKENS = 256


class EmbeddingError(Exception):
    """The model cannot be fetched or read."""


def load_tokenizer(folder: Path | None) -> CompiledTokenizer:
    path = _locate(_TOKENIZER, folder)
    try:
        tokenizer = Tokenizer.from_file(path)
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=_MAX_TOKENS)
        return tokenizer.compile()
    except (OSError, ValueError) as error:
        raise _unreadable(path, error) from error


def load_network(folder: Path | None) -> onnxruntime.InferenceSession:
    """The network, set to compute on its caller's thread alone."""
    path = _locate(_NETWORK, folder)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors have no narrower base class.
        raise _unreadable(path, error) from error


def _locate(name: str, folder: Path | None) -> Path:
    if folder is None:
        return _fetch(name)
    if not (folder / name).is_file():
        raise EmbeddingError(
            f"{folder / name} does not exist. A model's folder has {_TOKENIZER} and {_NETWORK}."
        )
    return folder / name


def _fetch(name: str) -> Path:
    # A download asks the hub for a newer revision even when the file is cached.
    cached = try_to_load_from_cache(_REPOSITORY, name)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(_REPOSITORY, name))
    except Exception as error:  # The hub's client lets its transports' own errors through.
        raise EmbeddingError(
            f"Cannot fetch {name} of {_REPOSITORY} from Hugging Face. Check the connection, or "
            f"set HF_ENDPOINT to a mirror; the model is about 90 MB and is fetched once. ({error})"
        ) from error


def _unreadable(path: Path, error: Exception) -> EmbeddingError:
    return EmbeddingError(f"Cannot read {path.resolve()}. Delete it and fetch it again. ({error})")
