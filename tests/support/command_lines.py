"""Checks a shell snippet against the real command line, settings, Makefile and API, unrun."""

import re
import shlex
import subprocess
import tomllib
from functools import cache
from typing import Literal, get_args, get_origin

import typer
from msgspec import structs

from tests.support.manual import ROOT
from trimtab.cli.app import app
from trimtab.gateway.openapi import document
from trimtab.operations.catalog import OPERATIONS
from trimtab.operations.operation import API
from trimtab.settings.values import SECRETS, Settings

_SEPARATORS = set("();|&\n")
_FOLDERS = "examples/", "deploy/", "benchmarks/", "schemas/", "tests/", "docs/"
# Read by the settings' loader, by Compose and by the tests, and so not settings themselves.
_OTHER_VARIABLES = re.compile(r"TRIMTAB_(CONFIG|AGENTS|TEST_\w+)")


def script_problems(script):
    syntax = subprocess.run(["bash", "-n"], input=script, capture_output=True, text=True)
    if syntax.returncode:
        return [syntax.stderr]
    problems = name_problems(script)
    for words in _commands(script):
        problems += command_problems(words)
    return problems


def command_problems(words, *, whole=True):
    """Unless it is `whole`, as in a sentence, a command may leave out its arguments."""
    problems = [f"there is no {w}" for w in words if w.startswith(_FOLDERS) and not _exists(w)]
    while words and re.match(r"\w+=", words[0]):
        words = words[1:]
    if words[:2] == ["docker", "compose"] and "trimtab" in words:
        words = words[words.index("trimtab") :]
    match words:
        case ["trimtab" | ".venv/bin/trimtab", *arguments]:
            problems += _usage_problems(_root(), arguments, whole)
        case ["make", *arguments]:
            known = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M)
            problems += (f"no target {a}" for a in arguments if "=" not in a and a not in known)
        case ["python" | ".venv/bin/python", "-m", module, *_] if module.startswith("benchmarks"):
            path = module.replace(".", "/")
            problems += [] if _exists(path) or _exists(f"{path}.py") else [f"no module {module}"]
    return problems


def name_problems(text):
    """Variables, extras and routes of the API that do not exist."""
    names = [field.name for field in structs.fields(Settings)] + [f"{s}_file" for s in SECRETS]
    variables = {f"TRIMTAB_{name.upper()}" for name in names}
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    paths = [f"{API}/openapi.json", *(API + o.path for o in OPERATIONS), *document()["paths"]]
    routes = [re.sub(r"\{\w+\}", ".+", path) for path in paths]
    return [
        *(
            f"{name} is not a setting"
            for name in re.findall(r"\bTRIMTAB_[A-Z_]*[A-Z]\b", text)
            if name not in variables and not _OTHER_VARIABLES.fullmatch(name)
        ),
        *(
            f"no extra {extra}"
            for wanted in re.findall(r"install .*?(?:trimtab|\.)\[([\w,]+)\]", text)
            for extra in wanted.split(",")
            if extra not in extras
        ),
        *(
            f"no route {path}"
            for path in re.findall(r"\$(?:TRIMTAB_CONSOLE|GATEWAY_URL)(/[\w/.$-]+)", text)
            if not any(re.fullmatch(route, path) for route in routes)
        ),
    ]


@cache
def _root():
    return typer.main.get_command(app)


def _exists(path):
    return any(ROOT.glob(path.rstrip("/")))


def _commands(script):
    """Each simple command's words, those inside `$(...)` too, without redirections."""
    script = re.sub(r"(^|\s)#.*", "", script.replace("\\\n", " "))
    lexer = shlex.shlex(script + "\n", posix=True, punctuation_chars="();|&<>\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    words = []
    for word in lexer:
        if word and set(word) <= _SEPARATORS:
            yield words[1:] if words[:1] in (["if"], ["then"], ["do"], ["!"]) else words
            words = []
        elif word in ("<", ">", ">>"):
            next(lexer)
        else:
            words.append(word)


def _usage_problems(command, arguments, whole):
    """Only the parser runs: no callback is called, and no file need exist."""
    context = command.context_class(command, **command.context_settings)
    try:
        given, rest, _ = command.make_parser(context).parse_args(list(arguments))
    except Exception as error:
        lacks_a_value = "requires an argument" in str(error)
        return [] if lacks_a_value and not whole else [f"{command.name}: {error}"]
    if "help" in given:
        return []
    if hasattr(command, "commands"):
        if not rest:
            return [f"{command.name} needs a command"] if whole and not given else []
        if rest[0] not in command.commands:
            return [f"no command {rest[0]}"] if whole or rest[0].islower() else []
        return _usage_problems(command.commands[rest[0]], rest[1:], whole)
    problems = [f"{command.name} takes no {word}" for word in rest]
    for parameter in command.params if whole else ():
        value = given.get(parameter.name)
        kind = parameter.type_descriptor.annotation
        choices = get_args(kind) if get_origin(kind) is Literal else ()
        if parameter.required and not isinstance(value, str | list | tuple):
            problems.append(f"{command.name} needs {parameter.name}")
        elif choices and isinstance(value, str) and value not in choices:
            problems.append(f"{parameter.name} cannot be {value}")
    return problems
