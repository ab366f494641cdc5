"""Where notifications go, and the form that each place wants."""

import base64
import hmac
from dataclasses import dataclass, field
from datetime import datetime

import msgspec
from yarl import URL

from trimtab.console.notifications.messages import Notification
from trimtab.schemas.hashing import digest
from trimtab.settings import Settings, SettingsError

_KEY_BYTES = 24
_SLACK_TEXT = 2000
_SLACK_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


@dataclass(frozen=True)
class Webhook:
    """An endpoint that takes JSON, signed by the Standard Webhooks scheme."""

    url: str = field(repr=False)
    key: bytes = field(repr=False)

    def body(self, notification: Notification) -> bytes:
        return msgspec.json.encode(notification)

    def headers(self, message_id: str, body: bytes, now: datetime) -> dict[str, str]:
        timestamp = str(int(now.timestamp()))
        signature = hmac.digest(self.key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
        return {
            "webhook-id": message_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }


@dataclass(frozen=True)
class Slack:
    """An incoming webhook. Users' text is in plain blocks, so it mentions and links nothing."""

    url: str = field(repr=False)

    def body(self, notification: Notification) -> bytes:
        def plain(text: str, length: int) -> dict[str, object]:
            cut = text if len(text) <= length else f"{text[: length - 1]}…"
            return {"type": "plain_text", "text": cut, "emoji": False}

        link = f"<{notification.url.translate(_SLACK_ESCAPES)}|Open in trimtab>"
        blocks = [
            {"type": "header", "text": plain(notification.title, 150)},
            {"type": "section", "text": plain(notification.text, _SLACK_TEXT)},
            {"type": "section", "text": {"type": "mrkdwn", "text": link}},
        ]
        fallback = notification.title.translate(_SLACK_ESCAPES)
        return msgspec.json.encode({"text": fallback, "mrkdwn": False, "blocks": blocks})

    def headers(self, message_id: str, body: bytes, now: datetime) -> dict[str, str]:
        return {}


Endpoint = Webhook | Slack


def name_of(endpoint: Endpoint) -> str:
    """An endpoint's name for the ledger and the log, without its URL's secret part."""
    return f"{URL(endpoint.url).host}#{digest([type(endpoint).__name__, endpoint.url])[:8]}"


def endpoints(settings: Settings) -> list[Endpoint]:
    key = _key(settings.webhook_secret) if settings.webhooks else b""
    return [
        *(Webhook(url, key) for url in _urls(settings.webhooks, "webhooks")),
        *(Slack(url) for url in _urls(settings.slack_webhooks, "slack_webhooks")),
    ]


def _key(secret: str) -> bytes:
    try:
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if len(key) < _KEY_BYTES:
        raise SettingsError(
            f"webhooks need a webhook_secret: at least {_KEY_BYTES} random bytes, in base64. "
            'Make one with: echo "whsec_$(openssl rand -base64 32)"'
        )
    return key


def _urls(given: tuple[str, ...], setting: str) -> list[str]:
    for number, text in enumerate(given, start=1):
        try:
            url = URL(text)
        except ValueError:
            url = URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise SettingsError(f"{setting}: item {number} is not an http:// or https:// URL.")
    return list(dict.fromkeys(given))
