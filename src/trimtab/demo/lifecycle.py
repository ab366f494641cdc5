"""Starts what a demo needs, runs it, and stops it all again."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from trimtab.demo import prompt_demo, routing_demo
from trimtab.demo.report import Display, ModelReport, Report
from trimtab.demo.tickets import Split
from trimtab.embeddings import Embedder, EmbeddingError
from trimtab.errors import OperationError
from trimtab.settings import ModelProvider, Settings
from trimtab.settings.providers import DEFAULT
from trimtab.stack import language_model
from trimtab.stack.local import LocalStack
from trimtab.stack.processes import Processes

_AMBIENT_KEYS = "ANTHROPIC_", "OPENAI_"


def routing(settings: Settings, split: Split, display: Display, *, keep: bool) -> Report:
    display.say("Loading the model, all-MiniLM-L6-v2")
    try:
        Embedder()  # Downloaded here, where a failure can be explained, and not in the executor.
    except EmbeddingError as error:
        raise OperationError(str(error)) from None
    quick = structs.replace(settings, tick_seconds=0.25)
    with stack(quick, display, keep=keep) as running:
        return asyncio.run(routing_demo.run(running, split, display))


def prompt(
    settings: Settings, split: Split, display: Display, seed: int, *, keep: bool
) -> ModelReport:
    split = split.among(prompt_demo.QUEUES, seed)
    with model_provider(settings, display, keep=keep) as provider:
        keys = prompt_demo.agent_keys(split, provider.name)
        settings = structs.replace(
            settings,
            model_providers=settings.model_providers or (provider,),
            prompt_agents=(*settings.prompt_agents, f"{keys['agent']}*"),
        )
        with stack(settings, display, keep=keep) as running:
            return asyncio.run(prompt_demo.run(running, keys, split, display, model=provider.model))


@contextlib.contextmanager
def model_provider(settings: Settings, display: Display, *, keep: bool) -> Iterator[ModelProvider]:
    """The operator's default provider, or else their first, or else a local model.

    With `keep`, a local model stays up after a demo that succeeds, until `trimtab down`.
    """
    if settings.model_providers:
        provider = min(settings.model_providers, key=lambda provider: provider.name != DEFAULT)
        if not provider.model:
            raise OperationError(f'The demo needs a `model` on the provider "{provider.name}".')
        yield provider
        return
    with contextlib.ExitStack() as undo:
        folder = Path(undo.enter_context(tempfile.TemporaryDirectory(prefix="trimtab-model-")))
        processes = LocalStack(settings).processes if keep else Processes(folder)
        stopping = undo.enter_context(contextlib.ExitStack())
        stopping.callback(processes.stop, language_model.PROCESS)
        yield language_model.start(processes, display.say)
        if keep:
            stopping.pop_all()


@contextlib.contextmanager
def stack(settings: Settings, display: Display, *, keep: bool) -> Iterator[Settings]:
    """A stack of the demo's own, or with `keep` the user's, which then stays up."""
    settings = structs.replace(
        settings,
        imports=(*settings.imports, "trimtab.demo.app"),
        environment="production",
        settle_seconds=0.3,
    )
    if keep:
        yield LocalStack(settings, display.say).up()
        return
    # A demo spends a key only where the operator's own provider names it.
    named = tuple(filter(None, (provider.key_variable for provider in settings.model_providers)))
    environ = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(named) or not name.startswith(_AMBIENT_KEYS)
    }
    with tempfile.TemporaryDirectory(prefix="trimtab-demo-") as home:
        local = LocalStack(structs.replace(settings, home=home), display.say)
        try:
            yield local.up(environ)
        finally:
            local.down(delete=True)
