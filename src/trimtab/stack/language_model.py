"""A small language model on this machine's CPU, behind Ollama's OpenAI-compatible API."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import psutil

from trimtab.settings import ModelProvider
from trimtab.stack import commands, conda
from trimtab.stack.cache import fetch_once, user_cache
from trimtab.stack.errors import StackError
from trimtab.stack.ports import LOOPBACK, answers, free_port
from trimtab.stack.processes import Processes

PROCESS = "model"
MODEL = "smollm2-1.7b-instruct"

_REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_SERVER = "ollama 0.24.* cpu*"
_READY_SECONDS = 60
_CHAT_TEMPLATE = """\
{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""


def start(processes: Processes, progress: Callable[[str], None]) -> ModelProvider:
    """Serve the model as the process `PROCESS`, and return the provider that reaches it.

    The first call fetches the server from conda-forge, and 3.4 GB of weights from Hugging Face.
    """

    def install(prefix: Path) -> None:
        progress("Fetching Ollama from conda-forge, once")
        conda.install(_SERVER, prefix, advice="Check the connection.")

    def convert(models: Path) -> None:
        progress(f"Fetching {_REPOSITORY} (3.4 GB) and converting it to 8 bits, once")
        _convert(processes, program, models)

    program = fetch_once(user_cache() / "ollama", install) / "bin/ollama"
    environ = _serve(processes, program, fetch_once(user_cache() / MODEL, convert))
    return ModelProvider(
        name="default",
        type="openai",
        url=f"http://{environ['OLLAMA_HOST']}/v1",
        model=MODEL,
        schemas="any",
        temperature=0,
    )


def _serve(processes: Processes, program: Path, models: Path) -> dict[str, str]:
    """Returns the environment by which Ollama's own client finds the server."""
    port = free_port()
    environ = commands.plain_environment() | {
        "HOME": str(models),
        "OLLAMA_HOST": f"{LOOPBACK}:{port}",
        "OLLAMA_MODELS": str(models),
        "OLLAMA_NO_CLOUD": "1",
    }
    processes.stop(PROCESS)
    processes.start(PROCESS, [program, "serve"], env=environ)
    processes.wait_until(PROCESS, lambda: answers(port, "/"), _READY_SECONDS)
    return environ


def _convert(processes: Processes, program: Path, models: Path) -> None:
    with tempfile.TemporaryDirectory(dir=models) as folder:
        weights, modelfile = Path(folder, "weights"), Path(folder, "Modelfile")
        _download(weights)
        modelfile.write_text(
            f'FROM ./{weights.name}\nTEMPLATE """{_CHAT_TEMPLATE}"""\n'
            "PARAMETER stop <|im_end|>\nPARAMETER repeat_penalty 1\n"
            f"PARAMETER num_thread {_threads()}\n"
        )
        try:
            commands.run(
                [program, "create", MODEL, "--quantize", "q8_0", "--file", modelfile],
                purpose="convert the model",
                advice="It needs 12 GB of free disk.",
                env=_serve(processes, program, models),
            )
        finally:
            processes.stop(PROCESS)
    _remove_unquantized(models)


def _remove_unquantized(models: Path) -> None:
    """Ollama keeps its input and a 16-bit copy, 6.8 GB that no model's manifest names."""
    manifests = (path for path in (models / "manifests").rglob("*") if path.is_file())
    named = "".join(path.read_text() for path in manifests)
    for blob in (models / "blobs").iterdir():
        if blob.name.removeprefix("sha256-") not in named:
            blob.unlink()


def _download(folder: Path) -> None:
    from huggingface_hub import snapshot_download  # Of the `demo` extra, which `up` may lack.

    try:
        snapshot_download(_REPOSITORY, local_dir=folder, allow_patterns=["*.json", "*.safetensors"])
    except Exception as error:  # The hub's client lets its transports' own errors through.
        raise StackError(
            f"Cannot fetch {_REPOSITORY} from Hugging Face. Check the connection, or set "
            f"HF_ENDPOINT to a mirror. ({error})"
        ) from error


def _threads() -> int:
    """Ollama would count the host's cores, even those that this process may not use."""
    return min(len(os.sched_getaffinity(0)), psutil.cpu_count(logical=False) or 1)
