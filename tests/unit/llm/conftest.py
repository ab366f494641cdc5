import pytest

from tests.support.claude import KEY, MessagesServer
from trimtab.llm import MemoryAccount, Models, Providers
from trimtab.settings import Settings


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    server = MessagesServer()
    yield server
    server.close()


@pytest.fixture
def settings():
    return {}


@pytest.fixture
async def claude(server, settings):
    chosen = Settings(claude_url=server.url, claude_model="m", claude_retries=2, **settings)
    async with Providers(chosen) as providers:
        yield Models(providers, MemoryAccount())
