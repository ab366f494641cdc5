"""Generates JSON Schema and AsyncAPI from the types: `python -m trimtab.schemas.contract DIR`."""

import inspect
import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from trimtab.schemas import claude, definition, models, prompts, skills, verifiers
from trimtab.schemas.catalog import EVENT_TYPES, TOPICS, EventType, Topic
from trimtab.schemas.meanings import meanings

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_FORMAT_VERSION = "1"


def documents() -> dict[str, str]:
    """The text of every generated file, by its path under the schemas folder."""
    generated = {f"json/{_stem(event)}.json": _json_schema(event.struct) for event in EVENT_TYPES}
    generated["asyncapi.json"] = _asyncapi()
    texts = {path: _text(document) for path, document in generated.items()}
    return texts | {"json/agent-file.json": agent_file_schema()}


def agent_file_schema() -> str:
    """With what an editor shows for each key, before any description of its type."""
    schema = _json_schema(definition.Definition)
    modules = skills, claude, models, prompts, verifiers, definition
    structs = {name: value for module in modules for name, value in vars(module).items()}
    for section in (schema, *schema["$defs"].values()):
        known = {"type": section["description"], **meanings(structs[section["title"]])}
        for key, value in section["properties"].items():
            if key in known:
                form = f" Write {value['description']}." if "description" in value else ""
                value["description"] = known[key] + form
    return _text(schema)


def portable(document: dict[str, Any]) -> dict[str, Any]:
    """With its patterns as JSON Schema ends them. In Python, `$` lets a line break through."""
    ended: dict[str, Any] = json.loads(json.dumps(document).replace(r'\\Z"', '$"'))
    return ended


def _text(document: dict[str, Any]) -> str:
    return json.dumps(portable(document), indent=2) + "\n"


def _stem(event: EventType) -> str:
    return event.name.removeprefix("trimtab.")


def _json_schema(struct: type) -> dict[str, Any]:
    """A self-contained schema with the type's own fields at its root."""
    _, definitions = msgspec.json.schema_components([struct])
    root = definitions.pop(struct.__name__)
    return {"$schema": _DIALECT, **root, **({"$defs": definitions} if definitions else {})}


def _asyncapi() -> dict[str, Any]:
    payloads, schemas = msgspec.json.schema_components(
        [event.struct for event in EVENT_TYPES], ref_template="#/components/schemas/{name}"
    )
    for schema in schemas.values():
        _drop_discriminators(schema)
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "trimtab",
            "version": _FORMAT_VERSION,
            "description": "JSON values on Kafka, with CloudEvents binary-mode headers.",
        },
        "defaultContentType": "application/json",
        "channels": {_channel_id(topic): _channel(topic) for topic in TOPICS},
        "operations": {
            f"{role}.{action}.{_channel_id(topic)}": {
                "action": action,
                "channel": {"$ref": f"#/channels/{_channel_id(topic)}"},
            }
            for topic in TOPICS
            for action, roles in (("send", topic.writers), ("receive", topic.readers))
            for role in roles
        },
        "components": {
            "messages": {
                _stem(event): _message(event, payload)
                for event, payload in zip(EVENT_TYPES, payloads, strict=True)
            },
            "schemas": schemas,
        },
    }


def _drop_discriminators(schema: object) -> None:
    """msgspec writes OpenAPI's discriminator, an object; AsyncAPI allows only a string."""
    if isinstance(schema, dict):
        schema.pop("discriminator", None)
        for child in schema.values():
            _drop_discriminators(child)


def _channel_id(topic: Topic) -> str:
    return topic.name.partition(".")[0]


def _channel(topic: Topic) -> dict[str, Any]:
    parameters: dict[str, Any] = {"prefix": {"default": "trimtab."}}
    if "{agent}" in topic.name:
        parameters["agent"] = {"description": "The agent's name."}
    policy = "compact" if topic.compacted else "delete"
    return {
        "address": "{prefix}" + topic.name,
        "description": f"Keyed by {topic.key}.",
        "parameters": parameters,
        "messages": {
            _stem(event): {"$ref": f"#/components/messages/{_stem(event)}"}
            for event in EVENT_TYPES
            if event.topic is topic
        },
        "bindings": {"kafka": {"topicConfiguration": {"cleanup.policy": [policy]}}},
    }


def _message(event: EventType, payload: dict[str, Any]) -> dict[str, Any]:
    required = {
        "ce_specversion": {"const": "1.0"},
        "ce_id": {"type": "string"},
        "ce_source": {"type": "string"},
        "ce_type": {"const": event.name},
        "content-type": {"const": "application/json"},
    }
    return {
        "name": event.name,
        "description": inspect.getdoc(event.struct) or "",
        "headers": {
            "type": "object",
            "properties": {**required, "ce_traceparent": {"type": "string"}},
            "required": list(required),
        },
        "payload": payload,
    }


if __name__ == "__main__":
    for name, text in documents().items():
        target = Path(sys.argv[1], name)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text)
