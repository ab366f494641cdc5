import contextlib

import pytest

from tests.support.claude import KEY
from tests.support.providers import HOSTED, KEY_VARIABLE, ProvidersServer
from trimtab import agentfile
from trimtab.llm import MemoryAccount, Models, Providers
from trimtab.settings import Settings


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    server = ProvidersServer()
    yield server
    server.close()


@pytest.fixture(params=HOSTED)
def api(request):
    return request.param


@pytest.fixture
async def models_on(server):
    """Makes a service's `Models`, with these providers."""
    async with contextlib.AsyncExitStack() as stack:

        async def make(*named):
            settings = Settings(model_providers=named, claude_url=f"{server.url}/anthropic")
            return Models(await stack.enter_async_context(Providers(settings)), MemoryAccount())

        yield make


@pytest.fixture
def model_on(server, models_on):
    """Makes the model "m" on one API, with a budget that only one unanswered call fits in."""

    async def make(api, **keys):
        models = await models_on(server.provider(api, **{"model": "m", "retries": 2} | keys))
        use = {"provider": api, "daily_tokens": 3500}
        definition = agentfile.from_mapping({"agent": "a", "model": use})
        return models.model(definition, purpose="judge", trigger="one")

    return make
