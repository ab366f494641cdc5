"""Sets the stage for the demo, and clears it afterwards."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import Iterator

from msgspec import structs

from trimtab.control.errors import ControlError
from trimtab.demo import script
from trimtab.demo.report import Audience, Report
from trimtab.demo.tickets import Split
from trimtab.embeddings import Embedder, EmbeddingError
from trimtab.settings import Settings
from trimtab.stack.local import LocalStack


def perform(settings: Settings, split: Split, audience: Audience, *, keep: bool) -> Report:
    """Run the demo on a stack of its own, or with `keep` on the user's, which then stays up."""
    audience.say("Loading the model, all-MiniLM-L6-v2")
    try:
        Embedder()  # Downloaded here, where a failure can be explained, and not in the executor.
    except EmbeddingError as error:
        raise ControlError(str(error)) from None
    with running_stack(settings, audience, keep=keep) as running:
        return asyncio.run(script.play(running, split, audience))


@contextlib.contextmanager
def running_stack(settings: Settings, audience: Audience, *, keep: bool) -> Iterator[Settings]:
    settings = structs.replace(
        settings,
        imports=(*settings.imports, "trimtab.demo.app"),
        environment="production",
        tick_seconds=0.25,
        settle_seconds=1.0,
    )
    if keep:
        yield LocalStack(settings, audience.say).up()
        return
    environ = {k: v for k, v in os.environ.items() if not k.startswith(("ANTHROPIC_", "OPENAI_"))}
    with tempfile.TemporaryDirectory(prefix="trimtab-demo-") as home:
        stack = LocalStack(structs.replace(settings, home=home), audience.say)
        try:
            yield stack.up(environ)
        finally:
            stack.down(delete=True)
