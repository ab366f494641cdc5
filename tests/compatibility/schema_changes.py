"""Finds the breaking changes between two sets of JSON Schemas.

In a set, `takes NAME` is something that trimtab is given: it must still accept all that it did.
`gives NAME` is something that it answers: that must still hold all that it did. Other entries
are types, which a `$ref` names.
"""

import math

_LOWER = "minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"
_UPPER = "maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"
_CHILDREN = "items", "additionalProperties", "propertyNames"
_LISTS = "anyOf", "oneOf", "prefixItems"
_PROSE = "title", "description", "discriminator"
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


def condensed(schema):
    """Without its prose, and with each reference as a bare name."""
    if not isinstance(schema, dict):
        return schema
    kept = {keyword: value for keyword, value in schema.items() if keyword not in _PROSE}
    for keyword, value in kept.items():
        if keyword == "$ref":
            kept[keyword] = value.rpartition("/")[2]
        elif keyword == "properties":
            kept[keyword] = {name: condensed(field) for name, field in value.items()}
        elif keyword in _LISTS:
            kept[keyword] = list(map(condensed, value))
        elif keyword in _CHILDREN:
            kept[keyword] = condensed(value)
    if isinstance(kept.get("default"), dict):  # Its fields state their own defaults.
        kept["default"] = {}
    return kept


def breaks(old, new):
    takes, gives = _Comparison(old, new, takes=True), _Comparison(old, new, takes=False)
    found = []
    for name, schema in old.items():
        if comparison := {"takes": takes, "gives": gives}.get(name.partition(" ")[0]):
            changes = comparison.of(schema, new[name]) if name in new else [" is gone"]
            found += (name + change for change in changes)
    return found


class _Comparison:
    """Each change is a path and a predicate, such as `.id is gone`."""

    def __init__(self, old, new, *, takes):
        self._old, self._new, self._takes = old, new, takes
        self._known = {}

    def of(self, old, new):
        before, after = _options(old, self._old), _options(new, self._new)
        if self._takes:
            found = [
                f" no longer takes {_kind(option)}"
                for option in before
                if not any(_fits(option, other) for other in after)
            ]
            if "default" in old and old["default"] != new.get("default", ...):
                found.append(f" no longer defaults to {old['default']!r}")
        else:
            found = [
                f" may now be {_kind(option)}"
                for option in after
                if not any(_fits(option, other) for other in before)
            ]
        for option in before:  # Of several alternatives, the nearest is its successor.
            successors = (other for other in after if _fits(option, other))
            found += min((self._one(option, other) for other in successors), key=len, default=[])
        return found

    def _one(self, old, new):
        """Remembered, so that a type is compared once, and one that holds itself ends."""
        key = repr(old), repr(new)
        if key not in self._known:
            self._known[key] = []
            narrowed = _narrowed(old, new) if self._takes else ()
            self._known[key] = [*narrowed, *self._fields(old, new), *self._children(old, new)]
        return self._known[key]

    def _fields(self, old, new):
        fields = new.get("properties", {})
        for name, field in old.get("properties", {}).items():
            changes = self.of(field, fields[name]) if name in fields else [" is gone"]
            yield from (f".{name}{change}" for change in changes)
        before, after = set(old.get("required", ())), set(new.get("required", ()))
        if self._takes:
            yield from (f".{name} is now required" for name in sorted(after - before))
        else:
            absent = (name for name in before - after if "default" not in fields.get(name, {}))
            yield from (f".{name} may now be absent" for name in sorted(fields.keys() & absent))

    def _children(self, old, new):
        for keyword in _CHILDREN:
            before, after = old.get(keyword, {}), new.get(keyword, {})
            if after is False and before is not False and self._takes:
                yield f" no longer takes other {'items' if keyword == 'items' else 'fields'}"
            elif before is not False and after is not False and (before or after):
                yield from (f"[]{change}" for change in self.of(before, after))
        pairs = zip(old.get("prefixItems", ()), new.get("prefixItems", ()), strict=False)
        for index, pair in enumerate(pairs):
            yield from (f"[{index}]{change}" for change in self.of(*pair))


def _options(schema, types):
    """The alternatives that a schema allows, each of one type."""
    if "$ref" in schema:
        return _options(types[schema["$ref"]], types)
    if members := schema.get("anyOf") or schema.get("oneOf"):
        return [option for member in members for option in _options(member, types)]
    if values := [schema["const"]] if "const" in schema else schema.get("enum"):
        return [
            {"type": _TYPES[kind], "enum": [value for value in values if type(value) is kind]}
            for kind in dict.fromkeys(map(type, values))
        ]
    return [schema]


def _kind(option):
    return option.get("type", "anything")


def _fits(option, other):
    """Whether every value of the option's type is one of the other's."""
    kinds = _kind(option), _kind(other)
    return kinds[1] in (kinds[0], "anything") or kinds == ("integer", "number")


def _narrowed(old, new):
    if "enum" in new and "enum" not in old:
        yield f" now takes only {new['enum']}"
    elif dropped := [
        value for value in old.get("enum", ()) if value not in new.get("enum", [value])
    ]:
        yield f" no longer takes {dropped}"
    for bound in _LOWER:
        if new.get(bound, -math.inf) > old.get(bound, -math.inf):
            yield f" has a higher {bound}, {new[bound]}"
    for bound in _UPPER:
        if new.get(bound, math.inf) < old.get(bound, math.inf):
            yield f" has a lower {bound}, {new[bound]}"
    for keyword in ("pattern", "format"):  # Whether one holds another cannot be told.
        if keyword in new and new[keyword] != old.get(keyword):
            yield f" has another {keyword}, {new[keyword]}"
