"""The `trimtab` command."""

import sys

from trimtab.cli import importing

_DEMO_PACKAGES = {"huggingface_hub", "numpy", "onnxruntime", "tokenizers"}


def main() -> None:
    try:
        importing.lasting("trimtab.cli.app").app(prog_name="trimtab")
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        extra = "demo" if package in _DEMO_PACKAGES or "demo" in sys.argv[1:2] else "server"
        sys.exit(
            f"This command needs {package}, which comes with trimtab's `{extra}` extra. "
            f'From the project\'s folder, install it with: pip install ".[{extra}]"'
        )
