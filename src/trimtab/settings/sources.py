"""Reads settings from where they can be given."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

import msgspec
from msgspec import structs

from trimtab.files import DataError, read_text
from trimtab.files.syntax_hints import likely_cause
from trimtab.schemas import limits
from trimtab.settings.values import SECRETS, Settings, SettingsError

_DEFAULT_FILE = "trimtab.toml"


def load_settings(
    *, file: str | Path | None = None, environ: Mapping[str, str] | None = None, **flags: Any
) -> Settings:
    """Settings from `flags`, the environment, and `file`, `TRIMTAB_CONFIG` or ./trimtab.toml.

    Where none of them names a Kafka or a database, the local stack's are used.
    """
    environ = os.environ if environ is None else environ
    values = _from_file(file or environ.get("TRIMTAB_CONFIG")) | _from_variables(environ)
    values |= _checked({k: v for k, v in flags.items() if v is not None}, "an option")
    settings = msgspec.convert(values, Settings, strict=False)
    return settings if settings.kafka or settings.database else _with_local_stack(settings)


def as_variables(settings: Settings) -> dict[str, str]:
    """The environment that gives a child process these settings."""
    return {
        _variable(name): msgspec.json.encode(v).decode() if isinstance(v, tuple) else str(v)
        for name, v in structs.asdict(settings).items()
    }


def read_secret(variable: str, environ: Mapping[str, str]) -> str | None:
    """What is in the file that the variable names, without its last line break."""
    if not (path := environ.get(variable)):
        return None
    try:
        secret = Path(path).read_text(encoding="utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeError) as error:
        # The path is left out: a secret that was put in the wrong variable would be shown.
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise SettingsError(f"{variable}: cannot read the file that it names: {cause}.") from None
    if not secret:
        raise SettingsError(f"{variable}: {path} is empty.")
    return secret


def _variable(name: str) -> str:
    return f"TRIMTAB_{name.upper()}"


def _from_file(named: str | Path | None) -> dict[str, Any]:
    path = Path(named or _DEFAULT_FILE)
    if not named and not path.is_file():
        return {}
    try:
        text = read_text(path, limit=limits.FILE_BYTES)
        values = tomllib.loads(text)
    except DataError as error:
        raise SettingsError(str(error)) from None
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        advice = likely_cause(text, int(line[1])) if line else ""
        raise SettingsError(f"{path}: this is not valid TOML: {error}.{advice}") from None
    return _checked(values, str(path))


def _from_variables(environ: Mapping[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for field in structs.fields(Settings):
        variable = _variable(field.name)
        text = environ.get(variable)
        if not text and field.name in SECRETS:
            text = read_secret(f"{variable}_FILE", environ)
        if text:
            is_list = get_origin(get_args(field.type)[0]) is tuple
            values |= _checked({field.name: _items(text, variable) if is_list else text}, variable)
    return values


def _items(text: str, variable: str) -> list[Any]:
    """A list is written with commas, or as JSON where an item holds one."""
    if not text.startswith("["):
        return [item.strip() for item in text.split(",") if item.strip()]
    try:
        return msgspec.json.decode(text, type=list[Any])
    except msgspec.DecodeError as error:
        raise SettingsError(f"{variable}: {error}") from None


def _checked(values: dict[str, Any], source: str) -> dict[str, Any]:
    try:
        msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise SettingsError(f"{source}: {error}") from None
    return values


def _with_local_stack(settings: Settings) -> Settings:
    path = settings.home_path / "stack.json"
    try:
        local = msgspec.json.decode(path.read_bytes())
        return structs.replace(settings, kafka=local["kafka"], database=local["database"])
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return settings
    except (msgspec.DecodeError, KeyError, TypeError):
        raise SettingsError(f"{path} is damaged. Delete it and run `trimtab up`.") from None
