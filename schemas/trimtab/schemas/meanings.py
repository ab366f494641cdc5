"""What each field of a struct means, by the docstring under it."""

import ast
import inspect
from functools import cache
from itertools import pairwise


def meanings(struct: type) -> dict[str, str]:
    """By the field's name. A subclass's docstring replaces its base's."""
    ours = (base for base in reversed(struct.__mro__) if base.__module__.startswith("trimtab."))
    return {name: text for base in ours for name, text in _own(base).items()}


@cache
def _own(struct: type) -> dict[str, str]:
    [declaration] = ast.parse(inspect.getsource(struct)).body
    assert isinstance(declaration, ast.ClassDef)
    found = {}
    for pair in pairwise(declaration.body):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = " ".join(text.split())
    return found
