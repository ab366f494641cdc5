"""Every setting, from `trimtab.settings.Settings`."""

from typing import get_args

from msgspec import inspect, structs

from docs.generators import fields
from trimtab.settings import ModelProvider
from trimtab.settings.values import SECRETS, Settings


def _row(field: structs.FieldInfo) -> list[str]:
    default = str(field.default).lower() if isinstance(field.default, bool) else field.default
    shown = "" if default in ("", ()) else f" (`{default}`)"
    mark = "*" if field.name in SECRETS else ""
    return [f"`{field.name}`{mark}{shown}", get_args(field.type)[1].description]


def render() -> str:
    keys = inspect.type_info(ModelProvider).fields
    return "\n".join(
        [
            fields.table(["Setting (default)", "Meaning"], map(_row, structs.fields(Settings))),
            "## Providers\n",
            "Each of `model_providers` has these keys.\n",
            fields.table(fields.COLUMNS, (fields.row(ModelProvider, key, str) for key in keys)),
        ]
    )
