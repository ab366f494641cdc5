import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache

from trimtab.embeddings import Embedder, EmbeddingError

TEXTS = ["I forgot my password", "I cannot log in", "The van's route crosses a toll bridge twice"]


@pytest.fixture(scope="module")
def embedder():
    return Embedder(cache_size=0)


@pytest.fixture
def folder(embedder):
    return Path(try_to_load_from_cache("Xenova/all-MiniLM-L6-v2", "tokenizer.json")).parent


@pytest.fixture
def hub():
    """A hub on loopback that refuses every request, and lists them."""

    class Refusing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.requests.append(self.path)
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def start_against(hub, **variables):
    """The hub's client reads its variables on import, so this takes a new process."""
    endpoint = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "no_proxy": "127.0.0.1"}
    return subprocess.run(
        [sys.executable, "-c", "from trimtab.embeddings import Embedder; Embedder()"],
        env=os.environ | endpoint | {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"} | variables,
        capture_output=True,
        text=True,
    )


def test_texts_of_like_meaning_are_nearer_than_others(embedder):
    password, login, van = embedder.embed(TEXTS)
    assert password @ login > 0.5 > 0.2 > password @ van


@pytest.mark.parametrize(
    "text", ["hello", "", " \n", "\x00", "\ud800", "請求書 🙂", "a" * 10**6], ids=len
)
def test_any_text_gets_a_vector_of_length_one(embedder, text):
    (vector,) = embedder.embed([text])
    assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)


def test_no_texts_give_no_rows(embedder):
    assert embedder.embed([]).shape == (0, 384)


def test_a_bare_string_is_not_taken_for_its_letters(embedder):
    with pytest.raises(TypeError, match=r"embed\(\[text\]\)"):
        embedder.embed("hello")


def test_a_vector_depends_on_neither_its_batch_nor_its_thread(embedder):
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: embedder.embed([text])[0], TEXTS * 4))
    assert np.array_equal(alone, embedder.embed(TEXTS * 4))


def test_only_the_start_of_a_long_text_counts(embedder):
    first, second = embedder.embed(["word " * 600 + ending for ending in ("cat", "invoice")])
    assert np.array_equal(first, second)


def test_the_cache_is_bounded_and_safe_from_its_callers(embedder):
    cached = Embedder(cache_size=2)
    cached.embed(TEXTS)[:] = 0
    assert np.array_equal(cached.embed(TEXTS[1:]), embedder.embed(TEXTS[1:]))
    usage = cached._vector.cache_info()
    assert (usage.hits, usage.currsize) == (2, 2)


def test_a_local_folder_gives_the_same_vectors(embedder, folder):
    assert np.array_equal(Embedder(folder).embed(TEXTS), embedder.embed(TEXTS))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(EmbeddingError, match=r"tokenizer\.json does not exist"):
        Embedder(tmp_path)


@pytest.mark.parametrize("damaged", ["tokenizer.json", "onnx/model.onnx"])
def test_a_damaged_file_is_named(folder, tmp_path, damaged):
    (tmp_path / "onnx").mkdir()
    (tmp_path / "tokenizer.json").write_bytes((folder / "tokenizer.json").read_bytes())
    (tmp_path / damaged).write_text("cut short")
    with pytest.raises(EmbeddingError, match=f"Cannot read .*{damaged}"):
        Embedder(tmp_path)


def test_a_cached_model_loads_without_asking_the_hub(embedder, hub):
    assert start_against(hub).returncode == 0
    assert hub.requests == []


def test_a_model_that_cannot_be_fetched_is_a_clear_error(hub, tmp_path):
    started = start_against(hub, HF_HUB_CACHE=str(tmp_path))
    assert (
        "EmbeddingError: Cannot fetch tokenizer.json of Xenova/all-MiniLM-L6-v2" in started.stderr
    )
    assert hub.requests
