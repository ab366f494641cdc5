"""The manual's pages, and the snippets in them."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [
    str(path.relative_to(ROOT))
    for pattern in ("*.md", "docs/**/*.md", "examples/*.md", "examples/*/*.md")
    for path in sorted(ROOT.glob(pattern))
]

_FENCE = re.compile(r"^( *)(```+|~~~+)([^\n]*)\n(.*?)^\1\2 *$", re.M | re.S)


class Snippet(NamedTuple):
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def file(self):
        """The name under which to save it, if its first line gives one."""
        found = re.match(r"# ([\w./-]+\.\w+)[:\n]", self.text)
        return found and found[1]


def snippets(page, *languages):
    text = (ROOT / page).read_text()
    found = (
        Snippet(page, text.count("\n", 0, fence.start()) + 1, fence[3], textwrap.dedent(fence[4]))
        for fence in _FENCE.finditer(text)
    )
    return [snippet for snippet in found if not languages or snippet.language in languages]


def prose(page):
    return _FENCE.sub("", (ROOT / page).read_text())
