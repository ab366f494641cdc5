"""The manual's generated pages are current, and its pages lead to each other."""

import re

import pytest

from docs.generators import pages as generated
from tests.support.manual import PAGES, ROOT, prose, snippets
from trimtab.schemas.hashing import draw


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))


@pytest.mark.parametrize("page", generated.PAGES)
def test_a_generated_page_is_up_to_date(page):
    assert (generated.FOLDER / page).read_text() == generated.current(page), "run `make reference`"


@pytest.mark.parametrize("page", PAGES)
def test_every_link_within_the_project_leads_somewhere(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize(("folder", "entries"), [("docs", "**/*.md"), ("examples", "*/README.md")])
def test_an_index_lists_every_page(folder, entries):
    pages = {str(path.relative_to(ROOT / folder)) for path in (ROOT / folder).glob(entries)}
    names = {page.removesuffix("/README.md") for page in pages} - {"README.md"}

    assert names - set(links(f"{folder}/README.md")) == set()


def test_the_draw_for_other_languages_is_the_sdks():
    names = {}
    exec(snippets("docs/reference/events.md", "python")[0].text, names)

    assert names["draw"] == draw("salt", "reader-17")
