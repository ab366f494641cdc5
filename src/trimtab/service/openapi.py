"""The OpenAPI document of an HTTP service. Its schemas are msgspec's, of the service's types."""

from collections.abc import Sequence
from typing import Any

import msgspec

from trimtab.schemas.contract import portable

JSON = "application/json"
PROBLEM = "application/problem+json"

Json = dict[str, Any]


class Document:
    """`refs` has a reference to each type's schema, and `schemas` has those schemas by name."""

    def __init__(self, types: Sequence[Any]) -> None:
        refs, self.schemas = msgspec.json.schema_components(
            types, ref_template="#/components/schemas/{name}"
        )
        self.refs = dict(zip(types, refs, strict=True))
        self.paths: dict[str, Json] = {}

    def add(self, method: str, path: str, operation: Json) -> None:
        self.paths.setdefault(path, {})[method.lower()] = operation

    def response(self, description: str, kind: Any, media_type: str = JSON) -> Json:
        return {"description": description, "content": {media_type: {"schema": self.refs[kind]}}}

    def render(self, title: str, **fields: Any) -> Json:
        """Every operation takes a bearer token."""
        schemes = {"token": {"type": "http", "scheme": "bearer"}}
        head = {"openapi": "3.1.0", "info": {"title": title, "version": "1"}, **fields}
        components = {"schemas": self.schemas, "securitySchemes": schemes}
        return portable(
            head | {"security": [{"token": []}], "paths": self.paths, "components": components}
        )
