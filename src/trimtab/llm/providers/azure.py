"""Azure OpenAI. A model's name is that of its deployment."""

from openai import AsyncAzureOpenAI

from trimtab.llm.providers.openai import ChatCompletionsApi, client_options
from trimtab.llm.providers.protocol import Provider, read_key
from trimtab.settings import ModelProvider


def connect(settings: ModelProvider) -> Provider:
    client = AsyncAzureOpenAI(
        api_key=read_key(settings),
        azure_endpoint=settings.url,
        api_version=settings.api_version,
        **client_options(settings),
    )
    return ChatCompletionsApi(client, settings, "max_completion_tokens")
