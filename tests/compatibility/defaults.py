"""The defaults of commands' options and of Python's public arguments.

The JSON Schemas of the other surfaces state their own.
"""

import inspect
import re

import msgspec

_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def of_commands(command, path="trimtab"):
    found, place = {}, 0
    for parameter in command.params:
        name = parameter.opts[0]
        if parameter.param_type_name == "argument":
            place += 1
            name = f"argument {place}"
        if not parameter.required:
            found[f"{path} {name}"] = str(parameter.default)
    for name, inner in getattr(command, "commands", {}).items():
        found |= of_commands(inner, f"{path} {name}")
    return found


def of_functions(functions):
    return {
        f"{path}({name})": _ADDRESS.sub("", repr(default))
        for path, function in functions.items()
        for name, default in _defaults(function)
    }


def _defaults(function):
    if inspect.isclass(function) and issubclass(function, msgspec.Struct):
        for field in msgspec.structs.fields(function):
            if not field.required:
                made = field.default is msgspec.NODEFAULT
                yield field.name, field.default_factory if made else field.default
    else:
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.default is not parameter.empty:
                yield name, parameter.default


def breaks(old, new):
    return [
        f"{name} defaulted to {default}, and now to {new.get(name, 'nothing')}"
        for name, default in old.items()
        if new.get(name) != default
    ]
