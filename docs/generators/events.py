"""The topics, and the fields of the events that other programs write or read, from the catalog."""

from msgspec import inspect as types

from docs.generators import fields
from trimtab.schemas.catalog import EVENT_TYPES, TOPICS, Topic

_DESCRIBED = ("task", "run", "trace", "feedback", "serving")
"""What an agent or its caller exchanges with trimtab. The rest have only their JSON Schemas."""

_NAMES = {event.struct: event.name.removeprefix("trimtab.") for event in EVENT_TYPES}


def _name(struct: types.StructType) -> str:
    return _NAMES.get(struct.cls, struct.cls.__name__)


def _topic(topic: Topic) -> list[str]:
    names = (_NAMES[event.struct] for event in EVENT_TYPES if event.topic is topic)
    return [
        f"`{topic.name.format(agent='AGENT')}`{', compacted' * topic.compacted}",
        topic.key,
        ", ".join(f"[{name}](../../schemas/json/{name}.json)" for name in names),
    ]


def _field(field: types.Field) -> str:
    kind = fields.describe(field.type, lambda s: f"[{_name(s)}](#{_name(s).lower()})")
    default = "" if field.required else fields.default(field)
    notes = [kind] * (kind != "text") + [f"default {default}"] * bool(default)
    return f"`{field.encode_name}`" + (f" ({', '.join(notes)})" if notes else "")


def _section(struct: types.StructType) -> str:
    lines = (
        f"- {title}: {', '.join(listed)}\n"
        for title, required in (("Required", True), ("Optional", False))
        if (listed := [_field(field) for field in struct.fields if field.required is required])
    )
    return f"### {_name(struct)}\n\n{fields.summary(struct.cls)}{''.join(lines)}"


def render() -> str:
    structs = [types.type_info(cls) for cls, name in _NAMES.items() if name in _DESCRIBED]
    for struct in structs:  # The list grows, as the structs' parts are found.
        for _, part in (found for field in struct.fields for found in fields.inner(field.type)):
            if part not in structs:
                structs.append(part)
    return "\n".join(
        [
            "## Topics\n",
            fields.table(["Topic", "Key", "Schemas"], map(_topic, TOPICS)),
            "## Fields\n",
            "These are the events that an agent or its caller needs, and their parts. A field with"
            " no type is text, and a timestamp is RFC 3339 with an offset.\n",
            *map(_section, structs),
        ]
    )
