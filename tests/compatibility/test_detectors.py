"""Each detector reports what breaks a user, and passes what only adds."""

import copy
import json
from types import SimpleNamespace
from typing import Annotated, Any, Literal

import pytest
import typer
from msgspec import Meta, Struct, defstruct

from docs.generators.metrics import Declared
from tests.compatibility import defaults, frozen, python_names, surfaces, transcript
from tests.compatibility.schema_changes import breaks
from trimtab.console.openapi import document
from trimtab.gateway import openapi as gateway_api
from trimtab.operations.catalog import OPERATIONS
from trimtab.schemas import contract


class Cat(Struct, tag=True):
    lives: int


class Dog(Struct, tag=True):
    name: str


class Tree(Struct):
    children: list["Tree"]


def event(*fields):
    return surfaces.structs(defstruct("Event", fields))


def answer(*fields):
    return {name.replace("takes", "gives"): schema for name, schema in event(*fields).items()}


def bounded(kind, **bounds):
    return Annotated[kind, Meta(**bounds)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (("a", int), ("b", int, 0), ".a is gone"),
        (("a", int), ("a", str), ".a no longer takes integer"),
        (("a", float), ("a", int), ".a no longer takes number"),
        (("a", Any), ("a", str), ".a no longer takes anything"),
        (("a", int | None), ("a", int), ".a no longer takes null"),
        (("a", int, 1), ("a", int, 2), ".a no longer defaults to 1"),
        (("a", Literal["x", "y"]), ("a", Literal["x"]), ".a no longer takes ['y']"),
        (("a", str), ("a", Literal["x"]), ".a now takes only ['x']"),
        (("a", bounded(int, ge=0)), ("a", bounded(int, ge=1)), ".a has a higher minimum, 1"),
        (("a", str), ("a", bounded(str, max_length=9)), ".a has a lower maxLength, 9"),
        (("a", str), ("a", bounded(str, pattern="x")), ".a has another pattern, x"),
        (("a", list[int]), ("a", list[str]), ".a[] no longer takes integer"),
        (("a", dict[str, Any]), ("a", dict[str, int]), ".a[] no longer takes anything"),
        (("a", tuple[int, int]), ("a", tuple[int, str]), ".a[1] no longer takes integer"),
    ],
)
def test_a_field_that_takes_less_is_reported(old, new, message):
    assert breaks(event(old), event(new)) == [f"takes Event{message}"]


def test_a_new_required_field_and_a_lost_alternative_are_reported():
    assert breaks(event(), event(("a", int))) == ["takes Event.a is now required"]
    assert "takes Event.a.type no longer takes ['Dog']" in breaks(
        event(("a", Cat | Dog)), event(("a", Cat))
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (int, float),
        (int, int | None),
        (str, Any),
        (Literal["x"], Literal["x", "y"]),
        (Literal["x"], str),
        (bounded(int, ge=1, le=5), bounded(int, ge=0)),
        (Dog, Cat | Dog),
        (Tree, Tree),
    ],
)
def test_a_field_that_takes_more_and_a_new_optional_one_pass(old, new):
    assert breaks(event(("a", old)), event(("a", new), ("b", int, 0))) == []


@pytest.mark.parametrize(
    ("old", "new", "messages"),
    [
        (("a", int), ("b", int), [".a is gone"]),
        (("a", int), ("a", int | None), [".a may now be null"]),
        (("a", list[int]), ("a", list[str]), [".a[] may now be string"]),
        (("a", int | None), ("a", int), []),
        (("a", Literal["x"]), ("a", Literal["x", "y"]), []),
    ],
)
def test_an_answer_may_promise_more_and_never_less(old, new, messages):
    assert breaks(answer(old), answer(new)) == [f"gives Event{message}" for message in messages]


ASYNCAPI = json.loads(contract.documents()["asyncapi.json"])
CONSOLE, GATEWAY = document(OPERATIONS), gateway_api.document()
GONE = object()


@pytest.mark.parametrize(
    ("described", "path", "value", "message"),
    [
        (ASYNCAPI, "channels runs messages run", GONE, "trimtab.run on {prefix}runs is gone"),
        (ASYNCAPI, "channels runs address", "{prefix}jobs", "on {prefix}runs is gone"),
        (ASYNCAPI, "components schemas Step properties tool", GONE, ".steps[].tool is gone"),
        (ASYNCAPI, "components schemas Canary properties steps", GONE, "canary.steps is gone"),
        (CONSOLE, "paths /inbox", GONE, "takes GET /api/v1/inbox is gone"),
        (CONSOLE, "paths /runs get parameters", [], ".query limit is gone"),
        (CONSOLE, "paths /tokens post requestBody", GONE, "POST /api/v1/tokens.body is gone"),
        (CONSOLE, "components schemas Proposal properties phase", GONE, ".phase is gone"),
        (CONSOLE, "components schemas Proposal required", [], ".id may now be absent"),
        (GATEWAY, "paths /v1/runs post responses 204", GONE, "POST /v1/runs.204 is gone"),
        (GATEWAY, "components schemas RunReport required", ["new"], ".new is now required"),
    ],
)
def test_a_change_to_a_real_document_is_reported_and_its_reverse_passes(
    described, path, value, message
):
    surface = surfaces.events if described is ASYNCAPI else surfaces.http
    part = changed = copy.deepcopy(described)
    *parents, key = path.split()
    for name in parents:
        part = part[name]
    part.pop(key)
    part.update({} if value is GONE else {key: value})

    assert any(found.endswith(message) for found in breaks(surface(described), surface(changed)))
    if value is GONE and key != "requestBody":
        assert breaks(surface(changed), surface(described)) == []


def command_line(**commands):
    app = typer.Typer(add_completion=False)
    app.callback()(lambda: None)
    for name, function in commands.items():
        app.command(name)(function)
    return surfaces.commands(typer.main.get_command(app))


def test_a_lost_command_flag_or_choice_is_reported_and_a_new_one_passes():
    def first(agent: str, limit: int = 1, better: Literal["up", "down"] = "up"): ...
    def wider(name: str, limit: float = 1, better: str = "up", quiet: bool = False): ...
    def narrower(agent: str, more: str, better: Literal["up"] = "up"): ...

    old = command_line(show=first)

    assert breaks(old, command_line(show=wider, list=first)) == []
    assert breaks(old, command_line(list=first)) == ["takes trimtab show is gone"]
    assert breaks(old, command_line(show=narrower)) == [
        "takes trimtab show.--limit is gone",
        "takes trimtab show.--better no longer takes ['down']",
        "takes trimtab show.argument 2 is now required",
    ]


def test_a_changed_default_is_reported_and_a_new_one_passes():
    def first(agent: str, limit: int = 1): ...
    def wider(agent: str = "a", limit: int = 1, quiet: bool = False): ...
    def changed(agent: str, limit: int = 2): ...

    def recorded(function):
        app = typer.Typer(add_completion=False)
        app.command()(function)
        of_command = defaults.of_commands(typer.main.get_command(app))
        return of_command | defaults.of_functions({"show": function})

    assert defaults.breaks(recorded(first), recorded(wider)) == []
    assert defaults.breaks(recorded(first), recorded(changed)) == [
        "trimtab --limit defaulted to 1, and now to 2",
        "show(limit) defaulted to 1, and now to 2",
    ]


def test_another_exit_status_and_a_lost_or_retyped_field_are_reported():
    def played(status, **fields):
        return {"why": {"status": status, "fields": fields}}

    old = played(0, a="number", b="string", c="null")

    assert transcript.breaks(old, played(0, a="number", b="string", c="array", d="null")) == []
    assert transcript.breaks(old, played(1, a="string", c="null")) == [
        "`why` exited with 0, and now 1",
        "`why` printed a as number, and now string",
        "`why` no longer prints b",
    ]


def test_a_lost_setting_is_reported():
    old, new = surfaces.current("settings"), surfaces.current("settings")
    del new["Settings"]["properties"]["prefix"]
    assert (breaks(old, new), breaks(new, old)) == (["takes Settings.prefix is gone"], [])


@pytest.mark.parametrize(
    ("name", "kind", "labels", "messages"),
    [
        ("runs", "counter", ["agent", "status"], []),
        ("runs", "counter", [], ["gives counter runs.agent is gone"]),
        ("runs", "gauge", ["agent"], ["gives counter runs is gone"]),
        ("jobs", "counter", ["agent"], ["gives counter runs is gone"]),
    ],
)
def test_a_metric_keeps_its_name_type_and_labels(name, kind, labels, messages):
    old = surfaces.metrics([Declared("runs", "counter", ["agent"], "sum", "")])
    assert breaks(old, surfaces.metrics([Declared(name, kind, labels, "sum", "")])) == messages


@pytest.mark.parametrize(
    ("new", "passes"),
    [
        ("def (x, /, a, b=..., more=..., *, c, d=..., other=..., **rest)", True),
        ("def (renamed, a=..., b=..., c=..., *, d=..., **rest)", True),
        ("def (x, /, a, *, c, d=..., **rest)", False),
        ("def (x, /, b, a=..., *, c, d=..., **rest)", False),
        ("def (x, /, a, b, *, c, d=..., **rest)", False),
        ("def (x, /, a, *, b=..., c, d=..., **rest)", False),
        ("def (x, a, /, b=..., *, c, d=..., **rest)", False),
        ("def (x, /, a, b=..., *, c, d, **rest)", False),
        ("def (x, /, a, b=..., *, c, e=..., **rest)", False),
        ("def (x, /, a, b=..., *, c, d=...)", False),
        ("async def (x, /, a, b=..., *, c, d=..., **rest)", False),
        ("attribute", False),
    ],
)
def test_a_signature_passes_only_if_it_takes_every_old_call(new, passes):
    old = "def (x, /, a, b=..., *, c, d=..., **rest)"
    assert (python_names.breaks({"f": old}, {"f": new}) == []) == passes


class Client:
    def __init__(self, name, *, retries=3):
        self.name, self._retries = name, retries

    async def pets(self) -> list[Cat]: ...

    def _private(self) -> Dog: ...


def test_names_include_attributes_and_the_types_that_a_user_is_handed():
    names = python_names.describe(
        [SimpleNamespace(__name__="m", __all__=["Client"], Client=Client)]
    )

    assert names == {
        "Cat": "class",
        "Cat.lives": "attribute",
        "m.Client": "class",
        "m.Client.__init__": "def (self, name, *, retries=...)",
        "m.Client.name": "attribute",
        "m.Client.pets": "async def (self)",
    }
    fewer = {name: kind for name, kind in names.items() if name != "Cat.lives"}
    assert python_names.breaks(names, fewer) == ["Cat.lives is gone"]
    assert python_names.breaks(fewer, names) == []


def test_a_fixture_that_is_read_in_part_is_reported():
    old = {"a": [{"b": 1, "c": 2}], "d": [1]}

    assert frozen.lost(old, {"a": [{"b": 1, "c": 2, "new": 3}], "d": [1], "new": 4}) == []
    assert frozen.lost(old, {"a": [{"b": 9}], "d": []}) == [
        "$.a[0].c is gone",
        "$.a[0].b was 1, and is 9",
        "$.d was [1], and is []",
    ]
