"""Which provider and model a use gets, and which key goes to its address."""

import json

import pytest

from tests.support.claude import KEY
from tests.support.providers import KEY_VARIABLE
from trimtab import agentfile
from trimtab.llm import ModelError, Providers
from trimtab.plugins import Lesson
from trimtab.settings import ModelProvider, Settings, SettingsError, load_settings
from trimtab.settings.sources import as_variables

SECRET_VARIABLES = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
    *("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"),
    *("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
)
HEADERS = "X-Gateway-Key: anothers-secret\nauthorization: Bearer anothers-secret"


def agent(**keys):
    return agentfile.from_mapping({"agent": "a", **keys})


@pytest.fixture
def ambient(monkeypatch):
    for name in SECRET_VARIABLES:
        monkeypatch.setenv(name, "anothers-secret")
    for name in ("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, HEADERS)


@pytest.mark.parametrize(
    ("keys", "use", "expected"),
    [
        ({}, {}, "claude-sonnet-5-6"),
        ({"claude": {"model": "ollama/big:1"}}, {}, "ollama/big:1"),
        ({"model": {"provider": "ollama"}}, {}, "small"),
        ({"model": {"provider": "ollama", "name": "own"}}, {}, "own"),
        ({"model": {"provider": "ollama", "name": "own"}}, {"provider": "ollama"}, "own"),
        ({"model": {"provider": "ollama", "name": "own"}}, {"name": "judge"}, "judge"),
        ({"model": {"provider": "ollama", "name": "own"}}, {"provider": "openai"}, "strong"),
    ],
)
async def test_a_use_has_its_own_model_or_else_the_agents_or_else_its_providers(
    server, models_on, monkeypatch, keys, use, expected
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    models = await models_on(
        server.provider("ollama", model="small"), server.provider("openai", model="strong")
    )
    server.script(expected, "Hello.")

    reply = await models.model(agent(**keys), purpose="judge", trigger="one", **use).ask("Hi")

    [(headers, _)] = server.received
    assert (reply.text, "anthropic-version" in headers) == ("Hello.", "model" not in keys)


async def test_the_operator_can_replace_the_default(server, models_on):
    models = await models_on(server.provider("bedrock", name="default", model="m"))
    server.script("m", "Hello.")

    assert await models.model(agent(), purpose="judge", trigger="one").ask("Hi")


async def test_one_providers_stored_reply_is_not_anothers(server, models_on):
    models = await models_on(server.provider("ollama"), server.provider("openai"))
    server.script("m", "1", "2")

    uses = (
        models.model(agent(), purpose="judge", trigger="one", provider=provider, name="m")
        for provider in ("ollama", "openai")
    )

    assert [(await model.ask("Hi")).text for model in uses] == ["1", "2"]


@pytest.mark.parametrize(
    ("provider", "error"), [("olama", '"olama", only default, ollama'), ("ollama", "names a model")]
)
async def test_an_unknown_provider_or_model_is_named(server, models_on, provider, error):
    models = await models_on(server.provider("ollama"))
    model = models.model(agent(model={"provider": provider}), purpose="judge", trigger="one")

    with pytest.raises(ModelError, match=error):
        await model.ask("Hi")


async def test_a_provider_is_sent_its_own_key_and_no_other(model_on, api, server, ambient):
    server.script("m", "Hello.")

    await (await model_on(api)).ask("Hi")

    assert "anothers-secret" not in json.dumps(server.received)


@pytest.mark.parametrize("api", ["anthropic", "openai"])
async def test_a_provider_with_no_key_is_sent_none(model_on, api, server, ambient):
    with pytest.raises(ModelError, match="401"):
        await (await model_on(api, key_variable="")).ask("Hi")

    assert "anothers-secret" not in json.dumps(server.received)


@pytest.mark.parametrize(
    ("api", "host"),
    [
        ("anthropic", "api.anthropic.com"),
        ("bedrock", "bedrock-runtime.eu-west-1.amazonaws.com"),
        ("vertex", "europe-west1-aiplatform.googleapis.com"),
        ("openai", "api.openai.com"),
    ],
)
async def test_no_variable_redirects_a_providers_key(server, monkeypatch, api, host):
    for prefix in ("ANTHROPIC", "ANTHROPIC_BEDROCK", "ANTHROPIC_VERTEX", "OPENAI"):
        monkeypatch.setenv(f"{prefix}_BASE_URL", server.url)

    async with Providers(Settings(model_providers=(server.provider(api, url=""),))) as providers:
        connected = await providers.connect(api)  # Connecting sends nothing.

    assert connected._client.base_url.host == host


async def test_a_key_can_be_in_a_file(model_on, server, monkeypatch, tmp_path):
    (tmp_path / "key").write_text(f"{KEY}\r\n")
    monkeypatch.delenv(KEY_VARIABLE)
    monkeypatch.setenv(f"{KEY_VARIABLE}_FILE", str(tmp_path / "key"))
    server.script("m", "Hello.")

    assert await (await model_on("azure")).ask("Hi")


async def test_bedrock_signs_with_aws_credentials_where_it_has_no_key(
    model_on, server, monkeypatch
):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")
    server.script("m", "Hello.")

    assert await (await model_on("bedrock", key_variable="")).ask("Hi")


async def test_a_compatible_server_is_sent_the_limit_that_it_honours(model_on, server):
    server.script("m", "Hello.")

    await (await model_on("ollama", temperature=0)).ask("Hi", max_tokens=7)

    [(_, body)] = server.received
    assert body.keys() == {"model", "messages", "max_tokens", "temperature"}
    assert (body["max_tokens"], body["temperature"]) == (7, 0)


def test_providers_are_read_from_a_file_and_handed_to_a_child(tmp_path):
    (path := tmp_path / "trimtab.toml").write_text(
        '[[model_providers]]\nname = "local"\ntype = "openai"\nurl = "http://localhost:11434/v1"'
    )

    settings = load_settings(file=path, environ={})

    local = ModelProvider(name="local", type="openai", url="http://localhost:11434/v1")
    assert settings.model_providers == (local,)
    assert load_settings(environ=as_variables(settings)) == settings


@pytest.mark.parametrize(
    ("providers", "error"),
    [
        ([{"type": "vertex"}], "needs region and project"),
        ([{"type": "openai"}, {"type": "anthropic"}], 'names "p" twice'),
        ([{"type": "openai", "key": "sk-secret"}], "unknown field `key`"),
        ([{"type": "openai", "key_variable": "sk-secret"}], "key_variable"),
        ([{"type": "openai", "url": "https://me:sk-secret@example.org"}], "url"),
    ],
)
def test_a_wrong_provider_is_refused_and_no_key_is_shown(providers, error):
    variable = json.dumps([{"name": "p", **keys} for keys in providers])

    with pytest.raises(SettingsError, match=error) as caught:
        load_settings(environ={"TRIMTAB_MODEL_PROVIDERS": variable})

    assert "sk-secret" not in str(caught.value)


def test_a_claude_section_means_the_model_section_on_the_default_provider():
    keys = {"max_tokens": 9, "redact": False, "daily_tokens": 99}

    earlier, later = (
        agent(claude={"model": "a/b:c", **keys}),
        agent(model={"name": "a/b:c", **keys}),
    )

    assert earlier.model_use == later.model_use
    with pytest.raises(agentfile.DefinitionError, match="earlier form"):
        agent(claude=keys, model=keys)


@pytest.mark.parametrize("name", ["model", "claude"])
def test_a_lessons_model_has_both_its_names(name):
    model = object()

    lesson = Lesson(id="1", definition=agent(), active=None, runs=None, **{name: model})

    assert lesson.model is lesson.claude is model
